"""The seconds around an accepted event as one MCAP, with its boxes inside: Foxglove needs nothing else."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path

from mcap.writer import Writer

from oddroad.core.overlay import encode_jpeg
from oddroad.handover.annotations import add_boxes
from oddroad.handover.scenes import Accepted
from oddroad.media.bags.storage import SECOND, Channel
from oddroad.media.bags.topic import BagTopic
from oddroad.media.recording import Reading, Recording, slot_of
from oddroad.writers.foxglove import AnnotationWriter, LabelledBox

_MARGIN_SECONDS = 2.0
_REACH_SECONDS = 10.0  # from the best frame, for a thing that stays in view
_VIDEO_RATE = 10.0
_CLEARED_AFTER_SECONDS = 0.5
_INTEGER, _STRING = {"type": "integer"}, {"type": "string"}
_IMAGE_TYPE = "foxglove.CompressedImage"
_IMAGE_SCHEMA = {
    "title": _IMAGE_TYPE,
    "type": "object",
    "properties": {
        "timestamp": {"title": "time", "type": "object", "properties": {"sec": _INTEGER, "nsec": _INTEGER}},
        "frame_id": _STRING,
        "data": {**_STRING, "contentEncoding": "base64"},
        "format": _STRING,
    },
}

Logged = tuple[Channel, int, bytes]


def write_excerpt(path: Path, thing: Accepted, recording: Recording) -> None:
    """Of a bag it has every topic, unchanged. Of a video or image sequence it has JPEG pictures."""
    best = thing.kept.best.time
    frames = [frame for frame in thing.kept.frames if abs(frame.time - best) <= _REACH_SECONDS]
    start, end = max(0.0, frames[0].time - _MARGIN_SECONDS), frames[-1].time + _MARGIN_SECONDS
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(library="oddroad")
        channels: dict[Channel, int] = {}
        for channel, log_ns, data in _logged(recording, start, end):
            if channel not in channels:
                definition = channel.message_type, channel.schema_encoding, channel.schema
                schema = writer.register_schema(*definition) if channel.schema_encoding else 0
                channels[channel] = writer.register_channel(channel.topic, channel.encoding, schema)
            writer.add_message(channels[channel], log_ns, data, publish_time=log_ns)
        annotations = AnnotationWriter(writer)
        for frame in frames:
            sighting = thing.kept.sighting(frame)
            add_boxes(annotations, frame, [LabelledBox(sighting.box, thing.category, sighting.on_path)])
        add_boxes(annotations, frames[-1], [], later=_CLEARED_AFTER_SECONDS)
        writer.finish()


def _logged(recording: Recording, start: float, end: float) -> Iterator[Logged]:
    if isinstance(recording, BagTopic):
        for channel, message in recording.raw_messages(start, end):
            yield channel, message.log_ns, message.data
        return
    schema = json.dumps(_IMAGE_SCHEMA).encode()
    channel = Channel(recording.topic or "/camera", _IMAGE_TYPE, "json", schema, "jsonschema")
    for frame in Reading(recording, _VIDEO_RATE, slot_of(start, _VIDEO_RATE), slot_of(end, _VIDEO_RATE) + 1):
        log_ns = round((frame.time or 0.0) * SECOND)
        picture = {
            "timestamp": {"sec": log_ns // SECOND, "nsec": log_ns % SECOND},
            "frame_id": "camera",
            "data": base64.b64encode(encode_jpeg(frame.image, 80)).decode(),
            "format": "jpeg",
        }
        yield channel, log_ns, json.dumps(picture).encode()
