"""`foxglove.ImageAnnotations`, to play beside the log that they were found in."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR
from oddroad.media.bags.storage import SECOND, Channel
from oddroad.writers.mcap import Logged

_LINE_LOOP = 2
_SCHEMA_NAME = "foxglove.ImageAnnotations"
_JSON_TYPES = {"float64": "number", "uint8": "integer", "string": "string"}
_STAMP, _COLOR, _POINT2 = "builtin_interfaces/Time timestamp", "foxglove_msgs/Color", "foxglove_msgs/Point2"
ROS_TYPE = "foxglove_msgs/msg/ImageAnnotations"
ROS_DEFINITIONS = {
    "foxglove_msgs/msg/Color": "float64 r\nfloat64 g\nfloat64 b\nfloat64 a",
    "foxglove_msgs/msg/Point2": "float64 x\nfloat64 y",
    "foxglove_msgs/msg/CircleAnnotation": f"{_STAMP}\n{_POINT2} position\nfloat64 diameter\nfloat64 thickness\n"
    f"{_COLOR} fill_color\n{_COLOR} outline_color",
    "foxglove_msgs/msg/PointsAnnotation": f"{_STAMP}\nuint8 type\n{_POINT2}[] points\n{_COLOR} outline_color\n"
    f"{_COLOR}[] outline_colors\n{_COLOR} fill_color\nfloat64 thickness",
    "foxglove_msgs/msg/TextAnnotation": f"{_STAMP}\n{_POINT2} position\nstring text\nfloat64 font_size\n"
    f"{_COLOR} text_color\n{_COLOR} background_color",
    ROS_TYPE: "foxglove_msgs/CircleAnnotation[] circles\nfoxglove_msgs/PointsAnnotation[] points\n"
    "foxglove_msgs/TextAnnotation[] texts",
}


class LabelledBox(NamedTuple):
    box: tuple[int, int, int, int]
    label: str
    on_path: bool


def image_annotations(stamp: dict[str, int], boxes: Sequence[LabelledBox]) -> dict[str, Any]:
    """The message's fields."""
    points, texts = [], []
    for (x0, y0, x1, y1), label, on_path in boxes:
        colour = _rgba(ON_PATH_COLOUR if on_path else OFF_PATH_COLOUR)
        points.append(
            {
                "timestamp": stamp,
                "type": _LINE_LOOP,
                "points": [{"x": x, "y": y} for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))],
                "outline_color": colour,
                "outline_colors": [],
                "fill_color": {**colour, "a": 0},
                "thickness": 3,
            }
        )
        texts.append(
            {
                "timestamp": stamp,
                "position": {"x": x0, "y": y0},
                "text": label,
                "font_size": 18,
                "text_color": _rgba((0, 0, 0)),
                "background_color": colour,
            }
        )
    return {"circles": [], "points": points, "texts": texts}


def annotations_as_json(topic: str, log_ns: int, stamp_ns: int, boxes: Sequence[LabelledBox]) -> Logged:
    """A viewer shows the boxes until the topic's next message."""
    message = image_annotations({"sec": stamp_ns // SECOND, "nsec": stamp_ns % SECOND}, boxes)
    return _json_channel(topic), log_ns, json.dumps(message).encode()


@cache
def _json_channel(topic: str) -> Channel:
    schema = {"title": _SCHEMA_NAME, **_json_schema("foxglove_msgs/ImageAnnotations")}
    return Channel(topic, _SCHEMA_NAME, "json", json.dumps(schema).encode(), "jsonschema")


def _json_schema(ros_type: str) -> dict[str, Any]:
    if ros_type.endswith("[]"):
        return {"type": "array", "items": _json_schema(ros_type.removesuffix("[]"))}
    if ros_type in _JSON_TYPES:
        return {"type": _JSON_TYPES[ros_type]}
    if ros_type == "builtin_interfaces/Time":
        whole = {"type": "integer"}
        return {"title": "time", "type": "object", "properties": {"sec": whole, "nsec": whole}}
    fields = map(str.split, ROS_DEFINITIONS[ros_type.replace("/", "/msg/")].splitlines())
    return {"type": "object", "properties": {name: _json_schema(own) for own, name in fields}}


def _rgba(colour: tuple[int, int, int]) -> dict[str, float]:
    return {"a": 1, **{name: round(value / 255, 3) for name, value in zip("rgb", colour, strict=True)}}
