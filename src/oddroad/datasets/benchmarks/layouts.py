"""Recognises a benchmark by its files.

Each is given with its splits, the default first, and its track.

- Plain: `images/NAME.*`, and `NAME.png` in `labels_masks/`, `masks/` or `labels/`, with any subfolders. A
  mask's name may add `_mask`, `_label`, `_labels`, `_gt` or `_labels_semantic`. It is `obstacle` if over half
  of the pixels are ignored or the masks hold LostAndFound ids, and otherwise `anomaly`.
- SegmentMeIfYouCan's ObstacleTrack and AnomalyTrack: `images/` and `labels_masks/ID_labels_semantic.png`;
  `validation`, `test`, `all`.
- LostAndFound: `leftImg8bit/` and `gtCoarse/`; `test`, `test-no-known`, `train`; `obstacle`. As in
  SegmentMeIfYouCan, flat non-hazards are anomalies, a complete split loses its empty frames, and
  `test-no-known` drops the sequences with children and bicycles.
- Fishyscapes Lost & Found and Static: `NNNN_ID_labels.png`, or `labels/val/`; `anomaly`. They ship no frames.
  Those are sought under `--images`, in the set's folder, and in `dataset_LostAndFound` or `cityscapes` beside
  it.
- EPFL RoadAnomaly: `frame_list.json` and `frames/`; `anomaly`.
- MaSTr1325: the publisher's two folders, or `images/N.*` and `masks/Nm.png`; `maritime`. It is measured as
  obstacle against water. Components and objects count only the obstacles that water surrounds, but a prediction
  that spills from the shore is still false.
- MODS: `mods.json`, `dextr_coverage.json`, `calibration/` and `sequences/`.
"""

from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.datasets.benchmarks.benchmark import KNOWN_LAYOUTS, Benchmark, Request
from oddroad.datasets.benchmarks.conventions import Coding
from oddroad.datasets.benchmarks.fishyscapes import read_fishyscapes_lost_and_found, read_fishyscapes_static
from oddroad.datasets.benchmarks.lost_and_found import read_lost_and_found
from oddroad.datasets.benchmarks.mastr import read_mastr
from oddroad.datasets.benchmarks.plain import read_plain
from oddroad.datasets.benchmarks.road_anomaly import read_road_anomaly
from oddroad.datasets.benchmarks.smiyc import read_smiyc

# Each returns None for a folder of another layout. The most particular come first.
_READERS = (
    read_smiyc,
    read_fishyscapes_lost_and_found,
    read_fishyscapes_static,
    read_lost_and_found,
    read_road_anomaly,
    read_mastr,
    read_plain,
)


def open_benchmark(
    root: str | Path, *, split: str | None = None, coding: Coding | None = None, images: Path | None = None
) -> Benchmark:
    """Its `samples` each have `image()` and `labels()`: 0 is normal, 1 an anomaly, and 255 ignored."""
    if benchmark := recognise_layout(Request(Path(root), split, coding, images)):
        return benchmark
    raise UsageError(f"{root} has no labels in a known layout; {KNOWN_LAYOUTS}")


def recognise_layout(request: Request) -> Benchmark | None:
    if not request.root.is_dir():
        raise UsageError(f"{request.root} is not a folder")
    return next(filter(None, (read(request) for read in _READERS)), None)
