"""LostAndFound (Pinggera et al., 2016), with SegmentMeIfYouCan's choice of frames and labels."""

from oddroad.datasets.benchmarks.benchmark import Benchmark, Request, paired_samples
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.datasets.benchmarks.frame_names import by_name

_FRAME_COUNTS = {"train": 1036, "test": 1203}
# Places in the complete split, sorted by id.
_EMPTY_LABELS = {
    "train": (44, 67, 88, 109, 131, 614),
    "test": (17, 37, 55, 72, 91, 110, 129, 153, 174, 197, 218, 353, 490, 618, 686, 792, 793),
}
_CHILDREN_AND_BICYCLES = (
    "15_Rechbergstr_Deckenpfronn",
    "01_Hanns_Klemm_Str_45_000006",
    "01_Hanns_Klemm_Str_45_000007",
    "10_Schlossberg_9_000004",
)


def read_lost_and_found(request: Request) -> Benchmark | None:
    root = request.root
    if not (root / "gtCoarse").is_dir() or (root / "gtFine").is_dir():  # gtFine is Cityscapes'
        return None
    split = request.chosen_split("test", "test-no-known", "train")
    folder = split.removesuffix("-no-known")
    images = by_name(root.glob(f"leftImg8bit/{folder}/*/*"), ["_leftImg8bit"])
    labels = by_name(root.glob(f"gtCoarse/{folder}/*/*"), ["_gtCoarse_labelIds"])
    coding = request.coding or Coding.LOST_AND_FOUND
    frames = paired_samples(images, labels, coding, f"LostAndFound-{folder}")

    names = sorted(frame.name for frame in frames)
    left_out = (
        {names[place] for place in _EMPTY_LABELS[folder]} if len(names) == _FRAME_COUNTS[folder] else set()
    )
    if split != folder:
        left_out |= {name for name in names if name.startswith(_CHILDREN_AND_BICYCLES)}
    inside = [frame for frame in frames if frame.name not in left_out]
    others = [frame for frame in frames if frame.name in left_out]
    return Benchmark(root, "LostAndFound", split, coding, ComponentTrack.OBSTACLE, inside, others)
