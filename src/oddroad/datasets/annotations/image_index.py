"""Finding the picture that an annotation names. Tools save any part of its path, from any machine."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import Any
from unicodedata import normalize

from oddroad.core.errors import OddroadError
from oddroad.core.scorer import Rgb
from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation
from oddroad.media.folders import files_below
from oddroad.media.images.stills import IMAGE_SUFFIXES, read_image


def _parts(name: str | Path) -> list[str]:
    """From the stem up. The suffix is left out, since CVAT gives a video's frames none."""
    path = PureWindowsPath(normalize("NFC", str(name)))
    return [path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name, *path.parent.parts[::-1]]


def _alike(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts agree, from the start."""
    return sum(takewhile(bool, map(eq, first, second)))


class ImageIndex:
    def __init__(self, source: Path, scratch: Path) -> None:
        self.source, self.scratch = source, scratch
        """A folder of pictures or a video; and a place for that one's frames."""

    @cached_property
    def files(self) -> list[Path]:
        below = files_below(self.source) if self.source.is_dir() else ()
        return [path for path in below if path.suffix.lower() in IMAGE_SUFFIXES]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.files:
            found[_parts(path)[0]].append(path)
        return found

    def find(self, name: str, labels: Path, split: str = "") -> list[Path]:
        """Those that agree best with the name, and then with the split and the folder of the file `labels`."""
        wanted = _parts(name)

        def agreement(path: Path) -> tuple[int, ...]:
            return (
                _alike(_parts(path), wanted),
                split in path.parts,
                _alike(path.parts, labels.parts),
                len(set(path.parts) & set(labels.parts)),
                name.endswith(path.suffix),
                path.parent == labels.parent / "frames",  # a scan has copies in accepted/frames/
            )

        candidates = {path: agreement(path) for path in self._by_stem.get(wanted[0], ())}
        return [path for path in candidates if candidates[path] == max(candidates.values())]

    def annotated(
        self,
        name: str,
        labels: Path,
        annotations: Sequence[Annotation],
        size: tuple[Any, Any] | None = None,
        split: str = "",
    ) -> AnnotatedPicture:
        found = self.find(name, labels, split)
        if len(found) == 1:
            return self.of_file(found[0], annotations, size)
        cause = f"it may be {found[0]} or {found[1]}" if found else "it has no image"
        return AnnotatedPicture(name, partial(_refuse, cause), annotations, size)

    def of_file(
        self, path: Path, annotations: Sequence[Annotation], size: tuple[Any, Any] | None = None
    ) -> AnnotatedPicture:
        name = path.relative_to(self.source).as_posix() if path.is_relative_to(self.source) else path.name
        return AnnotatedPicture(name, partial(read_image, path), annotations, size, path)


def _refuse(cause: str) -> Rgb:
    raise OddroadError(cause)
