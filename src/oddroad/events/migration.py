"""Brings what release 0.1 wrote up to date: its folders, its lists, and what 0.2 carried over from either.

It knew a recording only by its path, kept no sightings, and knew of verdicts only as its `accepted/`. Such a
recording gets a key of its path for an identity, until a scan recognises it.
"""

import atexit
import json
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

from oddroad.core.names import resolved, strict_json
from oddroad.events.event import Event
from oddroad.events.sightings import SIGHTINGS, Flagged, SampledFrame
from oddroad.events.verdicts import ACCEPTED, Verdict, VerdictLog, path_key, thing_of
from oddroad.writers.lines import read_lines
from oddroad.writers.output import OutputFolder, visit_folder

_NO_IDENTITY = b'"recording": null'
_PLACE = ("recording", "frame", "stamp_ns", "log_ns")

Json = dict[str, Any]


def migrated(folder: Path, is_read_only: bool) -> Path:
    """The folder itself, or a temporary copy if it needs changes and cannot take them."""
    described = (folder / "scan.json", *folder.glob("kept/*.json"))
    has_identities = not any(_NO_IDENTITY in path.read_bytes() for path in described)
    if has_identities and b'"notes":' in described[0].read_bytes():
        return folder
    if is_read_only:
        atexit.register(shutil.rmtree, copy := Path(tempfile.mkdtemp()), ignore_errors=True)
        for path in filter(Path.is_file, folder.rglob("*")):
            (target := copy / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        folder = copy
    with visit_folder(folder, "scan") as output:
        _migrate(output)
    return folder


def _migrate(output: OutputFolder) -> None:
    """Each step can be repeated, and the summary goes last."""
    folder = output.path
    summary = json.loads((folder / "scan.json").read_bytes())
    events = {event["id"]: _identified(event) for event in read_lines(folder / "events.jsonl")}
    frames = list(read_lines(folder / SIGHTINGS))
    if not (folder / SIGHTINGS).is_file():
        frames = [frame for frame, _ in coco_frames(folder / "coco.json")]
        _adopt_accepted(output, events)
    for frame in (frame for frame in frames if not frame["recording"]):
        for event in filter(None, (events.get(item["event"]) for item in frame["flagged"])):
            if event["time"] == frame["time"]:
                frame |= {name: event[name] for name in _PLACE}
    output.write_text(SIGHTINGS, "".join(f"{strict_json(line)}\n" for line in frames if line["recording"]))
    output.write_text("events.jsonl", "".join(f"{strict_json(event)}\n" for event in events.values()))
    for path in folder.glob("kept/*.json"):
        if _NO_IDENTITY in (content := path.read_bytes()):
            kept = json.loads(content)
            _write_kept(output, path.stem, _identified(kept["event"]), kept["frames"], kept["file_name"])
    blank = {"copies": [], "kind": "timed", "blind": [], "unread": [], "in_last_scan": True}
    blank["model"] = summary["model"]["name"]
    entries = [blank | {"path": resolved(one["source"])} | _identified(one) for one in summary["recordings"]]
    output.write_text("scan.json", strict_json({"notes": []} | summary | {"recordings": entries}, 1) + "\n")


def _identified(values: Json) -> Json:
    return values | {"recording": values.get("recording") or path_key(values["source"])}


def _adopt_accepted(output: OutputFolder, events: dict[str, Json]) -> None:
    """With no time of their own, these verdicts yield to any list."""
    adopted = {}
    for frame, image in coco_frames(output.path / ACCEPTED / "coco.json"):
        picture = output.path / ACCEPTED / "frames" / Path(image["file_name"]).name
        for item in frame["flagged"]:
            name, time = item["event"], frame["time"]
            event = events.get(name) or _identified(image | item | {"id": name, "start": time, "end": time})
            if name in adopted or event["time"] != time or not picture.is_file():
                continue
            adopted[name] = Verdict.model_validate(event | {"verdict": ACCEPTED, "thing": thing_of(name)})
            output.write_bytes(copy := f"kept/{thing_of(name)}-image.jpg", picture.read_bytes())
            _write_kept(output, thing_of(name), event | {"image": copy}, [frame], picture.name)
    log = VerdictLog(output.path)
    with log.adding() as lines:
        lines += (verdict for name, verdict in adopted.items() if not log.of(name))


def _write_kept(output: OutputFolder, thing: str, event: Json, frames: list[Json], file_name: str) -> None:
    frames = [frame | {name: event[name] for name in _PLACE if event.get(name)} for frame in frames]
    saved = {"event": event, "file_name": file_name, "frames": frames}
    output.write_text(f"kept/{thing}.json", strict_json(saved))


def coco_frames(path: Path) -> Iterator[tuple[Json, Json]]:
    """Each image as a line of `sightings.jsonl`, and as it is. Nothing if the file is missing or another's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        coco = json.loads(path.read_bytes())
        flagged: dict[int, list[Flagged]] = {image["id"]: [] for image in coco["images"]}
        for item in coco["annotations"]:
            (x, y, width, height), about = item["bbox"], item["attributes"]
            box = x, y, x + width, y + height
            flagged[item["image_id"]].append(
                Flagged(about["event"], box, item["score"], about["on_path"], item["segmentation"])
            )
        for image in coco["images"]:
            place = "", image["topic"], image["time"] or 0.0, 0, None, None
            frame = SampledFrame(*place, image["width"], image["height"], [])
            yield vars(frame) | {"flagged": list(map(vars, flagged[image["id"]]))}, image


def is_known_by_path(recording: str, source: str) -> bool:
    return recording == path_key(source)


def likely_recordings(listed: Event, events: Collection[Event]) -> set[str]:
    """For a line of a list of 0.1: by the bag's clock, else by the longest shared ending of the paths."""
    cameras = {event.recording: event for event in events if event.topic == listed.topic}
    if (began := _began(listed)) is not None:
        return {name for name, event in cameras.items() if abs((_began(event) or 0) - began) < 0.01}
    shared = {name: _shared_ending(listed.source, event.source) for name, event in cameras.items()}
    longest = max(shared.values(), default=0)
    return {name for name, length in shared.items() if length == longest > 0}


def _began(event: Event) -> float | None:
    return None if event.log_ns is None else event.log_ns / 1e9 - (event.time or 0)


def _shared_ending(*sources: str) -> int:
    """Either may have been written on Windows."""
    first, second = (PureWindowsPath(source).parts[::-1] for source in sources)
    return sum(takewhile(bool, map(str.__eq__, first, second)))
