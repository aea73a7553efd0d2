"""From the values in a mask file to 0 normal, 1 anomaly and 255 ignore."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID, Coding
from oddroad.media.images import read_mask

_UNKNOWN = 254
_CHOICES = (
    "say which with --labels standard (1 is an anomaly, 255 ignored), epfl (2 and up), "
    "nonzero (all but 0 or black) or lost-and-found (label ids)"
)


def value_table(
    *, normal: Iterable[int], anomaly: Iterable[int], ignore: Iterable[int] = ()
) -> NDArray[np.uint8]:
    table = np.full(256, _UNKNOWN, np.uint8)
    for values, label in (normal, INLIER), (anomaly, ANOMALY), (ignore, VOID):
        table[list(values)] = label
    return table


_TABLES = {
    Coding.STANDARD: value_table(normal=[0], anomaly=[1], ignore=[255]),
    Coding.EPFL: value_table(normal=[0, 1], anomaly=range(2, 255), ignore=[255]),
    Coding.LOST_AND_FOUND: value_table(normal=[1], anomaly=range(2, 201), ignore=[0, *range(201, 256)]),
}


class MaskSurvey(NamedTuple):
    values: set[int]
    coloured: bool
    share_of_255: float


def read_anomalies(path: Path, coding: Coding) -> NDArray[np.uint8]:
    if coding is Coding.NONZERO:
        marked = read_mask(path) != 0
        return (marked.any(2) if marked.ndim == 3 else marked).view(np.uint8)
    return recoded(read_values(path), _TABLES[coding], path)


def read_values(path: Path) -> NDArray[np.uint8]:
    """A mask's H×W values, whether it is stored as grey, as a palette or as grey in RGB."""
    values = _without_equal_channels(read_mask(path))
    if values.ndim == 3:
        raise OddroadError(f"{path} is in colour; --labels nonzero reads all but black as an anomaly")
    if values.dtype != np.uint8 and (values.min() < 0 or values.max() > 255):
        raise OddroadError(f"{path} holds values beyond 255; --labels nonzero reads all but 0 as an anomaly")
    return values.astype(np.uint8, copy=False)


def recoded(values: NDArray[np.uint8], table: NDArray[np.uint8], path: Path) -> NDArray[np.uint8]:
    labels = np.asarray(cv2.LUT(values, table), np.uint8)
    if (labels == _UNKNOWN).any():
        raise OddroadError(
            f"{path} holds values of no known meaning: {_listed(values[labels == _UNKNOWN].tolist())}"
        )
    return labels


def survey_masks(paths: Iterable[Path]) -> MaskSurvey:
    """Looks at every mask, because any one of them may lack the value that tells two codings apart."""
    counts = np.zeros(257)
    for path in paths:
        try:
            values = _without_equal_channels(read_mask(path))
        except OddroadError:
            continue  # named when its frame is measured
        if values.ndim == 3:
            return MaskSurvey(set(), True, 0.0)
        values = values if values.dtype == np.uint8 else values.clip(0, 256).astype(np.uint16)
        counts += cv2.calcHist([values], [0], None, [257], [0, 257]).ravel()
    return MaskSurvey(set(np.flatnonzero(counts).tolist()), False, counts[255] / max(counts.sum(), 1))


def evident_coding(survey: MaskSurvey, folder: Path) -> Coding:
    """The coding that the values leave no doubt of."""
    if survey.coloured:
        raise UsageError(
            f"the masks in {folder} are in colour; --labels nonzero reads all but black as an anomaly"
        )
    # With 0 and 255 alone, 255 may mark anomalies or the ignored part of clean frames.
    if survey.values <= {0, 1, 255} and survey.values != {0, 255}:
        return Coding.STANDARD
    if survey.values - {0, 255} == {2}:
        return Coding.EPFL
    raise UsageError(
        f"the masks in {folder} hold {_listed(survey.values)}, which can be read in several ways; {_CHOICES}"
    )


def _without_equal_channels(mask: NDArray) -> NDArray:
    return np.ascontiguousarray(mask[..., 0]) if mask.ndim == 3 and (mask == mask[..., :1]).all() else mask


def _listed(values: Iterable[int]) -> str:
    distinct = sorted(set(values))
    return ", ".join(map(str, distinct[:8])) + (", …" if len(distinct) > 8 else "")
