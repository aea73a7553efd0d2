"""Anyone's saved score maps: HDF5, NPY or PNG, a file a frame."""

from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.images import IMAGE_SUFFIXES, check_size, read_mask

_ARRAY_SUFFIXES = (".hdf5", ".h5", ".npy")


class ScoreFolder:
    """Finds a frame's file at any depth, as `NAME.hdf5` or `NAME.jpg.hdf5`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"--scores: {folder} is not a folder")
        self.folder = folder
        self.files = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in (*_ARRAY_SUFFIXES, ".png") and not path.name.startswith(".")
        ]
        if not self.files:
            raise UsageError(f"--scores: {folder} holds no .hdf5, .h5, .npy or .png file")
        self._by_name = defaultdict(list)
        for path in self.files:
            inner = Path(path.stem)
            self._by_name[inner.stem if inner.suffix.lower() in IMAGE_SUFFIXES else path.stem].append(path)

    def find(self, name: str, alias: str | None = None) -> Path:
        paths = self._by_name.get(name) or self._by_name.get(alias or name)
        if not paths:
            raise OddroadError(f"no score file in {self.folder} has its name")
        # A PNG beside an array is most likely a picture of it.
        paths = [path for path in paths if path.suffix.lower() in _ARRAY_SUFFIXES] or paths
        if len(paths) > 1:
            raise OddroadError(f"both {paths[0]} and {paths[1]} could be its scores; keep one under --scores")
        return paths[0]


def read_scores(path: Path) -> NDArray:
    """An H×W array of real numbers, as stored."""
    try:
        match path.suffix.lower():
            case ".png":
                return _read_png(path)
            case ".npy":
                return _read_map(np.lib.format.open_memmap(path, mode="r"), path)
            case _:
                return _read_hdf5(path)
    except (OSError, ValueError, EOFError) as error:
        raise OddroadError(f"{path} is not a readable array of numbers") from error


def _read_png(path: Path) -> NDArray:
    values = read_mask(path)
    if values.ndim == 3 and (values != values[..., :1]).any():
        raise OddroadError(f"{path} is a colour picture, not a score map")
    return values[..., 0] if values.ndim == 3 else values


def _read_hdf5(path: Path) -> NDArray:
    with h5py.File(path, "r") as file:
        stored = file.get("value" if len(file) != 1 else next(iter(file)))
        if not isinstance(stored, h5py.Dataset):
            raise OddroadError(f"{path} has no dataset named value")
        return _read_map(stored, path)


def _read_map(stored: NDArray | h5py.Dataset, path: Path) -> NDArray:
    """Checks the shape before any value is read."""
    shape = stored.shape or ()
    sides = shape if len(shape) == 2 else tuple(side for side in shape if side != 1)
    if len(sides) != 2 or stored.dtype.kind not in "buif":
        raise OddroadError(f"{path} holds {stored.dtype} of shape {shape}, not H×W numbers")
    check_size(sides[1], sides[0])
    return np.array(stored).reshape(sides)
