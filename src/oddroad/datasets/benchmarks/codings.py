"""From the values in a mask file to 0 normal, 1 anomaly and 255 ignore."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID, Coding
from oddroad.datasets.benchmarks.mask_files import NoByteValues, picture_mode, read_marks, read_values

Table = NDArray[np.uint8]
"""The label of each of a mask's 256 values."""
_UNKNOWN = 254
_CHOICES = (
    "say which with --labels standard (1 is an anomaly, 255 ignored), epfl (2 and up), "
    "nonzero (all but 0 or black) or lost-and-found (label ids)"
)


def value_table(*, normal: Iterable[int], anomaly: Iterable[int], ignore: Iterable[int]) -> Table:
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
    two_tone: list[Path]
    """Masks with white in them, in a form that stores it as 1: nothing tells whether it stands for 1 or 255."""
    all_two_tone: bool


def read_anomalies(path: Path, coding: Coding | Table) -> NDArray[np.uint8]:
    if coding is Coding.NONZERO:
        return read_marks(path)
    values = read_values(path)
    labels = np.asarray(cv2.LUT(values, _TABLES[coding] if isinstance(coding, Coding) else coding), np.uint8)
    if (labels == _UNKNOWN).any():
        raise OddroadError(
            f"{path} holds values of no known meaning: {_listed(values[labels == _UNKNOWN].tolist())}"
        )
    return labels


def survey_masks(paths: Iterable[Path]) -> MaskSurvey:
    """Looks at every mask, because any one of them may lack the value that tells two codings apart."""
    counts, two_tone, marked = np.zeros(256), [], 0
    for path in paths:
        try:
            here = cv2.calcHist([read_values(path)], [0], None, [256], [0, 256]).ravel()
        except NoByteValues:
            return MaskSurvey(set(), True, 0.0, [], False)
        except OddroadError:
            continue  # named when its frame is measured
        counts += here
        marked += bool(here[1:].any())
        if here[255] and not here[1:255].any() and picture_mode(path) in ("1", "P"):
            two_tone.append(path)
    values = set(np.flatnonzero(counts).tolist())
    return MaskSurvey(
        values, False, counts[255] / max(counts.sum(), 1), two_tone, 0 < len(two_tone) == marked
    )


def chosen_coding(asked: Coding | None, survey: MaskSurvey, folder: Path) -> Coding:
    """The one asked for, or else the one that the values leave no doubt of."""
    if survey.all_two_tone and asked in (None, Coding.STANDARD):
        return Coding.NONZERO
    if asked:
        return asked
    if survey.coloured:
        raise UsageError(
            f"the masks in {folder} are in colour, or hold values beyond 255; "
            "--labels nonzero reads all but black as an anomaly"
        )
    if survey.two_tone:
        raise UsageError(
            f"{survey.two_tone[0]} is black and white, unlike other masks, so its white may be an anomaly or "
            f"ignored; {_CHOICES}"
        )
    # With 0 and 255 alone, 255 may mark anomalies or the ignored part of clean frames.
    if survey.values <= {0, 1, 255} and survey.values != {0, 255}:
        return Coding.STANDARD
    if survey.values - {0, 255} == {2}:
        return Coding.EPFL
    raise UsageError(
        f"the masks in {folder} hold {_listed(survey.values)}, which can be read in several ways; {_CHOICES}"
    )


def _listed(values: Iterable[int]) -> str:
    distinct = sorted(set(values))
    return ", ".join(map(str, distinct[:8])) + (", …" if len(distinct) > 8 else "")
