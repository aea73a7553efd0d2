"""The DaCUP paper's test of its parts: train on asphalt, then find objects pasted on block and dirt roads.

Usage: python benchmarks/surfaces.py DATA [RUNS]

It trains recipes/surfaces/ with three seeds into RUNS (runs/surfaces), and goes on after a kill.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from oddroad.core.labels import CODES, OUTLIER
from oddroad.core.masks import resized
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.models.folder import find_model
from oddroad.nn.floats import quickest_floats
from oddroad.nn.weights import load_method
from oddroad.training.data.batches import TrainingSet
from oddroad.training.data.crops import CropSet
from oddroad.training.loop import use_channels_last
from oddroad.training.recipe import read_recipe, read_table
from oddroad.training.run import train
from oddroad.training.schedule import Schedule

RECIPES = Path(__file__).parents[1] / "recipes"
VARIANTS = ("jsrnet", "embedding", "distances", "inpainting")
SEEDS = 3
CPU = torch.device("cpu")


@torch.no_grad()
def scored(method, crops):
    for batch in crops.in_order():
        labels = batch["labels"][0].numpy()
        if (labels == OUTLIER).any():
            with quickest_floats(CPU):
                score = method.stages(batch["image"], batch["tokens"])["score"][0, 0].float().numpy()
            truth = np.select([labels == OUTLIER, labels == CODES["road"]], [1, 0], 255).astype(np.uint8)
            yield resized(score, truth.shape), truth


def measure(folder, data):
    method = load_method(find_model(folder))
    use_channels_last(method)
    rough = CropSet(**read_table(RECIPES / "crops/rough.toml"))
    crops = TrainingSet([rough], data, method, CPU, Schedule(steps=0, batch=1))
    metrics = pixel_metrics(scored(method, crops), resamples=0)
    return 100 * metrics.ap, 100 * metrics.fpr95


def main(data, runs="runs/surfaces"):
    data, runs = Path(data), Path(runs).absolute()
    train(read_recipe(RECIPES / "surfaces/segmenter.toml", {"data": data}), runs / "segmenter")
    figures = {variant: [] for variant in VARIANTS}
    for seed in range(SEEDS):
        changes = {"data": data, "seed": seed, "parts": {"segmenter": str(runs / "segmenter")}}
        for variant in VARIANTS:
            train(read_recipe(RECIPES / f"surfaces/{variant}.toml", changes), runs / f"{variant}-{seed}")
            figures[variant].append(measure(runs / f"{variant}-{seed}", data))
            print(variant, seed, np.round(figures[variant][-1], 2), flush=True)
    for variant, pairs in figures.items():
        spreads = zip(np.mean(pairs, 0), np.std(pairs, 0, ddof=1), strict=True)
        print(f"| {variant} |", " | ".join(f"{mean:.1f} ± {spread:.1f}" for mean, spread in spreads), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
