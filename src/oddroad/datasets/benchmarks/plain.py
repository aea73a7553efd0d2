"""`images/N.*` with `labels_masks/N.png`, the layout in which validation sets are commonly passed around."""

from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, by_name, paired_samples
from oddroad.datasets.benchmarks.codings import evident_coding, survey_masks
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack


def read_plain(request: Request) -> Benchmark | None:
    folder = request.root / "labels_masks"
    if not folder.is_dir():
        return None
    split = request.chosen_split("all")
    masks = (path for path in folder.iterdir() if not path.stem.endswith("_labels_semantic_color"))
    labels = by_name(masks, ("_labels_semantic", ""))
    survey = survey_masks(labels.values())
    coding = request.coding or evident_coding(survey, folder)
    # Obstacle sets label the road alone, which leaves most of a frame ignored.
    road_only = coding is Coding.LOST_AND_FOUND or (
        coding is not Coding.NONZERO and survey.share_of_255 > 0.5
    )
    frames = paired_samples(by_name(request.root.glob("images/*")), labels, coding)
    track = ComponentTrack.OBSTACLE if road_only else ComponentTrack.ANOMALY
    return Benchmark(request.root, "images + labels_masks", split, coding, track, frames)
