"""The small pictures by which an event is shown."""

import cv2

from oddroad.core.boxes import square_around
from oddroad.core.close_up import CONTEXT, SIDE
from oddroad.core.masks import Box, fitted
from oddroad.core.scorer import Rgb

LEAST_CROP = 48


def crop_of(image: Rgb, box: Box) -> Rgb:
    return card_of(image[square_around(box, image.shape, CONTEXT, LEAST_CROP)], SIDE)


def card_of(image: Rgb, side: int) -> Rgb:
    return fitted(image, side, cv2.INTER_AREA if max(image.shape[:2]) > 2 * side else cv2.INTER_LINEAR)
