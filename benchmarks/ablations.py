"""Variants of one model, quickly: the backbone runs once a picture, and each variant from its tokens.

Usage: python benchmarks/ablations.py DATA PASTED MODEL[:SETTING=JSON]...

PASTED is the folder that benchmarks/quiet.py makes. All models must share one backbone. Each is given the threshold
at which it raises four false on-path objects in wild/val.
"""

import json
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from oddroad.core.decision import Decision
from oddroad.core.masks import resized
from oddroad.core.objects import build_result
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.media.images import read_image
from oddroad.models.folder import find_model
from oddroad.nn.eager import has_fast_bfloat16
from oddroad.nn.methods.base import to_image
from oddroad.nn.weights import load_method
from oddroad.runtimes.base import fit_frame
from oddroad.training.store import frozen_runner

SETS = ("obstacle21", "road-anomaly", "fishyscapes-lost-found")
FALSE_OBJECTS = 4


def open_variant(name):
    model, _, change = name.partition(":")
    folder = find_model(model)
    changes = {key: json.loads(value) for key, _, value in [change.partition("=")] if key}
    return replace(folder, info=folder.info.model_copy(update={"settings": folder.info.settings | changes}))


class Variants:
    def __init__(self, names):
        self.folders = [open_variant(name) for name in names]
        self.methods = [load_method(one).to(memory_format=torch.channels_last) for one in self.folders]
        self.backbone, self.remembered = frozen_runner(load_method(self.folders[0]).frozen_backbone()), {}
        for method in self.methods:
            method.frozen_backbone().forward = self.tokens

    def tokens(self, image):
        key = zlib.crc32(image.contiguous().numpy())
        if key not in self.remembered:
            self.remembered[key] = self.backbone(image.float())
        return self.remembered[key]

    @torch.no_grad()
    def maps(self, frame):
        self.remembered.clear()
        for folder, method in zip(self.folders, self.methods, strict=True):
            image = to_image(torch.from_numpy(fit_frame(frame, folder.info.pixels))[None])
            with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(image.device)):
                maps = method(image)
            yield maps.score[0, 0].float().numpy(), maps.layout[0].byte().numpy()

    def on_path(self, frame):
        for score, layout in self.maps(frame):
            result = build_result(score, layout, frame.shape[:2], Decision(outline=0))
            yield [found for found in result.objects if found.on_path]


def main(data, pasted, *names):
    variants, rows = Variants(names), [[name] for name in names]
    for name in SETS:
        samples = open_benchmark(Path(data) / "dev" / name).samples
        scores = zip(*([score for score, _ in variants.maps(one.image())] for one in samples), strict=True)
        labels = [sample.labels() for sample in samples]
        for row, own in zip(rows, scores, strict=True):
            pairs = ((resized(score, truth.shape), truth) for score, truth in zip(own, labels, strict=True))
            metrics = pixel_metrics(pairs, resamples=0)
            row.append(f"{100 * metrics.ap:.1f} / {100 * metrics.fpr95:.2f}")

    false, best = [[0.0] * (FALSE_OBJECTS + 1) for _ in names], [[] for _ in names]
    for path in sorted((Path(data) / "wild/val").glob("*/*")):
        for peaks, objects in zip(false, variants.on_path(read_image(path)), strict=True):
            peaks += [found.score for found in objects]
    for path in sorted(Path(pasted).glob("*.png")):
        pixels = np.array(Image.open(path))
        masks = [pixels[..., 3] == number for number in np.unique(pixels[..., 3])[1:]]
        for peaks, objects in zip(best, variants.on_path(pixels[..., :3].copy()), strict=True):
            peaks += [max((o.score for o in objects if mask[o.mask].any()), default=0) for mask in masks]
    for row, wrong, right in zip(rows, false, best, strict=True):
        threshold = sorted(wrong, reverse=True)[FALSE_OBJECTS]
        print(f"| {' | '.join(row)} | {100 * np.mean(np.array(right) > threshold):.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
