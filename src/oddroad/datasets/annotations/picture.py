"""An annotated picture, whichever tool saved it, and the labels that it makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.core.masks import Mask, resized
from oddroad.core.sample import Sample
from oddroad.core.scorer import Rgb
from oddroad.datasets.annotations.shapes import NoAreaError, Size, ellipse, numbers
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID
from oddroad.media.arrays import check_size

FALSE_ALARM, UNWANTED = 2, 3
"""Labels beside those of the benchmarks: normal but flagged; and real, to be neither taught nor overlooked."""
_PRECEDENCE = (FALSE_ALARM, VOID, UNWANTED, ANOMALY)
MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Annotation:
    origin: str
    """Where it is written, for messages."""
    category: str
    draw: Callable[[Size], Mask]
    """It is checked only now, so that a bad one costs no other frame."""


@dataclass(frozen=True)
class AnnotatedPicture:
    name: str
    image: Callable[[], Rgb]
    annotations: Sequence[Annotation]
    size: tuple[Any, Any] | None = None
    """The height and width that the annotations are for, as the file gives them."""
    file: Path | None = None

    @cached_property
    def _sizes(self) -> tuple[Size, Size]:
        """The annotations', and the picture's."""
        height, width = actual = self.image().shape[:2]
        try:
            rows, columns = map(round, numbers(self.size or actual))
        except MALFORMED:
            rows = columns = 0
        if min(rows, columns) <= 0:  # some converters leave it out
            rows, columns = actual
        check_size(columns, rows)
        if abs(np.log(rows / columns * width / height)) > 0.02:
            raise OddroadError(f"the image is {width}×{height} but the labels are for {columns}×{rows}")
        return (rows, columns), (height, width)

    def _mask(self, annotation: Annotation, meaning: int) -> Mask:
        try:
            if (mask := annotation.draw(self._sizes[0])).any():
                return mask
            raise ValueError("it covers no pixel of the picture")
        except MALFORMED as error:
            if isinstance(error, NoAreaError) and meaning in (VOID, UNWANTED):  # such as lane lines
                return np.zeros(self._sizes[0], bool)
            raise OddroadError(f"{annotation.origin}: {cause_of(error)}") from None

    def sample(self, meanings: Mapping[str, int]) -> Sample:
        """`meanings` gives each category's label."""

        def read() -> NDArray[np.uint8]:
            labels = np.full(self._sizes[0], INLIER, np.uint8)
            anomalies = np.zeros(labels.shape, bool)
            for meaning in _PRECEDENCE:
                for annotation in (one for one in self.annotations if meanings[one.category] == meaning):
                    mask = self._mask(annotation, meaning)
                    labels[mask] = VOID if meaning == ANOMALY else meaning
                    if meaning == ANOMALY:
                        anomalies |= _core(mask)
            labels[anomalies] = ANOMALY
            return resized(labels, self._sizes[1], cv2.INTER_NEAREST_EXACT)

        return Sample(self.name, self.image, read)


def _core(mask: Mask) -> Mask:
    """The corners of a box are as likely to be ground, so only the ellipse within it is taken for the thing."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    if min(width, height) < 5 or np.count_nonzero(mask) < width * height:
        return mask
    return ellipse((left + width / 2, top + height / 2), (width / 2, height / 2), mask.shape)


def cause_of(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
