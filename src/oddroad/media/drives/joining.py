"""Finding the recordings that continue one another: of the same camera, with clocks or pictures that meet."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from oddroad.core.cache import Cache
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.media.bags.topic import BagTopic
from oddroad.media.context import start_in_tags
from oddroad.media.drives.drive import Drive, Part
from oddroad.media.drives.names import Name, predecessors
from oddroad.media.drives.pictures import LONGEST_OVERLAP, Fit, Seam, seam_between
from oddroad.media.recording import Reading, Recording
from oddroad.media.video.track import Video

_SEAM_VERSION = 1
# In seconds. A clip's clock has whole seconds, and a recorder may lose a few while it begins a file.
_TICK, _LONGEST_GAP = 1.0, 5.0
# Clocks further apart than this overrule the pictures. Nearer ones may be those of a program that cut the drive.
_APART = 30.0


class _Link(NamedTuple):
    doubt: float
    before: int
    after: int
    step: float
    """Seconds from the start of the one to the start of the other."""


def join(recordings: Sequence[Recording]) -> list[Drive]:
    """In the order of their first parts."""
    following: dict[int, _Link] = {}
    continuing: set[int] = set()
    for link in sorted(_links(recordings)):
        if link.before not in following and link.after not in continuing and not _loops(link, following):
            following[link.before] = link
            continuing.add(link.after)
    drives = []
    for place, recording in enumerate(recordings):
        if place not in continuing:
            parts = [Part(recording)]
            while step := following.get(place):
                later = _led_in(recordings[step.after], recordings[place])
                parts.append(Part(later, round(parts[-1].start + step.step, 6)))
                place = step.after
            drives.append(Drive(parts))
    return drives


def _loops(link: _Link, following: dict[int, _Link]) -> bool:
    place = link.after
    while place in following:
        place = following[place].after
    return place == link.before


def _links(recordings: Sequence[Recording]) -> Iterator[_Link]:
    cameras = defaultdict(list)
    for place, recording in enumerate(recordings):
        if isinstance(recording, Video | BagTopic):
            cameras[type(recording), recording.topic].append(place)
    for places in cameras.values():
        own = [recordings[place] for place in places]
        names = [
            Name.of(Path(recording.source).absolute().parent.resolve() / Path(recording.source).name)
            for recording in own
        ]
        for after, earlier in enumerate(
            predecessors(names, [one.duration for one in own], _LONGEST_GAP + _TICK)
        ):
            for before in earlier:
                link = None
                with suppress(OddroadError, OSError):  # reading it will name the cause
                    link = _link(own[before], own[after], names[before], names[after])
                if link:
                    yield _Link(link[0], places[before], places[after], link[1])
                    if names[after].time and names[after].series == names[before].series:
                        break  # the other cameras' clips of that minute need not be decoded


def _link(before: Recording, after: Recording, name_before: Name, name: Name) -> tuple[float, float] | None:
    if isinstance(before, BagTopic) and isinstance(after, BagTopic):
        step = before.seconds(after.start_ns)
        is_next = (name.folder, name.series) == (name_before.folder, name_before.series)
        meets = is_next and step > 0 and -_TICK <= step - before.duration <= _LONGEST_GAP
        sizes = {_frame_shape(one) for one in (before, after) if meets} - {None}
        return (abs(step - before.duration), step) if meets and len(sizes) < 2 else None
    assert isinstance(before, Video) and isinstance(after, Video)
    gap, in_series = _gap(before, after, name_before, name), name.series == name_before.series
    clocks_meet = gap is not None and -LONGEST_OVERLAP - _TICK <= gap <= _LONGEST_GAP
    if (gap is not None and abs(gap) > _APART) or before.identity == after.identity:
        return None
    seam = _seam(before, after, may_overlap=gap is not None and gap < -_TICK / 2)
    if clocks_meet and in_series and name.folder == name_before.folder:
        needed = Fit.ALIKE
    else:
        needed = Fit.STILL if name.counts_on_from(name_before) and gap is None else Fit.MOVING
    if seam.fit < needed:
        return None
    lost = gap if gap and gap > _TICK * (seam.fit > Fit.ALIKE) and seam.fit < Fit.MOVING else 0.0
    return seam.distance, before.duration - seam.overlap + lost


def _gap(before: Video, after: Video, name_before: Name, name: Name) -> float | None:
    """Seconds between them. None without clocks, or if both have the time at which the whole drive began."""
    tagged = [start_in_tags(one.tags, one.duration) for one in (before, after)]
    for first, second in (name_before.time, name.time), tagged:
        if first and second and first != second and (first.tzinfo is None) == (second.tzinfo is None):
            step = (second - first).total_seconds()
            return min(step - before.duration, step - after.duration, key=abs)  # some stamp a clip as it ends
    return None


def _seam(before: Video, after: Video, may_overlap: bool) -> Seam:
    """Cached, so that scanning a folder again decodes nothing."""
    key = short_digest(
        _SEAM_VERSION, before.identity, after.identity, before.topic, before.duration, may_overlap
    )
    made = Cache("seams").get_or_make(
        key, lambda: json.dumps(seam_between(before, after, may_overlap)).encode()
    )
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
