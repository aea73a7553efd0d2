"""For a recipe with no clean frames: those of its own that training leaves out, to set the threshold on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oddroad.core.cache import identity
from oddroad.core.errors import UsageError
from oddroad.core.labels import CODES, OUTLIER, THINGS, codes
from oddroad.core.sample import Sample
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.datasets.benchmarks.mastr import ashore
from oddroad.training.data.crops import CropMaker, CropSet
from oddroad.training.validation import has_anomaly

MOST_FRAMES, PASTED_CROPS = 100, 48


class HoldOut:
    """The last `share` of each source, in one stretch, because neighbouring frames are near copies."""

    def __init__(self, specs: Sequence[CropSet], data: Path, share: float) -> None:
        self._specs, self._data = specs, data
        self._frames: dict[Path, Sample] = {}
        for source in (source for spec in specs for source in spec.sources if source.layout != "coco"):
            # Frames with labelled outliers may be few, and both sides need some.
            names_outliers = "outlier" in (label.strip().lower() for label in source.class_map.values())
            kinds: dict[bool, list[Sample]] = {}
            for sample in source.read(data):
                kinds.setdefault(names_outliers and OUTLIER in sample.labels(), []).append(sample)
            for samples in kinds.values():
                kept = max(int(len(samples) * (1 - share)), 1)
                self._frames |= {sample.files[0]: sample for sample in samples[kept:]}
        if not self._frames:
            raise UsageError(
                "too few frames to hold any out for the threshold: add some, or name `clean` frames"
            )

    def withhold(self, maker: CropMaker) -> None:
        maker.samples = [[one for one in each if one.files[0] not in self._frames] for each in maker.samples]
        for source, samples in zip(maker.spec.sources, maker.samples, strict=True):
            if not samples:
                raise UsageError(
                    f"all frames of {source.path} are held out: lower hold_out, or name `clean` frames"
                )
        withheld = identity(list(self._frames))
        maker.data_key, maker.key = identity(maker.data_key, withheld), identity(maker.key, withheld)

    def samples(self, *, road_only: bool) -> list[Sample]:
        """Labelled 0 normal, 1 anomaly and 255 ignore. If none has an anomaly, crops with pastes join them."""
        frames = list(self._frames.values())[:: -(-len(self._frames) // MOST_FRAMES)]
        samples = [_as_truth(sample, road_only) for sample in frames]
        if not any(has_anomaly(sample.labels()) for sample in samples):
            samples += [_as_truth(sample, road_only) for sample in self._pasted()]
        return samples

    def _pasted(self) -> list[Sample]:
        pasting, samples = [spec for spec in self._specs if spec.outliers or spec.polygon_sides], []
        for spec in pasting:
            maker = CropMaker(spec, self._data)
            held = [one for each in maker.samples for one in each if one.files[0] in self._frames]
            maker.samples = [held] * len(spec.sources)
            for number in range(min(spec.count, -(-PASTED_CROPS // len(pasting))) if held else 0):
                crop = maker(spec.count + number)
                image = np.ascontiguousarray(crop["image"].transpose(1, 2, 0))
                samples.append(Sample(f"crop {number}", image.copy, crop["labels"].copy))
        return samples


def _as_truth(sample: Sample, road_only: bool) -> Sample:
    return replace(sample, labels=partial(_truth, sample, road_only))


def _truth(sample: Sample, road_only: bool) -> NDArray[np.uint8]:
    table = np.full(256, INLIER, np.uint8)
    table[codes(("outlier", "obstacle"))] = ANOMALY
    # A road model is meant to flag traffic, which is thus neither a find nor a fault.
    table[codes(("ignore", "void object", *(THINGS if road_only else ())))] = VOID
    labels = sample.labels()
    truth, water = table[labels], labels == CODES["water"]
    if water.any():
        # So it is with the shore, which it would find at any threshold. To other models the shore is normal.
        truth[ashore(water, labels == CODES["sky"]) & (labels != OUTLIER)] = VOID if road_only else INLIER
    return truth
