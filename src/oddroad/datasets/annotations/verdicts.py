"""A reviewed scan: the best frame of each thing that was judged or added."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from oddroad.core.errors import OddroadError
from oddroad.core.scorer import Rgb
from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import Judged, judged_things
from oddroad.events.sightings import Flagged
from oddroad.events.verdicts import ACCEPTED, DISMISSED, REJECTED
from oddroad.handover.scenes import NOT_REVIEWED, NOT_WANTED
from oddroad.writers.coco import ANOMALY, decode_mask

FALSE_ALARM_CLASS = "false alarm"
_CLASSES = {REJECTED: FALSE_ALARM_CLASS, DISMISSED: NOT_WANTED}


def read_verdicts(scan: ScanFolder) -> Iterator[AnnotatedPicture]:
    """By camera and time."""
    by_frame = defaultdict(list)
    categories: dict[str, str] = {}
    for thing in judged_things(scan):
        event = thing.event
        by_frame[event.source, event.topic or "", event.photo or "", round(thing.frame.time, 3)].append(thing)
        is_accepted = thing.verdict == ACCEPTED
        category = (event.label or ANOMALY) if is_accepted else _CLASSES[thing.verdict]
        categories |= dict.fromkeys(scan.log.ids_of(thing.thing), category)
    for (source, topic, photo, time), things in sorted(by_frame.items()):
        # Each thing's own sighting comes last, since it has the box that a reviewer drew.
        sightings = [(item, False) for thing in things for item in thing.frame.flagged]
        sightings += [
            (item, True) for one in things for item in one.frame.flagged if item.event == one.event.id
        ]
        own = {name for thing in things for name in scan.log.ids_of(thing.thing)}
        annotations = [
            _annotation(item, categories.get(item.event or "", NOT_REVIEWED))
            for item, is_own in sightings
            if is_own or item.event not in own
        ]
        name = " ".join(filter(None, (source, topic, photo or f"at {time:g} s")))
        frame = things[0].frame
        yield AnnotatedPicture(
            name, partial(_picture, scan, things), annotations, (frame.height, frame.width)
        )


def _annotation(item: Flagged, category: str) -> Annotation:
    return Annotation(f"event {item.event}", category, lambda size: decode_mask(item.mask))


def _picture(scan: ScanFolder, things: Sequence[Judged]) -> Rgb:
    picture = max(things, key=lambda thing: thing.picture is not None).read_picture(scan)
    if picture is None:
        raise OddroadError("the scan has no picture of it, and its recording is gone")
    return picture
