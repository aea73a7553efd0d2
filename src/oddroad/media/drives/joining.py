"""Finding the recordings that continue one another: of the same camera, with clocks or pictures that meet.

Files are compared if their names differ only in numbers, or if their clocks meet. They must have the same topic
and frame size. A video's clock is the time in its name, or else its creation time. A number after a word such
as `cam`, `ch` or `day` does not count clips. Two files are joined in these cases:

- They are bags of one series, and the next begins within 5 s of the end.
- They are such videos, and show the same kind of view.
- They are videos with no clocks, numbered one after the other, and show the same still view.
- They are videos with no clocks or at most 30 s apart, and the motion runs on across the cut, or the next
  repeats up to 5 s. Repeated frames are given once.

A gap of one or two in the numbers of video clips gets a note. Among a bag's loose parts, a gap in both numbers
and clocks is a missing part, unless each number left out would stand for over two minutes and over twice the
part's length.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from oddroad.core.cache import Cache
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.media.bags.topic import BagTopic
from oddroad.media.context import start_in_tags, time_in_name
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.drives.names import Name, predecessors
from oddroad.media.drives.pictures import LONGEST_OVERLAP, Fit, Seam, seam_between
from oddroad.media.recording import Reading, Recording, Stretch
from oddroad.media.video.track import Video

_SEAM_VERSION = 3
# In seconds. A clip's clock has whole seconds, and a recorder may lose a few while it begins a file.
_TICK, _LONGEST_GAP = 1.0, 5.0
# Clocks further apart than this overrule the pictures. Nearer ones may be those of a program that cut the drive.
_APART = 30.0


class _Link(NamedTuple):
    doubt: float
    step: float
    """Seconds from the start of the one to the start of the other."""
    is_sure: bool = True


def join(recordings: Sequence[Recording]) -> list[Drive]:
    """In the order of their first parts."""
    following: dict[int, tuple[int, float]] = {}
    continuing: set[int] = set()
    for link, before, after in sorted(_links(recordings)):
        last = after
        while last in following:
            last = following[last][0]
        if before not in following and after not in continuing and last != before:
            following[before] = after, link.step
            continuing.add(after)
    drives, absent = [], _absent_clips(recordings, continuing)
    for first, recording in enumerate(recordings):
        if first not in continuing:
            parts, place = [Part(recording)], first
            while place in following:
                earlier, (place, step) = recordings[place], following[place]
                parts.append(Part(_led_in(recordings[place], earlier), round(parts[-1].start + step, 6)))
            drives.append(Drive(parts, absent.get(first)))
    return drives


def _absent_clips(recordings: Sequence[Recording], continuing: Collection[int]) -> dict[int, str]:
    """By the place of the clip after a small gap in a series' numbers. They may have been left out on purpose."""
    clips = sorted(
        ((str((name := Name.of(Path(one.source))).folder), name.series, one.topic or ""), name.numbers, place)
        for place, one in enumerate(recordings)
        if isinstance(one, Video) and not time_in_name(Path(one.source))
    )
    absent = {}
    for (series_before, lower, before), (series, numbers, after) in pairwise(clips):
        steps = [high - low for low, high in zip(lower, numbers, strict=False) if high != low]
        if series == series_before and after not in continuing and steps in ([2], [3]):
            absent[after] = f"by its number, a clip is missing between {recordings[before].source} and it"
    return absent


def _links(recordings: Sequence[Recording]) -> Iterator[tuple[_Link, int, int]]:
    cameras = defaultdict(list)
    for place, recording in enumerate(recordings):
        if isinstance(recording, Video | BagTopic):
            cameras[type(recording), recording.topic].append(place)
    for places in cameras.values():
        own = [recordings[place] for place in places]
        names = [Name.of(Path(one.source)) for one in own]
        for after, earlier in enumerate(predecessors(names, list(map(_span, own, names)))):
            is_settled = False
            for before in earlier:
                if is_settled and not names[after].is_beside(names[before]):
                    break  # the other cameras' clips of that minute need not be decoded
                with suppress(OddroadError, OSError):  # reading it will name the cause
                    if link := _link(own[before], own[after], names[before], names[after]):
                        is_settled |= link.is_sure
                        yield link, places[before], places[after]


def _span(recording: Recording, name: Name) -> Stretch | None:
    """In seconds on the camera's clock, whatever its zone."""
    tagged = start_in_tags(recording.tags, recording.duration) if isinstance(recording, Video) else None
    if not (moment := name.time or tagged):
        return None
    start = moment.replace(tzinfo=UTC).timestamp()
    return start, start + recording.duration


def _link(before: Recording, after: Recording, name_before: Name, name: Name) -> _Link | None:
    is_beside = name.is_beside(name_before)
    if isinstance(before, BagTopic) and isinstance(after, BagTopic):
        step = before.seconds(after.start_ns)
        meets = is_beside and step > 0 and -_TICK <= step - before.duration <= _LONGEST_GAP
        sizes = {_frame_shape(one) for one in (before, after) if meets} - {None}
        return _Link(abs(step - before.duration), step) if meets and len(sizes) < 2 else None
    assert isinstance(before, Video) and isinstance(after, Video)
    gap = _gap(before, after, name_before, name)
    if (gap is not None and abs(gap) > _APART) or before.identity == after.identity:
        return None
    if gap is not None and -LONGEST_OVERLAP - _TICK <= gap <= _LONGEST_GAP:
        seam, needed = _seam(before, after, gap), Fit.ALIKE if is_beside else Fit.MOVING
    else:
        is_next = is_beside and name_before.numbers in name.one_lower() and gap is None
        seam, needed = _seam(before, after, None), Fit.STILL if is_next else Fit.MOVING
    if seam.fit < needed:
        return None
    lost = gap if gap and gap > _TICK * (seam.fit > Fit.ALIKE) and seam.fit < Fit.MOVING else 0.0
    return _Link(seam.distance, before.duration - seam.overlap + lost, seam.fit > Fit.ALIKE)


def _gap(before: Video, after: Video, name_before: Name, name: Name) -> float | None:
    """Seconds between them. None without clocks, or if both have the time at which the whole drive began."""
    tagged = [start_in_tags(one.tags, one.duration) for one in (before, after)]
    for first, second in (name_before.time, name.time), tagged:
        if first and second and first != second and (first.tzinfo is None) == (second.tzinfo is None):
            step = (second - first).total_seconds()
            return min(step - before.duration, step - after.duration, key=abs)  # some stamp a clip as it ends
    return None


def _seam(before: Video, after: Video, gap: float | None) -> Seam:
    """Cached, so that scanning a folder again decodes nothing."""
    key = short_digest(_SEAM_VERSION, before.identity, after.identity, before.topic, before.duration, gap)
    made = Cache("seams").get_or_make(key, lambda: json.dumps(seam_between(before, after, gap)).encode())
    return Seam(*json.loads(made))


def _frame_shape(recording: Recording) -> tuple[int, ...] | None:
    return next((frame.image.shape for frame in Reading(recording)), None)


def _led_in(recording: Recording, before: Recording) -> Recording:
    """A bag is split between any two messages, so a part's first video packets need the part before.

    A program that cuts a video copies its creation time into every clip, where it is wrong but for the first.
    """
    if isinstance(recording, Video) and isinstance(before, Video):
        copied = {
            name for name, _ in recording.tags.items() & before.tags.items() if "creation" in name.lower()
        }
        return replace(
            recording, tags={name: tag for name, tag in recording.tags.items() if name not in copied}
        )
    if isinstance(recording, BagTopic) and isinstance(before, BagTopic) and recording.video_codec:
        return replace(recording, before=before)
    return recording
