"""The two tracks of SegmentMeIfYouCan: RoadAnomaly21 and RoadObstacle21."""

import re

from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, paired_samples
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.datasets.benchmarks.frame_names import by_name, pictures_below

_SIGNS = {
    ComponentTrack.ANOMALY: ("AnomalyTrack", re.compile(r"validation\d{4}")),
    ComponentTrack.OBSTACLE: ("ObstacleTrack", re.compile(r"validation_\d+")),
}
_OBSTACLE_TEST_SCENES = frozenset(
    {
        "curvy-street",
        "one-way-street",
        "gravel",
        "greyasphalt",
        "motorway",
        "paving",
        "darkasphalt",
        "darkasphalt2",
    }
)
_LEFT_OUT_OF_VALIDATION = tuple(f"validation_{number}" for number in (19, *range(21, 30)))


def read_smiyc(request: Request) -> Benchmark | None:
    root = request.root
    labels = by_name(root.glob("labels_masks/*"), ["_labels_semantic"])
    # The tracks have no subfolders, and their reader would pass over any.
    if any(path.parent != root / "labels_masks" for path in pictures_below(root / "labels_masks").values()):
        return None
    for track, (title, validation_id) in _SIGNS.items():
        official_name = root.resolve().name == f"dataset_{title}" and (
            labels or not any(root.glob("labels_masks/*"))
        )
        if not official_name and not any(map(validation_id.fullmatch, labels)):
            continue
        split = request.chosen_split("validation", "test", "all")
        coding = request.coding or Coding.STANDARD
        frames = paired_samples(by_name(root.glob("images/*")), labels, coding, submission_folder(track))
        inside = [frame for frame in frames if _in_split(frame.name, split, track)]
        others = [frame for frame in frames if not _in_split(frame.name, split, track)]
        return Benchmark(root, f"SegmentMeIfYouCan {title}", split, coding, track, inside, others)
    return None


def submission_folder(track: ComponentTrack) -> str:
    return "AnomalyTrack-all" if track is ComponentTrack.ANOMALY else "ObstacleTrack-all"


def _in_split(name: str, split: str, track: ComponentTrack) -> bool:
    if split == "validation":
        return name.startswith("validation") and not name.startswith(_LEFT_OUT_OF_VALIDATION)
    if split == "test" and track is ComponentTrack.OBSTACLE:
        return name.partition("_")[0] in _OBSTACLE_TEST_SCENES
    return split == "all" or not name.startswith("validation")
