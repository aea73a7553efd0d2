"""Fitting a model to one camera: remember what it sees all the time, then set the threshold on it."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.cluster.vq import kmeans2
from torch import Tensor
from torch.nn import functional as F

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import atomic_path
from oddroad.core.objects import Mask, build_result
from oddroad.media.ignore_mask import check_ignore_mask, read_ignore_mask
from oddroad.media.images import read_image
from oddroad.models.folder import IGNORE_MASK, INT8_RANGES, Decision, ModelFolder
from oddroad.nn.eager import choose_device, to_image
from oddroad.nn.methods.outlier_head import OutlierHead, Sight, View
from oddroad.nn.networks.camera_memory import ALIKE, CameraMemory
from oddroad.nn.networks.layers import shares
from oddroad.nn.networks.outlier_head import CELLS
from oddroad.nn.weights import load_method, save_weights
from oddroad.runtimes.base import LowMaps, Rgb, fit_frame
from oddroad.training.calibration import fit_decision
from oddroad.training.datasets.semantic import pictures
from oddroad.training.store import frozen_runner

MOST_FRAMES, FEWEST_FRAMES, MOST_LABELLED = 100, 12, 30
STRETCHES = 6
"""The footage is cut into this many. Something is normal only if it shows in two of them."""
SUSPICION = -2.0
"""Tokens that score above this are worth remembering."""
CERTAINTY = 2.0
"""The threshold stops here, or one real obstacle in the footage would raise it until none is ever found."""
TOKENS_A_VIEW = 60
NORMAL_PROTOTYPES, SURFACE_PROTOTYPES = 256, 64


@dataclass(frozen=True)
class Adaptation:
    frames: int
    threshold: float
    before: float
    """On-path objects a frame of the footage."""
    after: float
    """The same, with each stretch judged by a memory of the others."""


def _unit_tokens(view: View, where: Tensor) -> Tensor:
    return F.normalize(view.tokens[0].flatten(1).T[where], dim=1)


def _suspicious(view: View) -> Tensor:
    peaks = F.max_pool2d(view.score, CELLS).flatten()
    # Spread over the whole range, since the top alone would all be of one thing.
    ranked = peaks.argsort(descending=True)[: int((peaks > SUSPICION).sum())]
    return _unit_tokens(view, ranked[:: len(ranked) // TOKENS_A_VIEW + 1])


def _cluster(tokens: Tensor, count: int) -> Tensor:
    if len(tokens) <= count:
        return tokens
    starts = tokens[np.random.default_rng(0).permutation(len(tokens))[:count]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a still camera repeats tokens, which leaves clusters empty
        centres, _ = kmeans2(tokens.numpy(), starts.numpy(), minit="matrix")
    return F.normalize(torch.from_numpy(centres), dim=1)


def recurring_prototypes(stretches: Sequence[Tensor]) -> Tensor:
    """Prototypes of the unit tokens that have a lookalike in another stretch. A passing obstacle has none."""
    recurring = []
    for index, tokens in enumerate(stretches):
        others = torch.cat([other for place, other in enumerate(stretches) if place != index])
        recurring.append(tokens[(tokens @ others.T >= ALIKE).any(1)])
    return _cluster(torch.cat(recurring), NORMAL_PROTOTYPES)


def read_labelled(folder: Path) -> Iterable[tuple[Rgb, Mask]]:
    """`images/`, and `masks/` of the same names that are white on the drivable surface."""
    images = pictures(folder / "images")
    masks = [folder / "masks" / f"{image.stem}.png" for image in images]
    if not 0 < len(images) <= MOST_LABELLED:
        raise UsageError(f"{folder / 'images'} has {len(images)} images, and needs 1 to {MOST_LABELLED}")
    if missing := [mask for mask in masks if not mask.is_file()]:
        raise OddroadError(f"{len(missing)} of {len(images)} images lack a mask, such as {missing[0]}")
    for image, mask in zip(images, masks, strict=True):
        frame, surface = read_image(image), read_ignore_mask(mask)
        if frame.shape[:2] != surface.shape:
            raise OddroadError(f"{mask} is not the size of its image")
        yield frame, surface


class Adapter:
    def __init__(self, base: ModelFolder, output: Path, ignore_mask: Path | None, device: str) -> None:
        if base.info.method != "outlier-head":
            raise UsageError(f"{base.name} cannot be adapted: use default, fast or a model made from them")
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise UsageError(f"{output} already holds something: name a new folder")
        self.base, self.output = base, output
        mask = ignore_mask or base.ignore_mask
        self.ignored = read_ignore_mask(mask) if mask else None
        method = load_method(base)
        assert isinstance(method, OutlierHead)
        self.method, self.old_memory = method, method.memory
        # Only the backbone, which is nearly all of the work, goes to the device.
        self.backbone = frozen_runner(method.backbone.to(choose_device(device)))

    @torch.no_grad()
    def see(self, frame: Rgb) -> Sight:
        check_ignore_mask(self.ignored, frame.shape)
        image = to_image(torch.from_numpy(fit_frame(frame, self.base.info.pixels))[None])
        return self.method.look(image, self.backbone)

    def _maps(self, sight: Sight, memory: CameraMemory) -> LowMaps:
        score, layout = sight.maps(memory, edges=self.method.settings.edges)
        return score[0, 0].numpy(), layout[0].byte().numpy()

    def learn_surface(self, labelled: Iterable[tuple[Rgb, Mask]]) -> None:
        surface, rest = [], []
        for frame, mask in labelled:
            seen = self.see(frame).whole
            share = shares(torch.from_numpy(mask).float()[None], seen.tokens.shape[2:]).flatten()
            surface.append(_unit_tokens(seen, share > 0.9)[::2])
            rest.append(_unit_tokens(seen, share < 0.1)[::2])
        sides = [torch.cat(surface), torch.cat(rest)]
        if min(map(len, sides)) < SURFACE_PROTOTYPES:
            raise OddroadError(
                "the masks show too little of the surface (white), or of everything else (black)"
            )
        surfaces = torch.stack([_cluster(side, SURFACE_PROTOTYPES) for side in sides])
        self.method.memory = CameraMemory(self.old_memory.normal, surfaces)

    def _memory(self, stretches: Sequence[Tensor]) -> CameraMemory:
        normal = torch.cat([self.old_memory.normal, recurring_prototypes(stretches)])
        return CameraMemory(normal, self.method.memory.surfaces)

    def _objects_a_frame(self, maps: Sequence[LowMaps], decision: Decision) -> float:
        results = (
            build_result(score, layout, score.shape, decision, road_only=False, ignored=self.ignored)
            for score, layout in maps
        )
        return sum(found.on_path for result in results for found in result.objects) / len(maps)

    def fit(self, frames: Iterable[Rgb], false_alarms: float) -> Adaptation:
        seen = [self.see(frame) for frame in frames]
        if len(seen) < FEWEST_FRAMES:
            raise OddroadError(
                f"the footage gave {len(seen)} frames, and adapting needs at least {FEWEST_FRAMES}"
            )
        stretches = [[seen[index] for index in part] for part in np.array_split(range(len(seen)), STRETCHES)]
        suspicious = [
            torch.cat([_suspicious(view) for sight in stretch for view in (sight.whole, sight.far) if view])
            for stretch in stretches
        ]
        # A memory explains the frames it was made from too well, so the threshold is set on held-out stretches.
        held_out = []
        for index, stretch in enumerate(stretches):
            memory = self._memory(suspicious[:index] + suspicious[index + 1 :])
            held_out += [self._maps(sight, memory) for sight in stretch]
        old = self.base.info.decision
        decision = fit_decision(held_out, false_alarms, old.outline, road_only=False, ignored=self.ignored)
        decision = decision.model_copy(update={"threshold": min(decision.threshold, CERTAINTY)})
        self._write(self._memory(suspicious), decision)
        before = self._objects_a_frame([self._maps(sight, self.old_memory) for sight in seen], old)
        return Adaptation(len(seen), decision.threshold, before, self._objects_a_frame(held_out, decision))

    def _write(self, memory: CameraMemory, decision: Decision) -> None:
        """`model.json` comes last, so an interrupted run leaves no folder that opens as a model."""
        self.method.memory = memory
        save_weights(self.method, self.output)
        if self.ignored is not None:
            with atomic_path(self.output / IGNORE_MASK) as scratch:
                Image.fromarray(self.ignored).save(scratch)
        if self.base.int8_ranges:
            with atomic_path(self.output / INT8_RANGES) as scratch:
                scratch.write_bytes(self.base.int8_ranges.read_bytes())
        info = self.base.info
        counts = {"normal_prototypes": len(memory.normal), "surface_prototypes": memory.surfaces.shape[1]}
        changes = {
            "description": f"{self.base.name}, adapted to one camera.",
            "settings": info.settings | counts,
            "decision": decision,
            "training_data": (*info.training_data, "your footage"),
            "figures": {},
        }
        info.model_copy(update=changes).write(self.output)
