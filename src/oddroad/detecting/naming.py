"""Where each input's files go in the output folder of `detect`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.core.names import UniqueNames, resolved, slug
from oddroad.media.inputs import Input
from oddroad.media.live import public_name
from oddroad.media.recording import Recording
from oddroad.writers.lines import read_lines
from oddroad.writers.output import OutputFolder

DETECTIONS, COCO = "detections.jsonl", "coco.json"


@dataclass(frozen=True)
class Extras:
    """What is written besides `detections.jsonl`."""

    overlays: bool = True
    scores: bool = False
    masks: bool = False
    coco: bool = False
    explain: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    """An image, or one camera of a video, bag or stream."""

    source: str
    name: Path
    """Where its files go within each subfolder, without a suffix."""
    topic: str | None
    has_frames: bool
    is_timed: bool
    """False for an image, and for pages that are no animation."""

    def files(self, extras: Extras, frame: int) -> dict[str, str]:
        """A frame's files, by their fields in `detections.jsonl`."""
        whole = self.name.as_posix()
        name = f"{whole}/{frame:06d}" if self.has_frames else whole
        wanted = {
            "overlay": extras.overlays
            and (f"overlays/{whole}.mp4" if self.is_timed else f"overlays/{name}.jpg"),
            "score_map": extras.scores and f"scores/{name}.hdf5",
            "mask": extras.masks and f"masks/{name}.png",
            "explain": extras.explain and f"explain/{name}.jpg",
            "image": extras.coco and f"frames/{name}.jpg",
        }
        return {field: file for field, file in wanted.items() if file}


class Origins:
    """Names inputs so that they replace nothing: of each other's, an earlier run's or the user's."""

    def __init__(self, output: OutputFolder, extras: Extras) -> None:
        self._output, self._extras, self._names = output, extras, UniqueNames()
        self._adds = output.has_earlier
        earlier = read_lines(output.path / DETECTIONS) if self._adds else ()
        sources = {(line["source"], line["topic"]) for line in earlier}
        self._done = {(resolved(source), topic) for source, topic in sources}

    def of_file(self, item: Input, recording: Recording | None = None) -> Origin:
        """An image, or one of a file's recordings."""
        topic = recording.topic if recording else None
        if (resolved(item.path), topic) in self._done:
            raise UsageError(
                f"{self._output.path} has results for {item.path} already: name another folder, or pass --overwrite"
            )
        is_timed = recording is not None and recording.is_timed
        return self._named(Origin(str(item.path), item.name, topic, recording is not None, is_timed))

    def of_stream(self, address: str, is_picture: bool) -> Origin:
        source = public_name(address)
        return self._named(Origin(source, Path(slug(source)), None, not is_picture, not is_picture))

    def _named(self, wanted: Origin) -> Origin:
        while True:
            origin = replace(wanted, name=self._names.claim(wanted.name, wanted.topic))
            if not (self._adds and any(map(self._output.owns, self._places(origin)))):
                self._output.check(self._places(origin))
                return origin

    def _places(self, origin: Origin) -> Iterator[str]:
        """The first frame's files, and any that are there for later frames."""
        for file in map(Path, origin.files(self._extras, 0).values()):
            yield file.as_posix()
            if origin.has_frames and file.suffix != ".mp4":
                there = (self._output.path / file.parent).glob(f"{6 * '[0-9]'}*{file.suffix}")
                yield from (file.with_name(path.name).as_posix() for path in there if path.stem.isdigit())
