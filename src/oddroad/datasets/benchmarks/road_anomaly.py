"""EPFL RoadAnomaly (Lis et al., 2019)."""

from pathlib import Path

from oddroad.core.schema import read_json
from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, file_sample
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack


def read_road_anomaly(request: Request) -> Benchmark | None:
    listing = request.root / "frame_list.json"
    if not listing.is_file():
        return None
    coding = request.coding or Coding.EPFL
    frames = []
    for name in sorted(set(read_json(listing, list[str]))):
        image = request.root / "frames" / Path(name).name
        labels = image.with_name(f"{image.stem}.labels") / "labels_semantic.png"
        frames.append(file_sample(image.stem, _if_present(image), _if_present(labels), coding))
    return Benchmark(
        request.root, "EPFL RoadAnomaly", request.chosen_split("all"), coding, ComponentTrack.ANOMALY, frames
    )


def _if_present(path: Path) -> Path | None:
    return path if path.is_file() else None
