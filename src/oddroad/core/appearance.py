"""What a region of a frame looks like, as a unit vector."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.masks import Box, Mask, cells_under

_COLOUR_LEVELS = 4
_COLOUR_SAMPLES = 1024


@dataclass(frozen=True, eq=False)
class TokenGrid:
    tokens: NDArray[np.floating]
    """h×w×C."""
    window: Box
    """The pixels of the frame that they cover."""

    def covers(self, box: Box) -> bool:
        left, top, right, bottom = self.window
        return left <= box[0] and top <= box[1] and box[2] <= right and box[3] <= bottom

    def embed(self, box: Box, mask: Mask) -> NDArray[np.float32]:
        """The mean of the tokens, each weighted by how much of it the mask covers."""
        left, top, right, bottom = self.window
        x0, y0, x1, y1 = box[0] - left, box[1] - top, box[2] - left, box[3] - top
        shape = bottom - top, right - left
        rows, columns = cells_under((x0, y0, x1, y1), shape, self.tokens.shape)
        covered: NDArray[Any] = mask.view(np.uint8)
        for axis, cells, start in ((1, columns, x0), (0, rows, y0)):
            edges = np.arange(cells.start, cells.stop) * shape[axis] // self.tokens.shape[axis] - start
            covered = np.add.reduceat(covered, np.maximum(edges, 0), axis, np.float32)
        # Squared, since a token at the edge mostly describes the background.
        summed = np.tensordot(covered**2, self.tokens[rows, columns].astype(np.float32), 2)
        return unit(summed if summed.any() else np.ones_like(summed))


def embed_region(
    box: Box, mask: Mask, grids: tuple[TokenGrid, ...], image: NDArray[np.uint8] | None
) -> NDArray[np.float32] | None:
    """From the first grid that covers the box. For models that give no tokens, from the frame's colours."""
    for grid in grids:
        if grid.covers(box):
            return grid.embed(box, mask)
    return None if image is None else _colour_signature(image, box, mask)


def _colour_signature(image: NDArray[np.uint8], box: Box, mask: Mask) -> NDArray[np.float32]:
    """The square root of a smoothed colour histogram."""
    places = np.flatnonzero(mask)
    rows, columns = np.divmod(places[:: max(len(places) // _COLOUR_SAMPLES, 1)], mask.shape[1])
    levels = image[box[1] + rows, box[0] + columns].T[..., None] * ((_COLOUR_LEVELS - 1) / 255)
    red, green, blue = np.maximum(1 - np.abs(levels - np.arange(_COLOUR_LEVELS)), 0)
    return unit(np.sqrt(np.einsum("nr,ng,nb->rgb", red, green, blue).ravel()))


def unit(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """Of length 1 along the last axis. Zero stays zero."""
    single = vectors.astype(np.float32)
    return np.asarray(single / np.linalg.norm(single, axis=-1, keepdims=True).clip(min=1e-12))
