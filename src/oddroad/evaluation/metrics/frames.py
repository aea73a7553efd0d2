"""What every metric expects of a frame: a finite H×W score, and labels of the same size."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError
from oddroad.datasets.benchmarks.conventions import ANOMALY, INLIER, VOID, Protocol


def size_text(array: NDArray) -> str:
    return "×".join(map(str, (*array.shape[1::-1], *array.shape[2:])))


def as_floats(score: NDArray) -> NDArray[np.floating]:
    """In single precision, or in double where single would merge values."""
    return score.astype(np.result_type(score.dtype, np.float32), copy=False)


def checked_score(score: NDArray, labels: NDArray, protocol: Protocol) -> NDArray[np.floating]:
    """The score as floats, in the precision that the protocol ranks in."""
    if score.ndim != 2 or score.shape != labels.shape:
        raise OddroadError(f"the scores are {size_text(score)} but the labels are {size_text(labels)}")
    score = as_floats(score)
    if not np.isfinite(score).all():
        raise OddroadError(f"{np.count_nonzero(~np.isfinite(score))} of the scores are NaN or infinite")
    if protocol is Protocol.EXACT:
        return score
    if max(score.max(), -score.min()) > float(np.finfo(np.float16).max):
        raise OddroadError("scores beyond ±65504 overflow the toolkit's half precision; use --protocol exact")
    return score.astype(np.float16).astype(np.float32)


def checked_frames(
    frames: Iterable[tuple[NDArray, NDArray]], protocol: Protocol
) -> Iterator[tuple[NDArray[np.floating], NDArray]]:
    """Checks a caller's own arrays, naming a bad frame by its position."""
    for index, (score, labels) in enumerate(frames):
        try:
            if ((labels != INLIER) & (labels != ANOMALY) & (labels != VOID)).any():
                raise OddroadError("labels must be 0 (normal), 1 (anomaly) or 255 (ignore)")
            score = checked_score(score, labels, protocol)
        except OddroadError as error:
            raise OddroadError(f"frame {index}: {error}") from None
        yield score, labels
