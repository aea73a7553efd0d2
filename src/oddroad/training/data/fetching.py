"""Reading and making crops. It needs no model and no GPU, so worker processes can do it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.utils.data import DataLoader, Dataset

from oddroad.core.errors import OddroadError
from oddroad.training.data.crop_cache import CropCache, Example
from oddroad.training.data.crops import CropMaker

Place = tuple[int, int]
"""A crop set's index, and a crop's number in it."""
Fetched = tuple[Place, int, Example]
"""With the number of steps that the example has been through."""
AHEAD = 4
"""Examples that each worker has ready."""


@dataclass(frozen=True)
class Fetcher(Dataset[Fetched | OddroadError]):
    makers: Sequence[CropMaker]
    caches: Sequence[Sequence[CropCache]]
    """For each crop set, where its examples are kept after each step."""

    def __getitem__(self, place: Place) -> Fetched | OddroadError:
        which, number = place
        for done, cache in reversed(list(enumerate(self.caches[which], 1))):
            if example := cache.get(number):
                return place, done, example
        try:
            arrays = self.makers[which](number)
        except OddroadError as error:
            return error  # raised in a worker, it would come back with a traceback for its message
        return place, 0, {name: torch.from_numpy(array) for name, array in arrays.items()}

    def fetch(self, places: Iterable[Place], workers: int) -> Iterator[Fetched]:
        # Spawned, since neither CUDA nor OpenVINO outlives a fork.
        processes = {"multiprocessing_context": "spawn", "prefetch_factor": AHEAD} if workers else {}
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=places,
            num_workers=workers,
            generator=torch.Generator(),
            **processes,  # type: ignore[arg-type]
        )
        for fetched in loader:
            if isinstance(fetched, OddroadError):
                raise fetched
            yield fetched
