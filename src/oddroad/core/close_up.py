"""A thing's embedding, from one more pass of the model over a close-up of it.

Within a whole frame a thing covers a few tokens, which say as much about the place and the light as about it.
That is enough to follow it for a second, but not to know it on another day.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.appearance import TokenGrid, embed_region
from oddroad.core.boxes import square_around
from oddroad.core.masks import Box, Mask, fitted

SIDE, CONTEXT = 240, 1.8

Tokeniser = Callable[[NDArray[np.uint8]], NDArray[np.float32] | None]


class CloseUp:
    def __init__(self, tokens_of: Tokeniser, image: NDArray[np.uint8], box: Box) -> None:
        self._window = square_around(box, image.shape, CONTEXT)
        is_large = max(image[self._window].shape[:2]) > SIDE
        self._interpolation = cv2.INTER_AREA if is_large else cv2.INTER_LINEAR
        self._picture = fitted(image[self._window], SIDE, self._interpolation)
        self._whole = 0, 0, self._picture.shape[1], self._picture.shape[0]
        tokens = tokens_of(self._picture)
        self._grids = () if tokens is None else (TokenGrid(tokens, self._whole),)

    def embed(self, mask: Mask) -> NDArray[np.float32]:
        """`mask` is of the whole frame: the thing, or a part of it."""
        region = fitted(mask[self._window].astype(np.float32), SIDE, self._interpolation)
        embedding = embed_region(self._whole, region >= region.max() / 2, self._grids, self._picture)
        assert embedding is not None
        return embedding
