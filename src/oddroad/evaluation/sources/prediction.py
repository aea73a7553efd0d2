"""What measuring needs of a method's answer, and its form on disk. Lossless, so cached figures equal fresh ones."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import zstandard
from numpy.typing import NDArray

from oddroad.core.result import DetectedObject

# Keeps a small negative difference from borrowing through all of its high bytes.
_BIAS = np.uint32(0x80808080)


@dataclass(frozen=True, eq=False)
class Prediction:
    score: NDArray
    objects: Sequence[DetectedObject] | None = None
    """None from a method that gives only scores."""
    seconds: float | None = None
    """From the decoded frame to the answer."""
    blind: bool = False

    def to_bytes(self) -> bytes:
        objects = [
            [list(map(int, one.box)), float(one.score), bool(one.on_path)] for one in self.objects or ()
        ]
        header = {
            "shape": self.score.shape,
            "dtype": self.score.dtype.str,
            "seconds": self.seconds,
            "objects": None if self.objects is None else objects,
            "blind": self.blind,
        }
        masks = (np.packbits(one.box_mask).data for one in self.objects or ())
        content = b"".join([json.dumps(header).encode(), b"\n", _to_planes(self.score).data, *masks])
        return zstandard.compress(content, level=1)

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Prediction":
        content = zstandard.decompress(packed)
        header_size = content.index(b"\n")
        header = json.loads(content[:header_size])
        (height, width), dtype = header["shape"], np.dtype(header["dtype"])
        body = np.frombuffer(content, np.uint8, offset=header_size + 1)
        planes, bits = np.split(body, [dtype.itemsize * height * width])
        objects = []
        for (x0, y0, x1, y1), score, on_path in header["objects"] or ():
            area = (y1 - y0) * (x1 - x0)
            own, bits = np.split(bits, [(area + 7) // 8])
            mask = np.unpackbits(own, count=area).view(bool).reshape(y1 - y0, x1 - x0)
            objects.append(DetectedObject((x0, y0, x1, y1), score, on_path, mask, (height, width)))
        score_map = _from_planes(planes.reshape(4, height, -1)).view(dtype)
        return cls(
            score_map, None if header["objects"] is None else objects, header["seconds"], header["blind"]
        )


def _to_planes(score: NDArray[np.floating]) -> NDArray[np.uint8]:
    """Second differences of the floats' bits down each column, by byte. Little is left of a smooth map."""
    words = np.ascontiguousarray(score).view(np.uint32)
    for _ in range(2):
        words = np.diff(words, axis=0, prepend=np.uint32(0))
    words += _BIAS
    return np.stack([(words >> shift).astype(np.uint8) for shift in (0, 8, 16, 24)])


def _from_planes(planes: NDArray[np.uint8]) -> NDArray[np.uint32]:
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
    return words
