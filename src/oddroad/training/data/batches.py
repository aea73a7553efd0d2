"""From a recipe's crop sets to batches. A batch depends only on the seed and its number."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oddroad.core.cache import RESULT_VERSION, identity
from oddroad.core.errors import UsageError
from oddroad.core.fingerprints import object_identity
from oddroad.models.tensors import Arrays
from oddroad.nn.floats import has_fast_bfloat16, quickest_floats
from oddroad.nn.methods.base import Batch, Method
from oddroad.nn.networks.dinov2 import PATCH
from oddroad.nn.weights import as_arrays
from oddroad.training.data.crop_cache import CropCache, Example, TokenEncoder
from oddroad.training.data.crops import CropMaker, CropSet
from oddroad.training.data.fetching import Fetcher, Place
from oddroad.training.data.hold_out import HoldOut
from oddroad.training.schedule import Schedule


def collate(examples: Sequence[Example], device: torch.device, floats: torch.dtype = torch.float32) -> Batch:
    """Tensors of three uint8 dimensions are pictures, and come out in [0, 1]. Tokens come out as `floats`."""
    names = [name for name in examples[0] if all(name in example for example in examples)]
    batch = {name: torch.stack([example[name] for example in examples]).to(device) for name in names}
    for name, tensor in batch.items():
        if tensor.dtype == torch.uint8 and tensor.ndim == 4:
            batch[name] = tensor.contiguous(memory_format=torch.channels_last).float().div_(255)
    for name in batch.keys() & {"tokens", "small_tokens"}:
        batch[name] = batch[name].to(floats).mul_(batch.pop(f"{name}_scale").to(floats)).permute(0, 3, 1, 2)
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
        name: (as_arrays(part.state_dict()), getattr(part, "fingerprint", None))
        for name, part in method.named_children()
        if not any(parameter.requires_grad for parameter in part.parameters())
    }
    code = sorted(Path(inspect.getfile(type(method))).parent.glob("*.py"))
    return identity(object_identity(method.preparation()), frozen, code, RESULT_VERSION)


@lru_cache(1)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)


class TrainingSet:
    teacher: Callable[[Place, Example], Tensor] | None = None
    """Gives each example a map of scores under that name."""

    def __init__(
        self,
        specs: Sequence[CropSet],
        data: Path,
        method: Method,
        device: torch.device,
        schedule: Schedule,
        hold_out: HoldOut | None = None,
        ranges: Arrays | None = None,
    ) -> None:
        self.method, self.device, self.schedule, self.specs = method, device, schedule, specs
        if len({spec.size for spec in specs}) > 1:
            raise UsageError("all crop sets of a recipe need the same size")
        backbone = method.frozen_backbone()
        self.encoder = None
        if backbone and schedule.cache:
            self.encoder = TokenEncoder(backbone, ranges, schedule.small_view)
        if backbone and any(side % PATCH for spec in specs for side in spec.size):
            raise UsageError(f"crop sides must be multiples of {PATCH}")
        makers = [CropMaker(spec, data) for spec in specs]
        if hold_out:
            for maker in makers:
                hold_out.withhold(maker)
        self.data_keys = [maker.data_key for maker in makers]
        self._steps, step_keys = [self._encoded], [self.encoder and self.encoder.identity]
        if method.preparation() is not None:
            self._steps.append(self._prepared)
            step_keys.append(_preparation_identity(method))
        keys = [list(accumulate(step_keys, identity, initial=maker.key))[1:] for maker in makers]
        self.keys = [each[-1] for each in keys]
        caches = [[CropCache(key if schedule.cache else None) for key in each] for each in keys]
        self._fetcher = Fetcher(makers, caches)
        self.places = [(which, number) for which, spec in enumerate(specs) for number in range(spec.count)]

    def _encoded(self, crop: Example, place: Place) -> Example:
        return crop | (self.encoder(crop["image"]) if self.encoder else {})

    @torch.no_grad()
    def _prepared(self, crop: Example, place: Place) -> Example:
        rng = np.random.default_rng([self.specs[place[0]].seed, place[1], 1])
        with quickest_floats(self.device):
            batch = self.method.prepare(collate([crop], self.device), rng)
        return {name: tensor[0].cpu() for name, tensor in batch.items()}

    def missing(self) -> list[Place]:
        """Those that belong in the cache, and are not there."""
        caches = self._fetcher.caches
        return [
            (i, number) for i, number in self.places if self.schedule.cache and not caches[i][-1].has(number)
        ]

    def examples(self, places: Iterable[Place], workers: int = 0) -> Iterator[Example]:
        for (which, number), done, example in self._fetcher.fetch(places, workers):
            for step, cache in list(zip(self._steps, self._fetcher.caches[which], strict=True))[done:]:
                example = step(example, (which, number))
                cache.put(number, example)
            yield example | ({"teacher": self.teacher((which, number), example)} if self.teacher else {})

    def _turns(self, positions: Iterable[int]) -> Iterator[tuple[int, int]]:
        return (divmod(position, len(self.places)) for position in positions)

    def shuffled(self, positions: Iterable[int], seed: int) -> Iterator[Place]:
        """Each pass over the examples is a fresh shuffle."""
        return (
            self.places[_shuffled(len(self.places), seed, epoch)[turn]]
            for epoch, turn in self._turns(positions)
        )

    def batches(self, numbers: range, seed: int) -> Iterator[Batch]:
        size, window = self.schedule.batch, self.schedule.window

        def positions() -> Iterator[int]:
            return (number * size + place for number in numbers for place in range(size))

        examples = self.examples(self.shuffled(positions(), seed), self.schedule.workers)
        if window:
            examples = (
                random_window(example, window, np.random.default_rng([seed, *turn]))
                for example, turn in zip(examples, self._turns(positions()), strict=True)
            )
        # The loop would cast the tokens to these anyway, at twice the cost.
        return self._collated(examples, torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32)

    def in_order(self) -> Iterator[Batch]:
        return self._collated(self.examples(self.places))

    def _collated(self, examples: Iterator[Example], floats: torch.dtype = torch.float32) -> Iterator[Batch]:
        while some := list(islice(examples, self.schedule.batch)):
            yield collate(some, self.device, floats)
