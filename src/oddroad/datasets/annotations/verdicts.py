"""A reviewed scan: the best frame of each thing that was judged or added."""

from collections.abc import Iterator, Sequence
from functools import partial

from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation
from oddroad.events.folder import ScanFolder
from oddroad.events.judged import Judged, by_frame, judged_things, shared_picture
from oddroad.events.sightings import Flagged
from oddroad.events.verdicts import ACCEPTED, DISMISSED, REJECTED
from oddroad.handover.scenes import NOT_REVIEWED, NOT_WANTED
from oddroad.writers.coco import ANOMALY, decode_mask

FALSE_ALARM_CLASS = "false alarm"
_CLASSES = {REJECTED: FALSE_ALARM_CLASS, DISMISSED: NOT_WANTED}


def read_verdicts(scan: ScanFolder) -> Iterator[AnnotatedPicture]:
    """By camera and time."""
    judged = judged_things(scan)
    categories: dict[str, str] = {}
    for thing in judged:
        is_accepted = thing.verdict == ACCEPTED
        category = (thing.event.label or ANOMALY) if is_accepted else _CLASSES[thing.verdict]
        categories |= dict.fromkeys(scan.log.ids_of(thing.thing), category)
    for things in sorted(by_frame(judged), key=_recording_order):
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
        event, frame = things[0].event, things[0].frame
        name = " ".join(filter(None, (event.source, event.topic, event.photo or f"at {frame.time:g} s")))
        yield AnnotatedPicture(
            name, partial(shared_picture, scan, things), annotations, (frame.height, frame.width)
        )


def _annotation(item: Flagged, category: str) -> Annotation:
    return Annotation(f"event {item.event}", category, lambda size: decode_mask(item.mask))


def _recording_order(things: Sequence[Judged]) -> tuple[object, ...]:
    event = things[0].event
    return event.source, event.topic or "", event.photo or "", event.recording, things[0].frame.time
