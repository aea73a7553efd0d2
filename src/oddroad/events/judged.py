"""All that reviewers have judged or added in a scan's folder, each with a frame in which its box holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.core.masks import Box, Mask
from oddroad.core.scorer import Rgb
from oddroad.events.drawn import DrawnFrames
from oddroad.events.event import Event, VerdictName
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import Kept, as_kept, keep
from oddroad.events.sightings import SampledFrame
from oddroad.events.verdicts import ACCEPTED
from oddroad.media.images.stills import read_image
from oddroad.writers.coco import decode_mask
from oddroad.writers.output import OutputFolder


@dataclass(frozen=True, eq=False)
class Judged:
    thing: str
    """The same in every scan of this folder, and in its copies."""
    verdict: VerdictName
    event: Event
    """With its present id and label. Its `recording`, `time`, `width` and `height` are those of `frame`."""
    frame: SampledFrame
    """With all else that was flagged in it."""
    picture: Path | None
    """The whole frame, at its full size. None for an event beyond `--top`, which has only `event.crop`."""
    drive: str
    """The same for files that continue one another, and for all their cameras."""
    is_added: bool
    """Whether a reviewer drew it because the model had missed it."""

    @property
    def box(self) -> Box:
        """In the pixels of `picture`. The reviewer's, if one was drawn."""
        return self.event.box

    @property
    def is_drawn(self) -> bool:
        return self.event.drawn is not None

    def mask(self) -> Mask:
        """Of the whole frame. Of a drawn box it may be no more than that box, filled."""
        return decode_mask(next(item.mask for item in self.frame.flagged if item.event == self.event.id))

    def read_picture(self, scan: ScanFolder) -> Rgb | None:
        """Without a `picture`, from the recording. None if that is gone too."""
        if self.picture:
            return read_image(self.picture)
        for _, content in scan.read_again(self.event, [self.frame]):
            return np.array(Image.open(BytesIO(content)))
        return None


def judged_things(scan: ScanFolder) -> list[Judged]:
    """In the order in which they were first judged, whether or not the last scan found them. It writes nothing."""
    drives = {entry["recording"]: entry.get("drive") for entry in scan.summary["recordings"]}
    judged = []
    for kept in with_drawn_boxes(scan, _spoken_of(scan)):
        said, is_added = scan.log.latest[kept.thing], scan.log.lines_of(kept.thing)[0].added
        if said.verdict:
            event = scan.with_opinion(replace(kept.event, id=said.id))
            flagged = [
                replace(item, event=said.id) if item.event == kept.event.id else item
                for item in kept.best.flagged
            ]
            frame, drive = replace(kept.best, flagged=flagged), drives.get(event.recording) or event.recording
            judged.append(
                Judged(kept.thing, said.verdict, event, frame, scan.file(event.image), drive, is_added)
            )
    return judged


def by_frame(judged: Iterable[Judged]) -> list[list[Judged]]:
    """A name may be another recording's a week later, and a photo's time is only its place in its folder."""
    frames = defaultdict(list)
    for one in judged:
        frames[one.event.camera, one.event.time].append(one)
    return list(frames.values())


def shared_picture(scan: ScanFolder, things: Sequence[Judged]) -> Rgb:
    """Of things in one frame."""
    picture = max(things, key=lambda one: one.picture is not None).read_picture(scan)
    if picture is None:
        raise OddroadError("the scan has no picture of it, and its recording is gone")
    return picture


def with_drawn_boxes(scan: ScanFolder, events: Mapping[str, Event]) -> list[Kept]:
    """Of events by their things."""
    return DrawnFrames(scan, as_kept(scan, events)).things()


def accepted_things(scan: ScanFolder) -> list[Kept]:
    """In the order in which they were first judged."""
    return with_drawn_boxes(scan, _spoken_of(scan, [ACCEPTED]))


def drawn_things(scan: ScanFolder, but: Collection[str]) -> list[Kept]:
    """Those with a drawn box, whatever their verdicts, `but` for these things."""
    events = _spoken_of(scan).items()
    return with_drawn_boxes(
        scan, {one: event for one, event in events if one not in but and scan.log.latest[one].drawn}
    )


def keep_accepted(output: OutputFolder, scan: ScanFolder) -> list[Kept]:
    """Returns every accepted thing. These, and all with a drawn box, are put in `kept/` if they were not there."""
    events = {thing: event for thing, event in _spoken_of(scan).items() if _is_precious(scan, thing)}
    return [kept for kept in _keep(output, scan, events) if scan.log.latest[kept.thing].verdict == ACCEPTED]


def keep_leaving(output: OutputFolder, scan: ScanFolder, successor: ScanFolder | None) -> None:
    """Before another scan removes their frames, keeps the judged things of which it will have no picture."""
    events = {}
    for thing, event in _spoken_of(scan).items():
        later = successor.event_of(thing) if successor else None
        is_needed = _is_precious(scan, thing) or not (later and later.image)
        if event.added or (event.image and is_needed):
            events[thing] = event
    _keep(output, scan, events)


def _keep(output: OutputFolder, scan: ScanFolder, events: Mapping[str, Event]) -> list[Kept]:
    frames = DrawnFrames(scan, keep(output, scan, events))
    frames.keep(output)
    return frames.things()


def _is_precious(scan: ScanFolder, thing: str) -> bool:
    said = scan.log.latest[thing]
    return said.verdict == ACCEPTED or said.drawn is not None


def _spoken_of(scan: ScanFolder, verdicts: Collection[str] = ()) -> dict[str, Event]:
    """By thing, those with one of these verdicts, or by default with any verdict or a drawn box."""
    return {
        thing: event
        for thing, said in scan.log.latest.items()
        if (said.verdict in verdicts if verdicts else said.verdict or said.drawn)
        and not said.is_taken_back
        and (event := scan.event_of(thing) or said.event())
    }
