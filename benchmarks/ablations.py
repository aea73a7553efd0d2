"""Many models on the three dev sets, quickly: the backbone runs once a frame, and each model from its tokens.

Usage: python benchmarks/ablations.py DEV SETS MODEL...
SETS is `all`, or one set's name.
MODEL+filter adds the inpainting filter. All models must share one backbone.
"""

import sys
import zlib
from collections import defaultdict
from pathlib import Path

import torch

from oddroad.core.objects import resized
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.components import component_metrics
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.models.folder import find_model
from oddroad.nn.eager import has_fast_bfloat16, to_image
from oddroad.nn.inpaint_filter import InpaintFilter
from oddroad.nn.weights import load_method
from oddroad.runtimes.base import fit_frame
from oddroad.training.store import frozen_runner

SETS = ("obstacle21", "road-anomaly", "fishyscapes-lost-found")


def pairs(scores, labels):
    return ((resized(score, truth.shape), truth) for score, truth in zip(scores, labels, strict=True))


@torch.no_grad()
def main(dev, sets, *names):
    folders = {name.removesuffix("+filter"): find_model(name.removesuffix("+filter")) for name in names}
    filters = {
        name: InpaintFilter(folder.info.decision, None, "cpu")
        for name, folder in folders.items()
        if f"{name}+filter" in names
    }
    methods = {
        name: load_method(folder).to(memory_format=torch.channels_last) for name, folder in folders.items()
    }
    backbone = frozen_runner(load_method(next(iter(folders.values()))).frozen_backbone())
    remembered = {}

    def tokens(image):
        key = zlib.crc32(image.contiguous().numpy())
        if key not in remembered:
            remembered[key] = backbone(image)
        return remembered[key]

    for method in methods.values():
        method.frozen_backbone().forward = tokens
    cells = defaultdict(list)
    for data in SETS if sets == "all" else [sets]:
        scores, labels = defaultdict(list), []
        for sample in open_benchmark(Path(dev) / data).samples:
            frame = sample.image()
            remembered.clear()
            labels.append(sample.labels())
            for name, method in methods.items():
                image = to_image(torch.from_numpy(fit_frame(frame, folders[name].info.pixels))[None])
                with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(image.device)):
                    scores[name].append(method(image).score[0, 0].float().numpy())
                if name in filters:
                    scores[f"{name}+filter"].append(filters[name](frame, scores[name][-1]))
        for name in names:
            metrics = pixel_metrics(pairs(scores[name], labels), resamples=0)
            cell = f"{100 * metrics.ap:.1f} / {100 * metrics.fpr95:.2f}"
            if data == SETS[0]:
                cell += f" / {100 * component_metrics(pairs(scores[name], labels), metrics.threshold).mean_f1:.0f}"
            cells[name].append(cell)
            print(data, name, cell, file=sys.stderr)
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
