"""Label swaps: a class map that lies about some of its objects."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from oddroad.core.labels import THINGS

SWAP_WEIGHTS = {"car": 7, "road": 3, "person": 3, "sky": 0, "pole": 0, "traffic light": 0, "train": 0}
"""Any other class has the weight 1."""
SMALLEST_INSTANCE = 12


def find_instances(class_map: NDArray[Any], classes: Sequence[str]) -> NDArray[np.int32]:
    """For sets without instance labels: the connected components of each class of people and vehicles."""
    instances = np.zeros(class_map.shape, np.int32)
    for index in (index for index, name in enumerate(classes) if name in THINGS):
        _, parts = cv2.connectedComponents((class_map == index).astype(np.uint8))
        instances = np.where(parts > 0, parts + instances.max(), instances)
    return instances


def swap_labels(
    class_map: NDArray[Any], instances: NDArray[Any], classes: Sequence[str], rng: Generator
) -> NDArray[Any]:
    """Gives between one and all of the instances another class."""
    ids, sizes = np.unique(instances[instances != 0], return_counts=True)
    ids, swapped = ids[sizes >= SMALLEST_INSTANCE], class_map.copy()
    for chosen in rng.permutation(ids)[: rng.integers(len(ids)) + 1 if len(ids) else 0]:
        inside = instances == chosen
        weights = np.array([SWAP_WEIGHTS.get(name, 1) for name in classes], float)
        weights[np.isin(np.arange(len(classes)), class_map[inside])] = 0
        swapped[inside] = rng.choice(len(classes), p=weights / weights.sum())
    return swapped
