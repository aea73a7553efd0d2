"""Files of tensors, as NumPy arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from oddroad.core.errors import OddroadError

Arrays = dict[str, NDArray[Any]]


def read_tensors(path: Path, fix: str, wanted: Callable[[str], bool] = lambda name: True) -> Arrays:
    """Copies, so that the file can be replaced while they are in use."""
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in filter(wanted, file.keys())}
    except (SafetensorError, OSError):
        raise OddroadError(f"{path} is missing, damaged or cut short: {fix}") from None


def serialised(arrays: Arrays) -> bytes:
    return save({name: np.require(array, requirements="C") for name, array in arrays.items()})


def halved(array: NDArray[Any]) -> NDArray[Any]:
    """In half precision, if it fits."""
    fits = array.dtype.kind == "f" and (np.abs(array) < np.finfo(np.float16).max).all()
    return array.astype(np.float16) if fits else array


def packed_weights(arrays: Arrays) -> bytes:
    return serialised({name: halved(array) for name, array in arrays.items()})
