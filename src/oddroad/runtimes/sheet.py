"""One square picture for a promptable segmenter: the frame on top, and below it close-ups of small things.

The segmenter takes seconds for a picture and little for a box, so close-ups on the same sheet come free.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oddroad.core.boxes import square_around
from oddroad.core.masks import Box, area_of, resized
from oddroad.core.scorer import Rgb
from oddroad.runtimes.quantisation import Floats

SIDE, FRAME_ROWS, TILE = 1024, 576, 204
TILES = [(x, y) for y in range(FRAME_ROWS, SIDE - TILE + 1, TILE) for x in range(0, SIDE - TILE + 1, TILE)]
CONTEXT = 2.2
"""A close-up spans so many times its thing's side."""
LEAST_ZOOM = 1.3
"""Against the frame on the sheet. A thing that would gain less gets no close-up."""


@dataclass(frozen=True)
class View:
    """A window of the frame, and its place on the sheet."""

    window: Box
    place: Box

    def on_sheet(self, box: Box) -> Floats:
        corners, window, place = (np.reshape(each, (2, 2)) for each in (box, self.window, self.place))
        scale = (place[1] - place[0]) / (window[1] - window[0])
        return ((corners - window[0]) * scale + place[0]).ravel().astype(np.float32)

    def in_window(self, logits: Floats) -> Floats:
        """A map of the whole sheet, at any resolution → its part for this view, at the window's size."""
        x0, y0, x1, y1 = (side * len(logits) // SIDE for side in self.place)
        return resized(
            logits[y0:y1, x0:x1], (self.window[3] - self.window[1], self.window[2] - self.window[0])
        )

    def shows(self, box: Box, span: int) -> bool:
        inside = (np.subtract(box, self.window) * (1, 1, -1, -1) >= 0).all()
        return bool(inside) and self.window[2] - self.window[0] < 2 * span


def lay_out(frame: Rgb, boxes: Sequence[Box]) -> tuple[Rgb, list[View]]:
    """The sheet, and each box's view. The first boxes have the first claim to a close-up."""
    height, width = frame.shape[:2]
    whole = View((0, 0, width, height), (0, 0, SIDE, FRAME_ROWS))
    tiles: list[View] = []
    views = []
    for box in boxes:
        x0, y0, x1, y1 = box
        span = min(max(round(CONTEXT * max(x1 - x0, y1 - y0)), width // 32), height, width)
        view = next((tile for tile in tiles if tile.shows(box, span)), whole)
        if view is whole and span * SIDE * LEAST_ZOOM < TILE * width and len(tiles) < len(TILES):
            rows, columns = square_around(box, frame.shape, context=0, least=span)
            window = columns.start, rows.start, columns.stop, rows.stop
            x, y = TILES[len(tiles)]
            tiles.append(view := View(window, (x, y, x + TILE, y + TILE)))
        views.append(view)
    sheet = np.zeros((SIDE, SIDE, 3), np.uint8)
    for view in (whole, *tiles):
        seen, place = frame[area_of(view.window)], sheet[area_of(view.place)]
        place[:] = resized(
            seen, place.shape[:2], cv2.INTER_AREA if len(seen) > len(place) else cv2.INTER_CUBIC
        )
    return sheet, views
