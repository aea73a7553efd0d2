"""Variants of one model, quickly: the backbone runs once a picture, and each variant from its tokens.

Usage: python benchmarks/ablations.py DATA [--pasted FOLDER] [--sets NAME,...] [--record] MODEL[:SETTING=JSON]...

All models must share one backbone. With the folder that benchmarks/quiet.py makes, each is given the threshold at which
it raises four false on-path objects in wild/val, and its pasted finds are counted. --record puts AP and FPR95 into the
models, for `oddroad models`.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from oddroad.core.decision import Decision
from oddroad.core.masks import resized
from oddroad.core.objects import build_result
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.media.images.stills import read_image
from oddroad.models.folder import find_model
from oddroad.nn.floats import quickest_floats
from oddroad.nn.methods.base import to_image
from oddroad.nn.weights import load_method
from oddroad.runtimes.fitting import fit_frame
from oddroad.training.data.crop_cache import frozen_runner

SETS = ("obstacle21", "road-anomaly", "fishyscapes-lost-found")
FALSE_OBJECTS = 4


def open_variant(name):
    """A setting that is changed must be one of inference."""
    model, _, change = name.partition(":")
    folder = find_model(model)
    method = load_method(folder).to(memory_format=torch.channels_last)
    changes = {key: json.loads(value) for key, _, value in [change.partition("=")] if key}
    method.settings = method.settings.model_copy(update=changes)
    return folder, method


class Variants:
    def __init__(self, names):
        self.folders, self.methods = zip(*map(open_variant, names), strict=True)
        bands = (getattr(method.settings, "bands", 1) for method in self.methods)
        self.backbone = frozen_runner(load_method(self.folders[0]).frozen_backbone(), *bands)
        self.remembered = {}
        for method in self.methods:
            method.frozen_backbone().forward = self.tokens

    def tokens(self, image, bands=1):
        key = zlib.crc32(image.contiguous().numpy()), bands
        if key not in self.remembered:
            self.remembered[key] = self.backbone(image.float(), bands)
        return self.remembered[key]

    @torch.no_grad()
    def maps(self, frame):
        self.remembered.clear()
        for folder, method in zip(self.folders, self.methods, strict=True):
            image = to_image(
                torch.from_numpy(fit_frame(frame, folder.info.pixels, folder.info.resizing))[None]
            )
            with quickest_floats(image.device):
                maps = method(image)
            yield maps.score[0, 0].float().numpy(), maps.layout[0].byte().numpy()

    def on_path(self, frame):
        for score, layout in self.maps(frame):
            result = build_result(score, layout, frame.shape[:2], Decision(outline=0))
            yield [found for found in result.objects if found.on_path]


def pasted_found(variants, data, pasted):
    false, best = [[0.0] * (FALSE_OBJECTS + 1) for _ in variants.folders], [[] for _ in variants.folders]
    for path in sorted((data / "wild/val").glob("*/*")):
        for peaks, objects in zip(false, variants.on_path(read_image(path)), strict=True):
            peaks += [found.score for found in objects]
    for path in sorted(pasted.glob("*.png")):
        pixels = np.array(Image.open(path))
        masks = [pixels[..., 3] == number for number in np.unique(pixels[..., 3])[1:]]
        for peaks, objects in zip(best, variants.on_path(pixels[..., :3].copy()), strict=True):
            peaks += [max((o.score for o in objects if mask[o.mask].any()), default=0) for mask in masks]
    thresholds = [sorted(wrong, reverse=True)[FALSE_OBJECTS] for wrong in false]
    return [np.mean(np.array(right) > threshold) for right, threshold in zip(best, thresholds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--pasted", type=Path)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--record", action="store_true")
    given = parser.parse_args()
    variants, figures = Variants(given.models), [{} for _ in given.models]
    for name in given.sets.split(","):
        samples = open_benchmark(given.data / "dev" / name).samples
        scores = zip(*([score for score, _ in variants.maps(one.image())] for one in samples), strict=True)
        labels = [sample.labels() for sample in samples]
        for measured, own in zip(figures, scores, strict=True):
            pairs = ((resized(score, truth.shape), truth) for score, truth in zip(own, labels, strict=True))
            metrics = pixel_metrics(pairs, resamples=0)
            measured[name] = metrics.ap, metrics.fpr95
    found = pasted_found(variants, given.data, given.pasted) if given.pasted else []
    for place, (name, measured) in enumerate(zip(given.models, figures, strict=True)):
        cells = [f"{100 * ap:.1f} / {100 * fpr95:.2f}" for ap, fpr95 in measured.values()]
        print(
            "|",
            " | ".join([f"`{name}`", *cells, *[f"{100 * share:.0f}" for share in found[place : place + 1]]]),
            "|",
        )
        if given.record and ":" not in name:
            folder = find_model(name)
            folder.info.model_copy(update={"figures": folder.info.figures | measured}).write(folder.path)


if __name__ == "__main__":
    main()
