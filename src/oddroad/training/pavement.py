"""Teaches the pavement head, from the root of a checkout. It resumes from the tokens in RUN.

python -m oddroad.training.pavement DATA RUN MODEL...

The first and the last model's tokens teach it, so name them from small to large. Each model's folder gets it, so
they must share a backbone.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.files import atomic_path
from oddroad.core.labels import CODES, DRIVABLE, IGNORE, LABELS, ROAD
from oddroad.core.masks import resized
from oddroad.core.pavement_head import CELLS, CLASSES, PavementHead, standardised
from oddroad.datasets.training_sets.semantic import pictures, read_semantic
from oddroad.media.images.stills import read_image
from oddroad.models.folder import PAVEMENT_HEAD, ModelFolder, find_model
from oddroad.models.tensors import Arrays, read_tensors, serialised
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.graph_parts import GraphParts

Bytes = NDArray[np.uint8]

SOURCES = {
    "cityscapes": ("cityscapes", 4400, 750),
    "camvid": ("camvid", 350, 40),
    "kitti": ("kitti", 350, 40),
    "idd": ("idd-lite", 350, 40),
    "rtk": ("rtk", 200, 30),
    "mastr": ("mastr", 150, 20),
    "unlabelled": ("wild/train", 600, 80),
}
"""By layout: the folder, and the views of it for the small and for the large model."""
HELD_OUT = ("bremen", "stuttgart", "zurich")
"""Cities on which settings are chosen."""
FROM_PAVEMENT = 0.2
"""The share of views that stand on a pavement. Without them, whatever is straight ahead is taken for road."""
WIDTH, BLOCKS, DROPOUT, STEPS, BATCH, RATE = 64, 2, 0.1, 6000, 16, 4e-3
_VAGUE = ("roadside ground", "roadside object")
_UNKNOWN = ("ignore", "normal", "scenery")


def _allowed(label: str) -> tuple[bool, bool, bool]:
    if label in _UNKNOWN:
        return True, True, True
    return label in DRIVABLE, label in ("sidewalk", *_VAGUE), label not in ("sidewalk", *DRIVABLE)


def _view(image: Bytes, labels: Bytes, rng: np.random.Generator) -> tuple[Bytes, Bytes]:
    """A window twice as wide as high, in other light and perhaps mirrored."""
    pavement = np.argwhere(labels == CODES["sidewalk"])
    stands = len(pavement) and rng.random() < FROM_PAVEMENT
    zoom = rng.uniform(2, 4) if stands else max(rng.uniform(0.7, 1.7), 1)
    height = int(min(len(image), image.shape[1] / 2) / zoom)
    room = np.subtract(labels.shape, (height, 2 * height))
    corner = rng.choice(pavement) - (0.9 * height, height) if stands else room * rng.uniform((0.3, 0), 1)
    top, left = corner.clip(0, room).astype(int)
    window, side = np.s_[top : top + height, left : left + 2 * height], rng.choice((-1, 1))
    levels = np.linspace(0, 1, 256)[:, None, None] ** rng.uniform(0.6, 1.3) * rng.uniform(0.85, 1.15, 3)
    lit = cv2.LUT(np.ascontiguousarray(image[window][:, ::side]), (255 * levels.clip(0, 1)).astype(np.uint8))
    return np.asarray(lit, np.uint8), labels[window][:, ::side]


def _frames(layout: str, root: Path, count: int, rng: np.random.Generator) -> Iterator[tuple[Bytes, Bytes]]:
    if layout == "unlabelled":
        for path in np.resize(rng.permutation(np.array(pictures(root, "*/*"))), count):
            yield (image := read_image(path)), np.full(image.shape[:2], IGNORE, np.uint8)
        return
    samples = [s for s in read_semantic(layout, root, "train") if not any(c in s.name for c in HELD_OUT)]
    for place in np.resize(rng.permutation(len(samples)), count):
        yield samples[place].image(), samples[place].labels()


def gather(data: Path, run: Path, folder: ModelFolder, is_large: bool) -> Arrays:
    assert folder.graph
    network, parts = GraphParts(folder.graph, folder).open(["tokens", "layout"]), []
    for number, (layout, (name, *counts)) in enumerate(SOURCES.items()):
        path, rng = run / f"{folder.name}-{layout}.safetensors", np.random.default_rng((number, is_large))
        if not path.is_file():
            tokens, taught = [], []
            for frame in _frames(layout, data / name, counts[is_large], rng):
                image, labels = _view(*frame, rng)
                seen = network({"frames": fit_frame(image, folder.info.pixels, folder.info.resizing)[None]})
                labels = resized(labels, seen["layout"].shape[1:], cv2.INTER_NEAREST_EXACT)
                if layout == "unlabelled":
                    # At night and in snow, the road's middle is known though its edge is not.
                    road = cv2.erode(
                        (seen["layout"][0] == ROAD).view(np.uint8), np.ones((3, 1 + len(labels) // 2))
                    )
                    labels = np.where(road, np.uint8(CODES["road"]), labels)
                tokens.append(standardised(seen["tokens"][0]).astype(np.float16))
                taught.append(labels)
            with atomic_path(path) as scratch:
                scratch.write_bytes(serialised({"tokens": np.stack(tokens), "labels": np.stack(taught)}))
            print(f"{folder.name} has seen {layout}", flush=True)
        parts.append(read_tensors(path, "delete it"))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _matrix(layer: nn.Conv2d) -> NDArray[np.float32]:
    assert layer.bias is not None
    return torch.cat([layer.weight.flatten(1).T, layer.bias[None]]).detach().numpy()


def fit_head(small: Arrays, large: Arrays, seed: int) -> PavementHead:
    torch.manual_seed(seed)
    first, last = nn.Conv2d(small["tokens"].shape[3], WIDTH, 1), nn.Conv2d(WIDTH, len(CLASSES) * CELLS**2, 1)
    blocks = [nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(BLOCKS)]
    optimiser = torch.optim.AdamW(nn.ModuleList([first, *blocks, last]).parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    allowed = torch.tensor([_allowed(label) for label in LABELS])

    def chances(tokens: Tensor) -> Tensor:
        features = first(F.dropout2d(tokens.permute(0, 3, 1, 2).float(), DROPOUT)).relu()
        for block in blocks:
            features = features + block(features).relu()
        return F.pixel_shuffle(last(features), CELLS).contiguous().softmax(1)

    for step in range(STEPS):
        views, size = (large, BATCH // 4) if step % 4 == 3 else (small, BATCH)
        batch = torch.randint(len(views["tokens"]), (size,)).numpy()
        tokens, labels = (torch.from_numpy(views[name][batch]) for name in ("tokens", "labels"))
        right = (chances(tokens) * allowed[labels.long()].permute(0, 3, 1, 2)).sum(1)
        optimiser.zero_grad()
        (-(right + 1e-9).log().mean()).backward()
        optimiser.step()
        schedule.step()
    return PavementHead(_matrix(first), np.stack([_matrix(block) for block in blocks]), _matrix(last))


def main(data: str, run: str, *models: str) -> None:
    folders = [find_model(model) for model in models]
    small, large = (gather(Path(data), Path(run), folders[-place], bool(place)) for place in (0, 1))
    head = fit_head(small, large, 0)
    for folder in folders:
        with atomic_path(folder.path / PAVEMENT_HEAD) as scratch:
            scratch.write_bytes(head.packed())


if __name__ == "__main__":
    main(*sys.argv[1:])
