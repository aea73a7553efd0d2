"""An MCAP of `foxglove.ImageAnnotations`, to play beside the log that they were found in."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from mcap.writer import Writer

from oddroad.core.files import atomic_path
from oddroad.core.overlay import OFF_PATH_COLOUR, ON_PATH_COLOUR

_LINE_LOOP = 2


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


_NUMBER, _INTEGER = {"type": "number"}, {"type": "integer"}
_TIME = {"title": "time", **_object(sec=_INTEGER, nsec=_INTEGER)}
_POINT = _object(x=_NUMBER, y=_NUMBER)
_COLOUR = _object(r=_NUMBER, g=_NUMBER, b=_NUMBER, a=_NUMBER)
_POINTS = _object(
    timestamp=_TIME,
    type=_INTEGER,
    points=_array(_POINT),
    outline_color=_COLOUR,
    outline_colors=_array(_COLOUR),
    fill_color=_COLOUR,
    thickness=_NUMBER,
)
_TEXT = _object(
    timestamp=_TIME,
    position=_POINT,
    text={"type": "string"},
    font_size=_NUMBER,
    text_color=_COLOUR,
    background_color=_COLOUR,
)
_SCHEMA_NAME = "foxglove.ImageAnnotations"
_SCHEMA = {
    "title": _SCHEMA_NAME,
    **_object(circles=_array(_object()), points=_array(_POINTS), texts=_array(_TEXT)),
}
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


class AnnotationWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._schema = writer.register_schema(_SCHEMA_NAME, "jsonschema", json.dumps(_SCHEMA).encode())
        self._channels: dict[str, int] = {}

    def add(self, topic: str, log_ns: int, stamp_ns: int, boxes: Sequence[LabelledBox]) -> None:
        """A viewer shows the boxes until the topic's next message, so an empty list clears them."""
        if topic not in self._channels:
            self._channels[topic] = self._writer.register_channel(topic, "json", self._schema)
        stamp = dict(zip(("sec", "nsec"), divmod(stamp_ns, 10**9), strict=True))
        message = json.dumps(image_annotations(stamp, boxes)).encode()
        self._writer.add_message(self._channels[topic], log_ns, message, publish_time=log_ns)


@contextmanager
def annotation_writer(path: Path) -> Iterator[AnnotationWriter]:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        writer = Writer(file)
        writer.start(library="oddroad")
        yield AnnotationWriter(writer)
        writer.finish()


def _rgba(colour: tuple[int, int, int]) -> dict[str, float]:
    return {"a": 1, **{name: round(value / 255, 3) for name, value in zip("rgb", colour, strict=True)}}
