"""Tells oddroad's files by their content, in a folder with no ledger: one from 0.1, or a partial copy."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from PIL import Image

Kind = Literal["detect", "scan", "demo", "compare", "model", "submission"]

_HEAD_BYTES = 4096
_SCRATCH = re.compile(r"\.[0-9a-f]{12}\.part\.\w+")
_COCO = b'{"info": {"description": "oddroad '
_DEMO_SIZE = 1280, 720


def recognise(folder: Path, kind: Kind) -> Iterator[str]:
    """The names of the files that this kind of job wrote."""
    parents = set()
    for name in _RECOGNISERS[kind](folder):
        is_inside = isinstance(name, str) and not Path(name).anchor and ".." not in Path(name).parts
        if is_inside and (folder / name).is_file() and not (folder / name).is_symlink():
            yield name
        if is_inside:
            parents.add((folder / name).parent)
    for parent in parents:  # what a killed run left half written
        yield from (
            name for name in _glob(folder, ".*.part.*", parent) if _SCRATCH.fullmatch(Path(name).name)
        )


def _detect(folder: Path) -> Iterator[str]:
    keys = {"version", "source", "frame", "objects", "weights_hash"}
    for number, line in enumerate(_lines(folder / "detections.jsonl", keys)):
        if number == 0:
            yield "detections.jsonl"
            yield from _beginning_with(folder, "coco.json", _COCO)
        yield from filter(None, map(line.get, ("overlay", "score_map", "mask", "image", "explain")))


def _scan(folder: Path) -> Iterator[str]:
    if _has(_json(folder / "state" / "run.json"), {"model", "sampling", "inputs"}):
        yield from ("state/run.json", "state/lock")
        yield from _beginning_with(folder, "state/*/*.json", b'{"samples":')
    if not _has(_json(folder / "scan.json"), {"version", "model", "events_on_path", "recordings"}):
        return
    yield "scan.json"
    has_events = False
    for line in _lines(folder / "events.jsonl", {"version", "id", "rank", "source", "box"}):
        has_events = True
        yield from filter(None, map(line.get, ("image", "crop", "overlay", "clip")))
    if has_events or not _head(folder / "events.jsonl"):
        yield "events.jsonl"
    if b"<title>oddroad" in _head(folder / "report.html"):
        yield "report.html"
    yield from _beginning_with(folder, "coco.json", _COCO)
    yield from (
        name for name in _glob(folder, "annotations/*.mcap") if b"oddroad" in _head(folder / name)[:64]
    )
    if (folder / "sightings.jsonl").is_file():  # a scan that is later than 0.1
        yield from ("sightings.jsonl", "embeddings.safetensors", "replaced.jsonl")
        yield from _glob(folder, f"kept/{16 * '[0-9a-f]'}*")
        for pattern in ("events.csv", "cvat/*.xml", "excerpts/*.mcap", "tracks/**/*"):
            yield from _glob(folder, f"accepted/{pattern}")
    for name in _beginning_with(folder, "accepted/coco.json", _COCO):
        if _has(coco := _json(folder / name), {"images"}):
            yield name
            yield from (f"accepted/frames/{image.get('file_name')}" for image in coco["images"])


def _demo(folder: Path) -> Iterator[str]:
    names = "demo-scene.jpg", "demo-overlay.jpg"
    with suppress(OSError), Image.open(folder / names[0]) as scene, Image.open(folder / names[1]) as overlay:
        if scene.size == overlay.size == _DEMO_SIZE:
            yield from names


def _compare(folder: Path) -> Iterator[str]:
    results = _json(folder / "results.json")
    if isinstance(results, list) and results and _has(results[0], {"data_fingerprint", "protocol", "track"}):
        yield from ("results.json", "table.md", "table.csv", "curves.png", "grid.png")


def _model(folder: Path) -> Iterator[str]:
    if _has(_json(folder / "model.json"), {"format", "method", "backbones", "training_data"}):
        yield from ("model.json", "weights.safetensors", "int8.safetensors", "ignore.png", "graph.zip")
    if re.fullmatch(rb"[0-9a-f]{16}", _head(folder / "training" / "run")):
        yield from ("training/run", "training/checkpoint.safetensors")
        yield from _glob(folder, "training/logs/events.out.tfevents.*")


def _submission(folder: Path) -> Iterator[str]:
    """Its score files are like any other method's."""
    return iter(())


_RECOGNISERS: dict[Kind, Callable[[Path], Iterator[str]]] = {
    "detect": _detect,
    "scan": _scan,
    "demo": _demo,
    "compare": _compare,
    "model": _model,
    "submission": _submission,
}


def _glob(folder: Path, pattern: str, within: Path | None = None) -> Iterator[str]:
    return (
        path.relative_to(folder).as_posix() for path in (within or folder).glob(pattern) if path.is_file()
    )


def _beginning_with(folder: Path, pattern: str, start: bytes) -> Iterator[str]:
    return (name for name in _glob(folder, pattern) if _head(folder / name).startswith(start))


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD_BYTES)
    return b""


def _json(path: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):
        return json.loads(path.read_bytes())


def _has(value: Any, keys: set[str]) -> bool:
    return isinstance(value, dict) and keys <= value.keys()


def _lines(path: Path, keys: set[str]) -> Iterator[dict[str, Any]]:
    """Up to the first line that is not of this form."""
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        for line in file:
            if not _has(record := json.loads(line), keys):
                return
            yield record
