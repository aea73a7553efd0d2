"""EPFL RoadAnomaly (Lis et al., 2019)."""

import json
from pathlib import Path

from oddroad.core.errors import OddroadError
from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, file_sample
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack


def read_road_anomaly(request: Request) -> Benchmark | None:
    listing = request.root / "frame_list.json"
    if not listing.is_file():
        return None
    try:
        names = json.loads(listing.read_bytes())
    except ValueError as error:
        raise OddroadError(f"{listing} is not JSON: {error}") from error
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise OddroadError(f"{listing} should be a list of file names")
    coding = request.coding or Coding.EPFL
    frames = []
    for name in sorted(set(names)):
        image = request.root / "frames" / Path(name).name
        labels = image.with_name(f"{image.stem}.labels") / "labels_semantic.png"
        frames.append(file_sample(image.stem, _if_present(image), _if_present(labels), coding))
    return Benchmark(
        request.root, "EPFL RoadAnomaly", request.chosen_split("all"), coding, ComponentTrack.ANOMALY, frames
    )


def _if_present(path: Path) -> Path | None:
    return path if path.is_file() else None
