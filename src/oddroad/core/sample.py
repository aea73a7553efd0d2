"""The one sample type that every reader yields."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sample:
    """A labelled frame. Its arrays are read on call, so listing a data set costs no memory."""

    name: str
    image: Callable[[], NDArray[np.uint8]]
    """H×W×3 RGB."""
    labels: Callable[[], NDArray[Any]]
    """H×W, in the coding that the reader names."""
    instances: Callable[[], NDArray[Any]] | None = None
    """H×W, one positive id an object and 0 elsewhere, where the data set has them."""
    files: tuple[Path, ...] = ()
    """All that those read, where a cache is keyed by it."""
