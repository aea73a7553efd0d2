"""Finding a bag's cameras, and what is amiss with each."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from oddroad.core.errors import OddroadError
from oddroad.media.bags.fields import ENCODINGS
from oddroad.media.bags.messages import CameraMessage, is_camera, looks_like_camera, parse
from oddroad.media.bags.ros2_folder import missing_parts, parts_in
from oddroad.media.bags.storage import SECOND, Channel, Listed, Storage
from oddroad.media.bags.topic import BagTopic, BlockTimes, Timed
from oddroad.media.folders import natural_key
from oddroad.media.recording import Cameras, LazyFrame, Stretch
from oddroad.media.timing import ASSUMED_FPS, Times, evened, has_bursts, packed, usual_step

_HEAD_MESSAGES, _DEPTH_PROBES = 6, 8
# Log times that are off by less than this, half of a usual slot, are left as they are.
_JITTER_SECONDS = 0.25


def open_bag(path: Path) -> Cameras:
    """The camera topics of a file, or of a ROS 2 bag's folder, by name."""
    files, missing = (parts_in(path), missing_parts(path)) if path.is_dir() else ([path], [])
    expected = sorted([*files, *missing], key=natural_key)
    storages, damage = _open_storages(path, expected)
    blocks = [block for storage in storages for block in storage.blocks]
    if not blocks:
        raise OddroadError(f"{path}: {damage or 'the bag has no messages'}")
    start_ns, end_ns = min(block.first_ns for block in blocks), max(block.last_ns for block in blocks)
    bag = BagTopic(
        source=str(path),
        files=[file.absolute() for file in files],
        duration=(end_ns - start_ns) / SECOND,
        damage=damage,
        unreadable=tuple(_lost_between(storages, expected, start_ns)),
        storages=[replace(storage, log_times={}) for storage in storages],
        start_ns=start_ns,
    )
    channels = {channel.topic: channel for storage in storages for channel in storage.channels.values()}
    recordings, on_request, failures, passed_over = [], [], {}, {}
    for name, channel in sorted(channels.items()):
        topic = replace(bag, topic=name)
        if not is_camera(channel):
            continue
        try:
            head = _first_messages(topic, channel)
        except OddroadError as error:
            failures[name] = str(error)
            continue
        if head is None:
            passed_over[name] = "it has no messages"
        elif not (head and head[0][1].is_depth):
            recordings.append(_as_camera(topic, head, _log_times(topic, storages)))
        elif head[0][1].format.upper() == "16UC1":
            passed_over[name] = (
                "16UC1 is taken for depth, and passed over; if it is a camera, name it with --topic"
            )
            on_request.append(_as_camera(topic, head, _log_times(topic, storages)))
        else:
            passed_over[name] = "depth maps, passed over"
    for name, channel in sorted(channels.items()):
        if not is_camera(channel) and looks_like_camera(channel):
            base = name.rpartition("/")[0]
            has_copy = any(
                base and str(topic.topic).removesuffix("/compressed") == base for topic in recordings
            )
            (passed_over if has_copy else failures)[name] = f"{channel.message_type} is not read"
    if not (recordings or on_request or failures):
        raise OddroadError(f"{path}: no camera topic has messages" + (f" ({damage})" if damage else ""))
    return Cameras(recordings, failures, passed_over, on_request)


def _open_storages(path: Path, files: Sequence[Path]) -> tuple[list[Storage], str | None]:
    storages, notes = [], []
    for file in files:
        prefix = "" if file == path else f"{file.name}: "
        try:
            storages.append(_open_storage(file.absolute()))
            notes += [f"{prefix}{storages[-1].damage}"] if storages[-1].damage else []
        except OddroadError as error:
            notes.append(f"{prefix}{error}")
    return storages, "; ".join(notes) or None


def _lost_between(storages: Sequence[Storage], expected: Sequence[Path], start_ns: int) -> Iterator[Stretch]:
    """The times of the parts that gave nothing, where there are others on both sides."""
    places = {file.absolute(): place for place, file in enumerate(expected)}
    for before, after in pairwise(storage for storage in storages if storage.blocks):
        first, last = before.blocks[-1].last_ns - start_ns, after.blocks[0].first_ns - start_ns
        if places[after.path] - places[before.path] > 1 and first < last:
            yield first / SECOND, last / SECOND


def _open_storage(file: Path) -> Storage:
    name = file.name.lower()
    if not file.exists():
        raise OddroadError("this part is missing")
    with file.open("rb") as opened:
        head = opened.read(8)
    if not head:
        raise OddroadError("the file is empty")
    if name.endswith(".zstd"):
        raise OddroadError("compressed as a whole file: unpack it with `zstd -d` first")
    if name.endswith(".mcap") or head.startswith(b"\x89MCAP"):
        from oddroad.media.bags.mcap_file import open_mcap

        return open_mcap(file)
    if name.endswith(".db3") or head.startswith(b"SQLite"):
        from oddroad.media.bags.sqlite_file import open_sqlite

        return open_sqlite(file)
    from oddroad.media.bags.ros1 import open_ros1

    return open_ros1(file)


def _first_messages(topic: BagTopic, channel: Channel) -> list[tuple[float, CameraMessage]] | None:
    """Those of the first few that are intact, with their times. None if the topic has none at all."""
    with closing(topic.messages(0, math.inf)) as messages:
        items = list(islice(messages, _HEAD_MESSAGES))
    if not items:
        return None
    if channel.encoding not in ENCODINGS:
        raise OddroadError(f"the message encoding {channel.encoding!r} is not supported")
    head = []
    for item in items:
        if isinstance(item, Timed):
            with suppress(OddroadError):  # reading the topic will say what is wrong
                head.append((item.time, item.parse()))
    if len({message.format for _, message in head}) == 1 and not head[0][1].is_depth:
        head[0][1].check(channel)
    return head


def _as_camera(topic: BagTopic, head: Sequence[tuple[float, CameraMessage]], log_times: Times) -> BagTopic:
    if not head:
        return topic
    first = head[0][1]
    topic = replace(topic, video_codec=first.video_codec)
    if first.raw_layout and "16" in first.format:
        topic = replace(topic, least_bits=_deepest(topic))
    own_step = usual_step(np.array([topic.seconds(message.stamp_ns) for _, message in head]))
    log_step = usual_step(log_times)
    if not log_step or (own_step and own_step > 1.5 * log_step):  # all of it was logged in a hurry
        topic = _with_even_times(topic, math.inf)
    elif _looks_uneven(log_times, log_step):
        topic = _with_even_times(topic, 0.75 * log_step)
    return _with_late_start(topic) if topic.video_codec else topic


def _log_times(topic: BagTopic, storages: Sequence[Storage]) -> Times:
    """In seconds, as written."""
    parts = []
    for storage in storages:
        ids = frozenset(key for key, channel in storage.channels.items() if channel.topic == topic.topic)
        if storage.log_times:
            times = np.concatenate([[], *(storage.log_times.get(key, ()) for key in ids)])
            parts.append(np.sort(times) if len(ids) > 1 else times)
        else:
            blocks = (block for block in storage.blocks if block.channel_ids & ids)
            logged = (item.log_ns for block in blocks for item in storage.intact(block, ids))
            parts.append(np.fromiter(logged, np.float64))
    return (np.concatenate(parts) - float(topic.start_ns)) / SECOND


def _looks_uneven(log_times: Times, usual: float) -> bool:
    """Whether the clock ran backwards, or frames were logged much faster than usual for a while."""
    steps = np.diff(log_times)
    # How far the log has run ahead of the usual pace, since it was last behind it.
    ahead = np.cumsum([0, *(usual / 2 - steps)])
    ahead -= np.minimum.accumulate(ahead)
    return bool(steps.min() <= 0 or ahead.max() > _JITTER_SECONDS / 2 or has_bursts(log_times))


def _with_even_times(topic: BagTopic, suspect_step: float) -> BagTopic:
    """Reads the camera's own stamps from the messages that were logged less than `suspect_step` apart."""

    def stamp_of(channel: Channel, item: Listed) -> float:
        try:
            return topic.seconds(parse(channel, item.load()).stamp_ns)
        except OddroadError:
            return math.nan

    log_times: list[float] = []
    stamps: list[float] = []
    counts, previous = [], None
    for storage, block, channel_ids in topic.blocks():
        for item in storage.intact(block, channel_ids):
            current = storage.channels[item.channel_id], item
            log_times.append(topic.seconds(item.log_ns))
            stamps.append(math.nan)
            if previous and log_times[-1] - log_times[-2] < suspect_step:
                stamps[-2:] = (
                    stamp_of(*previous) if math.isnan(stamps[-2]) else stamps[-2],
                    stamp_of(*current),
                )
            previous = current
        counts.append(len(log_times))
    if len(log_times) < 2:
        return topic
    times, is_assumed = evened(np.array(log_times), np.array(stamps))
    if np.abs(times - log_times).max() < _JITTER_SECONDS and np.diff(log_times).min() > 0:
        return topic
    note = "its log times come in bursts or run backwards, and were evened out"
    return replace(
        topic,
        duration=max(topic.duration, float(times[-1])),
        notes=(f"{note} at an assumed {ASSUMED_FPS:g} frames a second" if is_assumed else note,),
        timetable=[
            BlockTimes(
                round(part.min(initial=math.inf), 6), round(part.max(initial=-math.inf), 6), packed(part)
            )
            for part in np.split(times, counts[:-1])
        ],
    )


def _deepest(topic: BagTopic) -> int:
    blocks, bits = list(topic.blocks()), [8]
    for storage, block, channel_ids in blocks[:: math.ceil(len(blocks) / _DEPTH_PROBES)]:
        for item in islice(storage.intact(block, channel_ids), 2):
            with suppress(OddroadError):
                bits.append(parse(storage.channels[item.channel_id], item.load()).bits_used())
    return max(bits)


def _with_late_start(topic: BagTopic) -> BagTopic:
    """A recorder usually starts between key frames."""
    with closing(topic.messages(0, math.inf)) as messages, closing(topic.lazy_frames(0, math.inf)) as frames:
        sent = next((item.time for item in messages if isinstance(item, Timed)), 0.0)
        shown = next((item.time for item in frames if isinstance(item, LazyFrame)), sent)
    if shown <= sent:
        return topic
    note = f"{shown - sent:.1f} s before its first key frame cannot be decoded from this file alone"
    return replace(topic, notes=(*topic.notes, note))
