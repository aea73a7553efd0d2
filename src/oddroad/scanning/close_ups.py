"""An event's embedding, from one more pass of the model over a close-up of its best frame.

Within a whole frame a thing covers a few tokens, which say as much about the place and the light as about it.
That is enough to follow it for a second, but not to know it on another day.
"""

import cv2
import numpy as np

from oddroad.core.appearance import TokenGrid, embed_region
from oddroad.core.boxes import square_around
from oddroad.core.masks import Box, Mask, fitted
from oddroad.core.scorer import Rgb
from oddroad.detector import Detector
from oddroad.events.crops import CONTEXT, SIDE
from oddroad.events.embeddings import Vectors


def embed_close_up(detector: Detector, image: Rgb, box: Box, mask: Mask) -> Vectors | None:
    """`mask` is of the whole frame."""
    window = square_around(box, mask.shape, CONTEXT)
    interpolation = cv2.INTER_AREA if max(mask[window].shape) > SIDE else cv2.INTER_LINEAR
    close_up = fitted(image[window], SIDE, interpolation)
    region = fitted(mask[window].astype(np.float32), SIDE, interpolation)
    whole, tokens = (0, 0, region.shape[1], region.shape[0]), detector.scores([close_up])[0].tokens
    grids = () if tokens is None else (TokenGrid(tokens, whole),)
    return embed_region(whole, region >= region.max() / 2, grids, close_up)
