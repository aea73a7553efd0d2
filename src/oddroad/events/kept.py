"""`kept/`: each thing as it was when it was accepted, so that no later scan can take it away."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oddroad.core.names import strict_json
from oddroad.core.overlay import encode_jpeg
from oddroad.events.findings import UNKNOWN, EventRecord, Findings
from oddroad.events.recordings import Recordings
from oddroad.events.sightings import Flagged, SampledFrame, by_event
from oddroad.events.verdicts import ACCEPTED, Verdict, VerdictLog
from oddroad.media.recording import frames_at
from oddroad.writers.coco import encode_mask
from oddroad.writers.output import OutputFolder

KEPT = "kept"
_STILLS = ("image", "crop", "overlay")
_OF_THE_LOG = {"judged", "thing", "by", "embedding", "space"}


@dataclass(frozen=True, eq=False)
class Kept:
    thing: str
    event: EventRecord
    """Its pictures are those in `kept/`."""
    frames: list[SampledFrame]
    """Each one in which it was seen."""
    file_name: str | None
    """What the scan called its best frame."""

    @classmethod
    def read(cls, folder: Path, thing: str) -> "Kept | None":
        try:
            saved = json.loads((folder / KEPT / f"{thing}.json").read_bytes())
            frames = [SampledFrame.from_dict(frame) for frame in saved["frames"]]
            return cls(thing, saved["event"], frames, saved["file_name"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def write(self, output: OutputFolder) -> None:
        frames = [frame.to_dict() for frame in self.frames]
        saved = {"event": self.event, "file_name": self.file_name, "frames": frames}
        output.write_text(f"{KEPT}/{self.thing}.json", strict_json(saved))

    @property
    def best(self) -> SampledFrame:
        return next((frame for frame in self.frames if frame.is_best_of(self.event)), self.frames[0])

    def sighting(self, frame: SampledFrame) -> Flagged:
        return next(item for item in frame.flagged if item.event == self.event["id"])


def accepted_things(log: VerdictLog) -> dict[str, Verdict]:
    return {thing: verdict for thing, verdict in log.latest.items() if verdict.verdict == ACCEPTED}


def keep_accepted(
    output: OutputFolder, log: VerdictLog, findings: Findings, recordings: Recordings
) -> list[Kept]:
    """Every accepted thing. What was not yet in `kept/`, or was there in part, is put there."""
    accepted = accepted_things(log)
    kept = {thing: Kept.read(output.path, thing) for thing in accepted}
    wanting = [thing for thing, own in kept.items() if own is None or not _is_whole(own, findings)]
    ids = {accepted[thing].id for thing in wanting}
    tracks = by_event(findings.frames(ids), ids)
    for thing in wanting:
        verdict, before = accepted[thing], kept[thing]
        event = findings.by_id.get(verdict.id) or event_of(verdict)
        if before is not None:
            own = _completed(before, event, tracks.get(verdict.id, []))
        elif event["box"] and event["width"] and event["height"]:
            file_name = Path(event["image"]).name if event["image"] else None
            own = Kept(thing, event, tracks.get(verdict.id) or [_boxed(event)], file_name)
        else:
            continue
        own = replace(own, event=own.event | dict(_pictures(output, own, event, findings, recordings)))
        if before is None or (own.event, own.frames) != (before.event, before.frames):
            own.write(output)
        kept[thing] = own
    return [own for own in kept.values() if own is not None]


def event_of(verdict: Verdict) -> EventRecord:
    """As much of an event as its verdict holds."""
    return UNKNOWN | {"version": 1, "sightings": 1} | verdict.model_dump(mode="json", exclude=_OF_THE_LOG)


def _is_whole(kept: Kept, findings: Findings) -> bool:
    return kept.event["recording"] is not None and findings.file(kept.event["image"]) is not None


def _completed(kept: Kept, event: EventRecord, track: list[SampledFrame]) -> Kept:
    """Release 0.1 kept only the best frame. The rest comes from the scan that finds the thing again."""
    if kept.event["recording"] is not None or event["recording"] is None:
        return kept
    own_id = kept.event["id"]
    frames = [
        replace(
            frame,
            flagged=[
                replace(item, event=own_id) if item.event == event["id"] else item for item in frame.flagged
            ],
        )
        for frame in track
        if event["time"] is not None and not frame.is_best_of(kept.event)
    ]
    frames.append(replace(kept.best, recording=event["recording"]))
    learnt = ["recording", "source", "photo", "utc", "latitude", "longitude"]
    learnt += ["start", "end", "time"] if event["time"] is None else []
    frames.sort(key=lambda frame: frame.time)
    return replace(kept, event=kept.event | {name: event[name] for name in learnt}, frames=frames)


def _boxed(event: EventRecord) -> SampledFrame:
    """For a thing of which only the box is known."""
    x0, y0, x1, y1 = event["box"]
    mask = np.zeros((event["height"], event["width"]), bool)
    mask[y0:y1, x0:x1] = True
    flagged = Flagged(event["id"], (x0, y0, x1, y1), event["score"], event["on_path"], encode_mask(mask))
    return SampledFrame.of_event(event, [flagged])


def _pictures(
    output: OutputFolder, kept: Kept, event: EventRecord, findings: Findings, recordings: Recordings
) -> Iterator[tuple[str, str | None]]:
    yield "clip", None
    for kind in _STILLS:
        name = f"{KEPT}/{kept.thing}-{kind}.jpg"
        if not (output.path / name).is_file():
            source = findings.file(event[kind]) if event["time"] == kept.event["time"] else None
            if source is not None:
                output.write_bytes(name, source.read_bytes())
            elif kind == "image" and (recording := recordings.of(kept.event)):
                for _, frame in frames_at(recording, [kept.best.time]):
                    output.write_bytes(name, encode_jpeg(frame.image, 95))
        yield kind, name if (output.path / name).is_file() else None
