"""From a recipe's crop sets to batches. A batch depends only on the seed and its number."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from oddroad.core.cache import identity
from oddroad.core.errors import UsageError
from oddroad.nn.eager import has_fast_bfloat16
from oddroad.nn.graphs import source_code
from oddroad.nn.methods.base import Batch, Method
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.training.crops import CropMaker, CropSet
from oddroad.training.reserve import Reserve
from oddroad.training.store import Example, Examples, TokenEncoder


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    """Tensors of three uint8 dimensions are pictures, and come out in [0, 1]."""
    names = [name for name in examples[0] if all(name in example for example in examples)]
    batch = {name: torch.stack([example[name] for example in examples]).to(device) for name in names}
    for name, tensor in batch.items():
        if tensor.dtype == torch.uint8 and tensor.ndim == 4:
            batch[name] = tensor.contiguous(memory_format=torch.channels_last) / 255
    if "tokens" in batch:
        batch["tokens"] = (batch["tokens"] * batch.pop("token_scale")).permute(0, 3, 1, 2)
    return batch


def random_window(example: Example, size: tuple[int, int], rng: np.random.Generator) -> Example:
    """Cut on the token grid if there are tokens; else anywhere, and mirrored half of the time."""
    step = PATCH if "tokens" in example else 1
    whole = example["image"].shape[1:]
    if any(side > limit or side % step for side, limit in zip(size, whole, strict=True)):
        raise UsageError(f"train.window must fit in {whole[0]}×{whole[1]} and be a multiple of {step}")
    top = round((whole[0] - size[0]) // step * rng.random() ** 0.7) * step
    left = int(rng.integers((whole[1] - size[1]) // step + 1)) * step
    mirror = step == 1 and rng.random() < 0.5

    def cut(name: str, tensor: Tensor) -> Tensor:
        if name.startswith("token"):
            return tensor[top // step : (top + size[0]) // step, left // step : (left + size[1]) // step]
        window = tensor[..., top : top + size[0], left : left + size[1]]
        return window.flip(-1) if mirror else window

    return {name: cut(name, tensor) for name, tensor in example.items()}


def _preparation_identity(method: Method) -> str:
    frozen = {
        name: (part.state_dict(), getattr(part, "fingerprint", None))
        for name, part in method.named_children()
        if not any(parameter.requires_grad for parameter in part.parameters())
    }
    return identity(method.preparation(), frozen, source_code(method))


class TrainingSet:
    def __init__(
        self,
        specs: Sequence[CropSet],
        data: Path,
        method: Method,
        device: torch.device,
        cache: bool,
        reserve: Reserve | None = None,
    ) -> None:
        self.method, self.device, self.cache = method, device, cache
        if len({spec.size for spec in specs}) > 1:
            raise UsageError("all crop sets of a recipe need the same size")
        backbone = method.frozen_backbone()
        self.encoder = TokenEncoder(backbone) if backbone and cache else None
        if backbone and any(side % PATCH for spec in specs for side in spec.size):
            raise UsageError(f"crop sides must be multiples of {PATCH}")
        makers = [CropMaker(spec, data) for spec in specs]
        if reserve:
            for maker in makers:
                reserve.withhold(maker)
        self.data_keys = [maker.data_key for maker in makers]
        self.sets = [self._open(maker) for maker in makers]
        self.index = [(examples, number) for examples in self.sets for number in range(examples.count)]

    def _open(self, maker: CropMaker) -> Examples:
        def crop(number: int) -> Example:
            example = {name: torch.from_numpy(array) for name, array in maker(number).items()}
            return example | (self.encoder(example["image"]) if self.encoder else {})

        key = identity(maker.key, self.encoder and self.encoder.identity)
        crops = Examples(crop, maker.spec.count, key if self.cache else None)
        if self.method.preparation() is None:
            return crops

        @torch.no_grad()
        def prepared(number: int) -> Example:
            rng = np.random.default_rng([maker.spec.seed, number, 1])
            batch = collate([crops[number]], self.device)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device)):
                batch = self.method.prepare(batch, rng)
            return {name: tensor[0].cpu() for name, tensor in batch.items()}

        key = identity(key, _preparation_identity(self.method))
        return Examples(prepared, crops.count, key if self.cache else None)

    def batch(self, number: int, size: int, seed: int, window: tuple[int, int] | None) -> Batch:
        """Each pass over the examples is a fresh shuffle."""
        examples = []
        for position in range(number * size, (number + 1) * size):
            epoch, place = divmod(position, len(self.index))
            store, item = self.index[np.random.default_rng([seed, epoch]).permutation(len(self.index))[place]]
            rng = np.random.default_rng([seed, epoch, place])
            examples.append(random_window(store[item], window, rng) if window else store[item])
        return collate(examples, self.device)

    def in_order(self, size: int) -> Iterator[Batch]:
        for start in range(0, len(self.index), size):
            yield collate([store[item] for store, item in self.index[start : start + size]], self.device)
