"""What a benchmark reader is asked, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest, short_digest
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.codings import Table, read_anomalies
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.media.folders import natural_key
from oddroad.media.images.stills import read_image

KNOWN_LAYOUTS = (
    "put frames in images/ and masks of the same names in labels_masks/, "
    "or name the root of SegmentMeIfYouCan, LostAndFound, Fishyscapes, RoadAnomaly, MaSTr1325 or MODS"
)


@dataclass(frozen=True)
class Request:
    root: Path
    split: str | None = None
    coding: Coding | None = None
    images: Path | None = None
    """The source set of a benchmark that ships labels alone."""

    def chosen_split(self, *splits: str) -> str:
        """The split asked for, or else the first."""
        if self.split is not None and self.split not in splits:
            raise UsageError(f"{self.root} has no split {self.split!r}; --split takes {', '.join(splits)}")
        return self.split or splits[0]


@dataclass(frozen=True, kw_only=True)
class BenchmarkSample(Sample):
    """Its labels are 0 normal, 1 anomaly and 255 ignore."""

    image_files: tuple[Path, ...]
    """What the image is made from; empty if it is missing."""
    label_file: Path | None
    component_labels: Callable[[], NDArray[np.uint8]] | None = None
    """Where components and objects are counted on other labels than pixels are."""
    submission_folder: str | None = None
    alias: str | None = None
    """Another name that its score file may have."""

    @cached_property
    def image_digest(self) -> str:
        return short_digest(*map(content_digest, self.image_files))

    @cached_property
    def digest(self) -> str:
        return short_digest(self.name, self.image_digest, self.label_file and content_digest(self.label_file))


@dataclass(frozen=True)
class Benchmark:
    root: Path
    layout: str
    split: str
    coding: str
    track: ComponentTrack
    frames: list[BenchmarkSample]
    """The split's frames, labelled or not."""
    others: list[BenchmarkSample] = field(default_factory=list)
    """Frames outside the split that a submission must still hold."""
    title: str | None = None

    @property
    def name(self) -> str:
        return self.title or set_name(self.root)

    @property
    def samples(self) -> list[BenchmarkSample]:
        return [frame for frame in self.frames if frame.label_file]

    @property
    def unlabelled(self) -> int:
        return len(self.frames) - len(self.samples)


def set_name(root: Path) -> str:
    root = root.resolve()
    only_a_split = root.name in ("train", "val", "validation", "test")
    return f"{root.parent.name}/{root.name}" if only_a_split else root.name


def file_sample(
    name: str,
    image: Path | None,
    labels: Path | None,
    coding: Coding | Table,
    submission_folder: str | None = None,
) -> BenchmarkSample:
    return BenchmarkSample(
        name,
        partial(read_image, image) if image else partial(_missing, "image"),
        partial(read_anomalies, labels, coding) if labels else partial(_missing, "label file"),
        image_files=(image,) if image else (),
        label_file=labels,
        submission_folder=submission_folder,
    )


def paired_samples(
    images: dict[str, Path],
    labels: dict[str, Path],
    coding: Coding | Table,
    submission_folder: str | None = None,
) -> list[BenchmarkSample]:
    """A sample for every name on either side, so that what lacks its partner can be reported."""
    names = sorted(
        images.keys() | labels.keys(), key=lambda name: [natural_key(Path(part)) for part in name.split("/")]
    )
    return [
        file_sample(name, images.get(name), labels.get(name), coding, submission_folder) for name in names
    ]


def content_digest(path: Path) -> str:
    """A file that cannot be read has a digest too, so that the fault is reported where the file is needed."""
    try:
        return file_digest(path)
    except OSError:
        return f"unreadable {path}"


def _missing(what: str) -> NDArray[np.uint8]:
    raise OddroadError(f"it has no {what}")
