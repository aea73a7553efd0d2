"""Knows a recording again whose identity has changed, such as a bag that has gained a part.

Its proof is an earlier event's saved frame or crop, which the recording shows at the same moment. Where no picture
is left, a bag in the same place with a message of the same nanosecond has to do.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import cv2

from oddroad.core.boxes import square_around
from oddroad.core.errors import OddroadError
from oddroad.core.names import resolved
from oddroad.core.scorer import Rgb
from oddroad.events.crops import crop_of
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import no_longer_found
from oddroad.events.migration import is_known_by_path
from oddroad.media.bags.storage import SECOND
from oddroad.media.bags.topic import BagTopic
from oddroad.media.images.stills import read_image
from oddroad.media.recording import Damage, Recording

_MOST_TRIED = 3
_SLACK_SECONDS = 1.0
_THUMBNAIL = 32, 32
_SAME_PICTURE_LEVELS = 3.0


def recognised(
    recordings: Sequence[Recording], scan: ScanFolder, aside: Collection[str]
) -> Iterator[tuple[Recording, str]]:
    """Each of the recordings with an identity that `scan` knew it by. Events `aside` have been ruled out."""
    paths = {entry["recording"]: Path(entry["path"]) for entry in scan.summary["recordings"]}
    cameras = {(one.identity, one.topic) for one in recordings}
    places = [(one, Path(resolved(one.source))) for one in recordings]
    witnesses = defaultdict(list)
    judged = filter(
        None, (verdict.event() for verdict in scan.log.latest.values() if verdict.id not in aside)
    )
    for event in chain(scan.events, no_longer_found(scan), judged):
        if event.camera not in cameras and event.time is not None:
            witnesses[event.camera].append(event)
    for (identity, topic), events in witnesses.items():
        path = paths.get(identity) or Path(resolved(events[0].source))
        may_have_moved = events[0].log_ns is not None and not path.exists()
        is_unidentified = is_known_by_path(identity, events[0].source)
        for recording, place in places:
            is_in_place = path == place or (path.parent == place and isinstance(recording, BagTopic))
            is_related = is_in_place or may_have_moved or (is_unidentified and path.name == place.name)
            if is_related and recording.topic == topic:
                within = [event for event in events if covers(recording, event)]
                tried = [event for event in within if event.image or event.crop] or within * is_in_place
                if any(_shows(recording, event, scan) for event in tried[:_MOST_TRIED]):
                    yield recording, identity


def moment_in(recording: Recording, event: Event) -> float:
    """A bag's times shift with its first part, but its clock does not."""
    if isinstance(recording, BagTopic) and event.log_ns is not None:
        return (event.log_ns - recording.start_ns) / SECOND
    return event.time or 0.0


def covers(recording: Recording, event: Event) -> bool:
    time = moment_in(recording, event)
    if not -_SLACK_SECONDS <= time <= recording.duration + _SLACK_SECONDS:
        return not recording.is_timed
    return any(first - _SLACK_SECONDS <= time <= last + _SLACK_SECONDS for first, last in recording.spans())


def _shows(recording: Recording, event: Event, scan: ScanFolder) -> bool:
    """But for lossy coding."""
    whole, crop = scan.file(event.image), scan.file(event.crop)
    shape = event.height, event.width
    box = square_around(event.box, shape, 1)
    with suppress(OddroadError, OSError):
        for image in (image for image in _frames_of(recording, event) if image.shape[:2] == shape):
            if whole:
                saved = read_image(whole)
                return _is_alike(image, saved) and _is_alike(image[box], saved[box])
            return (
                _is_alike(crop_of(image, event.box), read_image(crop)) if crop else event.log_ns is not None
            )
    return False


def _frames_of(recording: Recording, event: Event) -> Iterator[Rgb]:
    """Those that may be its best frame. An image's number holds whatever rate its folder is given."""
    if not recording.is_timed:
        yield from map(read_image, recording.files[event.frame or 0 :][:1])
        return
    time, slack = moment_in(recording, event), 0.002 if event.log_ns is None else _SLACK_SECONDS
    with closing(recording.lazy_frames(max(time - slack, 0), time + slack)) as items:
        for item in items:
            if not isinstance(item, Damage) and abs(item.time - time) <= slack:
                frame = item.decode()
                if frame.log_ns == event.log_ns:
                    yield frame.image


def _is_alike(*images: Rgb) -> bool:
    small = [cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA) for image in images]
    return bool(cv2.absdiff(*small).mean() < _SAME_PICTURE_LEVELS)
