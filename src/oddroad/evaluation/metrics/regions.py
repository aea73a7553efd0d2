"""The 8-connected regions of a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray


class Regions:
    """Works within the mask's bounds, which are mostly a small part of the frame. Id 0 is no region."""

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        mask = np.ascontiguousarray(mask)
        self._left, self._top, width, height = cv2.boundingRect(mask.view(np.uint8))
        window = mask[self._top : self._top + max(height, 1), self._left : self._left + max(width, 1)]
        _, self._ids, stats, _ = cv2.connectedComponentsWithStats(window.view(np.uint8), connectivity=8)
        stats[0] = 0
        self.sizes: NDArray[np.int32] = np.asarray(stats[:, cv2.CC_STAT_AREA], np.int32)
        corners = stats[:, :2] + (self._left, self._top)
        self.boxes: NDArray[np.int32] = np.hstack([corners, corners + stats[:, 2:4]])
        """(x0, y0, x1, y1) in the frame."""

    def ids_under(self, part: NDArray[np.bool_], left: int = 0, top: int = 0) -> NDArray[np.int32]:
        """The id at each pixel of `part`, a part of the mask whose corner is at (left, top) in the frame."""
        rows, columns = np.divmod(np.flatnonzero(part), part.shape[1])
        return self._ids[rows + (top - self._top), columns + (left - self._left)]

    def box_mask(self, index: int) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = self.boxes[index] - (self._left, self._top) * 2
        return self._ids[y0:y1, x0:x1] == index
