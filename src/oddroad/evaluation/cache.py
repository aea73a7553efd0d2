"""A detector's results on disk. Lossless, so that cached figures equal fresh ones."""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray

from oddroad.core.files import atomic_path
from oddroad.core.result import DetectedObject, Result

LIMIT_BYTES = 10 << 30
_SUFFIX = ".result-1"
# Keeps a small negative difference from borrowing through all of its high bytes.
_BIAS = np.uint32(0x80808080)


class ResultCache:
    def __init__(self, folder: Path, limit_bytes: int = LIMIT_BYTES) -> None:
        self._folder = folder
        self._trim(limit_bytes)

    def get(self, key: str) -> tuple[Result, float] | None:
        """The result and the seconds that it took; None if it is absent or damaged."""
        path = self._folder / f"{key}{_SUFFIX}"
        try:
            entry = _decode(zstandard.decompress(path.read_bytes()))
        except (OSError, ValueError, zstandard.ZstdError):
            return None
        with suppress(OSError):
            os.utime(path)
        return entry

    def put(self, key: str, result: Result, seconds: float) -> None:
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(_encode(result, seconds))
        with atomic_path(self._folder / f"{key}{_SUFFIX}") as scratch:
            scratch.write_bytes(packed)

    def _trim(self, limit_bytes: int) -> None:
        """Drops the entries that were used longest ago."""
        entries = []
        for path in self._folder.glob(f"*{_SUFFIX}"):
            with suppress(FileNotFoundError):  # another process may be trimming too
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        for _, size, path in sorted(entries, reverse=True):
            limit_bytes -= size
            if limit_bytes < 0:
                path.unlink(missing_ok=True)


def _encode(result: Result, seconds: float) -> bytes:
    header = {
        "shape": result.score.shape,
        "seconds": seconds,
        "objects": [[list(map(int, one.box)), float(one.score), bool(one.on_path)] for one in result.objects],
    }
    masks = [result.drivable, *(one.box_mask for one in result.objects)]
    bits = np.packbits(np.concatenate([mask.ravel() for mask in masks]))
    return b"".join([json.dumps(header).encode(), b"\n", _to_planes(result.score).data, bits.data])


def _decode(data: bytes) -> tuple[Result, float]:
    header_size = data.index(b"\n")
    header = json.loads(data[:header_size])
    height, width = header["shape"]
    planes, packed = np.split(np.frombuffer(data, np.uint8, offset=header_size + 1), [4 * height * width])
    drivable, bits = np.split(np.unpackbits(packed).view(bool), [height * width])
    objects = []
    for (x0, y0, x1, y1), score, on_path in header["objects"]:
        mask, bits = np.split(bits, [(y1 - y0) * (x1 - x0)])
        objects.append(
            DetectedObject((x0, y0, x1, y1), score, on_path, mask.reshape(y1 - y0, x1 - x0), (height, width))
        )
    score_map = _from_planes(planes.reshape(4, height, width))
    return Result(score_map, drivable.reshape(height, width), objects), header["seconds"]


def _to_planes(score: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Second differences of the floats' bits down each column, by byte. Little is left of a smooth map."""
    words = np.ascontiguousarray(score, np.float32).view(np.uint32)
    for _ in range(2):
        words = np.diff(words, axis=0, prepend=np.uint32(0))
    words += _BIAS
    return np.stack([(words >> shift).astype(np.uint8) for shift in (0, 8, 16, 24)])


def _from_planes(planes: NDArray[np.uint8]) -> NDArray[np.float32]:
    words = planes[3].astype(np.uint32)
    for plane in planes[2::-1]:
        words <<= 8
        words |= plane
    words -= _BIAS
    slope, level = np.zeros((2, words.shape[1]), np.uint32)
    for row in words:  # several times quicker than cumsum down the columns
        slope += row
        level += slope
        row[:] = level
    return words.view(np.float32)
