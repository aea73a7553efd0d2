"""Brings `accepted/` in line with the verdicts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.names import slug
from oddroad.core.overlay import encode_jpeg
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import Kept
from oddroad.events.verdicts import ACCEPTED
from oddroad.handover import formats
from oddroad.handover.excerpts import write_excerpt
from oddroad.handover.scenes import Accepted, Scene, categories_of, scenes_of
from oddroad.media.recording import frames_at
from oddroad.writers.output import OutputFolder

_TRACK_IMAGES = "tracks/images/train"
_COLUMNS = (
    *("id", "track", "label", "note", "judged", "source", "topic", "photo", "start", "end", "time", "frame"),
    *(
        "utc",
        "latitude",
        "longitude",
        "score",
        "on_path",
        "sightings",
        "x0",
        "y0",
        "x1",
        "y1",
        "image",
        "excerpt",
    ),
)


def write_accepted(output: OutputFolder, scan: ScanFolder, kept: Sequence[Kept]) -> list[str]:
    """Returns what could not be written. Files of a thing go only when it is no longer accepted."""
    if not kept and not (output.path / ACCEPTED).exists():
        return []
    accepted = [Accepted(own, scan.log.latest[own.thing], number) for number, own in enumerate(kept, 1)]
    scenes = scenes_of(accepted, scan.log)
    folder = _AcceptedFolder(output, scan, categories_of(scenes))
    images = folder.write_best_frames(scenes)
    folder.write_tracks(scenes)
    excerpts = {thing: folder.write_excerpt(thing) for thing in accepted}
    folder.write_table(accepted, images, excerpts)
    folder.remove_the_rest()
    return folder.problems


class _AcceptedFolder:
    """Names are within `accepted/`."""

    def __init__(self, output: OutputFolder, scan: ScanFolder, categories: list[str]) -> None:
        self._output, self._scan = output, scan
        self._categories = categories
        self._folder = output.path / ACCEPTED
        self._wanted: set[str] = set()
        self.problems: list[str] = []

    def write_best_frames(self, scenes: Sequence[Scene]) -> dict[Scene, str]:
        pictured = {}
        for scene in scenes:
            if picture := self._kept_picture(scene):
                name = Path(scene.best_of[0].kept.file_name or scene.name).name
                self._copy(f"frames/{name}", picture)
                pictured[name] = scene
        self._write("coco.json", lambda path: formats.write_coco(path, pictured, self._categories))
        return {scene: f"frames/{name}" for name, scene in pictured.items()}

    def write_tracks(self, scenes: Sequence[Scene]) -> None:
        by_camera = defaultdict(list)
        for scene in scenes:
            by_camera[scene.first.camera].append(scene)
        for own in by_camera.values():
            self._write_sightings(own)
            self._write_tracks_for_video(own)
        pictured = {scene.name: scene for scene in scenes if self._has(f"{_TRACK_IMAGES}/{scene.name}")}
        if not pictured:
            return
        self._write(
            "tracks/annotations/instances_train.json",
            lambda path: formats.write_coco(path, pictured, self._categories),
        )
        self._put(
            "tracks/cvat.xml",
            formats.cvat_tracks(dict(enumerate(pictured.values())), len(pictured), self._categories),
        )
        self._put("tracks/data.yaml", formats.yolo_settings(self._categories).encode())
        for name, scene in pictured.items():
            labels = formats.yolo_labels(scene, self._categories)
            self._put(f"tracks/labels/train/{Path(name).stem}.txt", labels.encode())

    def write_excerpt(self, thing: Accepted) -> str | None:
        """Its label is drawn in it, and so is in its name. With the log gone, the earlier one stays."""
        ending = f"-{thing.kept.thing}.mcap"
        name = f"excerpts/{thing.stem}-{thing.kept.best.time:09.3f}s-{slug(thing.category)}{ending}"
        if not self._has(name) and (recording := self._scan.recording_of(thing.kept.event)):
            self._write(name, partial(write_excerpt, thing=thing, recording=recording))
        if self._has(name):
            return name
        earlier = (f"excerpts/{path.name}" for path in self._folder.glob(f"excerpts/*{ending}"))
        return next(filter(self._has, earlier), None)

    def write_table(
        self, accepted: Sequence[Accepted], images: dict[Scene, str], excerpts: dict[Accepted, str | None]
    ) -> None:
        pictures = {thing: name for scene, name in images.items() for thing in scene.best_of}
        rows = [
            vars(thing.kept.event)
            | thing.verdict.model_dump(mode="json", include={"id", "label", "note", "judged"})
            | dict(zip(("x0", "y0", "x1", "y1"), thing.kept.event.box, strict=True))
            | {"track": thing.number, "image": pictures.get(thing), "excerpt": excerpts[thing]}
            for thing in accepted
        ]
        self._put("events.csv", formats.table(rows, _COLUMNS))

    def remove_the_rest(self) -> None:
        for name in list(self._output.names(f"{ACCEPTED}/*")):
            if name.removeprefix(f"{ACCEPTED}/") not in self._wanted:
                self._output.remove(name)

    def _write_sightings(self, scenes: Sequence[Scene]) -> None:
        missing = {}
        for scene in scenes:
            if picture := self._kept_picture(scene):
                self._copy(f"{_TRACK_IMAGES}/{scene.name}", picture)
            elif not self._has(f"{_TRACK_IMAGES}/{scene.name}"):
                missing[scene.frame.time] = scene
        if missing and (recording := self._scan.recording_of(scenes[0].first.kept.event)):
            for time, frame in frames_at(recording, missing):
                self._put(f"{_TRACK_IMAGES}/{missing[time].name}", encode_jpeg(frame.image, 95))

    def _write_tracks_for_video(self, scenes: Sequence[Scene]) -> None:
        """For a task made from the video itself, in which CVAT fills in the frames between samples."""
        first = scenes[0].first
        if first.kept.event.time is not None and scenes[0].frame.log_ns is None:
            numbered = {scene.frame.frame: scene for scene in scenes}
            tracks = formats.cvat_tracks(numbered, max(numbered) + 2, self._categories)
            self._put(f"cvat/{first.stem}-{short_digest(*first.camera)[:8]}.xml", tracks)

    def _kept_picture(self, scene: Scene) -> Path | None:
        return next(filter(None, (self._scan.file(own.kept.event.image) for own in scene.best_of)), None)

    def _has(self, name: str) -> bool:
        """Whether the file is there. If so, it stays."""
        if is_there := (self._folder / name).is_file():
            self._wanted.add(name)
        return is_there

    def _copy(self, name: str, picture: Path) -> None:
        if not self._has(name):
            self._put(name, picture.read_bytes())

    def _put(self, name: str, content: bytes) -> None:
        if not self._has(name) or (self._folder / name).read_bytes() != content:
            self._write(name, lambda path: path.write_bytes(content))

    def _write(self, name: str, write: Callable[[Path], object]) -> None:
        """A file that the user has edited stays as it is, and the rest are still written."""
        self._wanted.add(name)
        try:
            with self._output.writing(f"{ACCEPTED}/{name}") as scratch:
                write(scratch)
        except OddroadError as error:
            self.problems.append(str(error))
