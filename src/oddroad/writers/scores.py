"""Score maps as files."""

from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def write_hdf5(path: Path, score: NDArray[np.floating]) -> None:
    """Writes an H×W map in the SegmentMeIfYouCan format: one gzipped float16 dataset named `value`."""
    import h5py

    largest = np.finfo(np.float16).max  # beyond it a score would turn into infinity
    value = np.clip(score, -largest, largest).astype(np.float16)
    content = BytesIO()  # HDF5 itself crashes the process when a write fails
    with h5py.File(content, "w") as file:
        file.create_dataset("value", data=value, compression="gzip", compression_opts=4)
    path.write_bytes(content.getbuffer())
