"""Recognises a benchmark by its files."""

from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.datasets.benchmarks.benchmark import Benchmark, Request
from oddroad.datasets.benchmarks.conventions import Coding
from oddroad.datasets.benchmarks.fishyscapes import read_fishyscapes_lost_and_found, read_fishyscapes_static
from oddroad.datasets.benchmarks.lost_and_found import read_lost_and_found
from oddroad.datasets.benchmarks.mastr import read_mastr
from oddroad.datasets.benchmarks.plain import read_plain
from oddroad.datasets.benchmarks.road_anomaly import read_road_anomaly
from oddroad.datasets.benchmarks.smiyc import read_smiyc

# Each returns None for a folder that is not its own. The most particular come first.
_READERS = (
    read_smiyc,
    read_fishyscapes_lost_and_found,
    read_fishyscapes_static,
    read_lost_and_found,
    read_road_anomaly,
    read_plain,
    read_mastr,
)


def open_benchmark(
    root: str | Path, *, split: str | None = None, coding: Coding | None = None, images: Path | None = None
) -> Benchmark:
    request = Request(Path(root), split, coding, images)
    if not request.root.is_dir():
        raise UsageError(f"{root} is not a folder")
    for read in _READERS:
        if benchmark := read(request):
            return benchmark
    raise UsageError(
        f"{root} is in no known layout; put frames in images/ and masks of the same names in labels_masks/, "
        "or name the root of SegmentMeIfYouCan, LostAndFound, Fishyscapes, RoadAnomaly, MaSTr1325 or MODS"
    )
