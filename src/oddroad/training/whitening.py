"""Fits the whitening under which `adapt` compares things, from the root of a checkout. It resumes from RUN.

python -m oddroad.training.whitening DATA RUN MODEL

Close-ups of unrelated things on roads have a cosine of up to 0.7, for their ground, light and blur. The whitening
shrinks what varies most among all things, and what varies between two views of one. It serves MODEL's backbone.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from oddroad import Scorer, load
from oddroad.calibration.teaching import whitening_path
from oddroad.core.close_up import CloseUp
from oddroad.core.files import atomic_path
from oddroad.core.kind_head import Floats
from oddroad.core.labels import CODES, OUTLIER
from oddroad.core.masks import Mask
from oddroad.core.scorer import Rgb
from oddroad.datasets.training_sets.coco import Coco
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.media.images.stills import read_image
from oddroad.models.folder import find_model
from oddroad.models.tensors import Arrays, packed_weights, read_tensors, serialised
from oddroad.training.data.cutouts import Cutouts, read_cutout
from oddroad.training.kinds.things import PLACES
from oddroad.training.synthesis.canvas import Canvas
from oddroad.training.synthesis.pasting import cut_out, paste
from oddroad.training.synthesis.shapes import Cutout

LABELS = Path("recipes/labels")
GROUNDS, OF_A_CATEGORY = 200, 6
SIDES, PATCH = (14, 120), 240


def pasted(cutout: Cutout, ground: Rgb, rng: Generator) -> tuple[Rgb, Mask]:
    """On a patch of the lower part of a frame, with a mask that bleeds as a model's does."""
    left = rng.integers(ground.shape[1] // 5, 4 * ground.shape[1] // 5 - PATCH)
    patch = ground[:, left : left + PATCH][: len(ground) * 7 // 8][-PATCH:]
    labels = np.full(patch.shape[:2], CODES["road"], np.uint8)
    canvas = Canvas(patch.astype(np.float32), labels, labels.copy(), np.zeros(labels.shape, np.int16))
    foot = np.zeros(labels.shape, bool)
    foot[PATCH * 3 // 4, PATCH // 2] = True
    paste(canvas, cutout, OUTLIER, rng, large=False, sides=SIDES, where=foot, relight=0.5, drab=False)
    mask = cv2.dilate((canvas.labels == OUTLIER).view(np.uint8), np.ones((2 * rng.integers(1, 4) + 1,) * 2))
    return canvas.image.clip(0, 255).astype(np.uint8), mask.view(bool)


def embedded(scorer: Scorer, image: Rgb, mask: Mask) -> Floats:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return CloseUp(scorer.tokens, image, (x, y, x + width, y + height)).embed(mask)


def _cutouts(data: Path) -> Iterator[Cutout]:
    listed = Cutouts(data / "ecssd", LABELS / "ecssd.json").paths
    yield from (read_cutout(path) for kind in listed if kind != "held out" for path in listed[kind])
    for group in Coco(data / "coco").cutouts("things"):
        yield from map(cut_out, group[:OF_A_CATEGORY])


def _pairs(scorer: Scorer, data: Path, grounds: Sequence[Rgb], rng: Generator) -> Iterator[list[Floats]]:
    for cutout in _cutouts(data):
        views = [pasted(cutout, grounds[row], rng) for row in rng.integers(len(grounds), size=2)]
        if all(mask.any() for _, mask in views):
            yield [embedded(scorer, *view) for view in views]


def _real(scorer: Scorer, data: Path) -> Iterator[Floats]:
    for name, things in PLACES.validate_json((LABELS / "kinds.json").read_bytes()).items():
        image = read_image(data / name)
        for (x0, y0, x1, y1), kind in things:
            if kind not in ("artefact", "surface"):
                mask = np.zeros(image.shape[:2], bool)
                mask[y0:y1, x0:x1] = True
                yield embedded(scorer, image, mask)


def gather(data: Path, model: str) -> Arrays:
    scorer, rng = load(model).scorer, np.random.default_rng(0)
    frames = pictures(data / "wild/train", "*/*")
    grounds = [read_image(frames[row]) for row in rng.permutation(len(frames))[:GROUNDS]]
    grounds = [ground for ground in grounds if min(ground.shape[0], ground.shape[1] // 2) > 1.2 * PATCH]
    pairs, real = list(_pairs(scorer, data, grounds, rng)), list(_real(scorer, data))
    return {"pairs": np.array(pairs), "real": np.array(real)}


def fit(pairs: Floats, real: Floats) -> Arrays:
    """From N×2×C views of pasted things, and M×C real ones."""
    things, changes = np.concatenate([*pairs.swapaxes(0, 1), real]), pairs[:, 0] - pairs[:, 1]
    among, within = (
        len(spread) * spread / np.trace(spread) for spread in (np.cov(things.T), changes.T @ changes)
    )
    variances, axes = np.linalg.eigh(2 * among + within + np.eye(len(among)))
    return {"centre": things.mean(0), "axes": axes / np.sqrt(variances)}


def main(data: str, run: str, model: str) -> None:
    saved = Path(run) / "close-ups.safetensors"
    if not saved.is_file():
        with atomic_path(saved) as scratch:
            scratch.write_bytes(serialised(gather(Path(data), model)))
    with atomic_path(whitening_path(find_model(model))) as scratch:
        scratch.write_bytes(packed_weights(fit(**read_tensors(saved, "delete it"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
