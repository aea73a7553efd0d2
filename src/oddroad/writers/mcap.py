"""MCAP files."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mcap.writer import Writer

from oddroad.media.bags.storage import Channel

# Reliable. The durability is 1 for a topic whose last messages go to late subscribers, and else 2.
_QOS = (
    "- {history: 1, depth: 10, reliability: 1, durability: %d, deadline: {sec: 0, nsec: 0},"
    " lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0},"
    " avoid_ros_namespace_conventions: false}"
)

Logged = tuple[Channel, int, bytes]
"""A message, with its log time in nanoseconds."""


def write_mcap(path: Path, messages: Iterable[Logged], profile: str = "") -> None:
    @cache
    def number_of(channel: Channel) -> int:
        schema = writer.register_schema(channel.message_type, channel.schema_encoding, channel.schema)
        qos = {"offered_qos_profiles": _QOS % (1 if channel.topic.endswith("tf_static") else 2)}
        return writer.register_channel(channel.topic, channel.encoding, schema, qos if profile else {})

    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(profile, library="oddroad")
        for channel, log_ns, data in messages:
            writer.add_message(number_of(channel), log_ns, data, publish_time=log_ns)
        writer.finish()
