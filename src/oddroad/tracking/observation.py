"""All that tracking needs of a frame: small enough to store, so that a scan can replay it without pixels."""

import base64
import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.decision import Decision
from oddroad.core.detected_object import DetectedObject, union_mask
from oddroad.core.labels import ROAD
from oddroad.core.masks import Box, resized
from oddroad.core.result import Result

CELL = 10
"""The side of the squares of a glimpse, in its own pixels."""
_CELLS = 144
_FEWEST_CELLS, _MOST_CELLS = 4, 36
_OVERSAMPLING = 3
_FOOT_POINTS = 8

FAINT_WEIGHT = 0.4
_FAINT_SHORTFALL = 1.0
"""In log-odds. A region further under the threshold can prolong a track, but never starts one."""
_FAINT_AREA = 0.003
"""Of the frame. A far thing scores low for being small; a large one has no such excuse."""
_STRONG = 0.5
"""Of the scores' spread, above the threshold."""


@dataclass(frozen=True, eq=False)
class Sighting:
    box: Box
    score: float
    on_path: bool
    weight: float = 1.0
    """How much it counts towards confirming a thing: 1 above the threshold, and less below."""
    foot: tuple[tuple[float, float], ...] = ()
    """Points (x, y) along its lower edge."""
    embedding: NDArray[np.float16] | None = field(default=None, repr=False)
    kind_chances: tuple[float, ...] | None = field(default=None, repr=False)
    strong: bool = False
    """Well above the threshold, where flicker is rare. It gets the benefit of the doubt."""

    @property
    def faint(self) -> bool:
        return self.weight < 1


@dataclass(frozen=True, eq=False)
class Glimpse:
    """The frame at about 160×90, which tells what moves and what is fixed."""

    grey: NDArray[np.uint8]
    road: NDArray[np.bool_]
    """For each square of `CELL` pixels, whether it shows bare road."""
    flagged: NDArray[np.bool_]
    """For each pixel, whether an object or a faint region covers it."""


@dataclass(frozen=True, eq=False)
class Observation:
    shape: tuple[int, int]
    """The frame's height and width."""
    sightings: tuple[Sighting, ...] = ()
    glimpse: Glimpse | None = field(default=None, repr=False)
    blind: bool = False

    def to_json(self) -> dict[str, Any]:
        """Plain types, from which `from_json` restores it exactly."""
        glimpse = self.glimpse and {
            "grey": _png(self.glimpse.grey),
            "road": _text(np.packbits(self.glimpse.road)),
            "flagged": _png(self.glimpse.flagged.view(np.uint8)),
        }
        sightings = [
            vars(seen)
            | {"embedding": None if seen.embedding is None else _text(seen.embedding.astype("<f2"))}
            for seen in self.sightings
        ]
        return {"shape": self.shape, "sightings": sightings, "glimpse": glimpse, "blind": self.blind}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Observation":
        glimpse = None
        if stored := values["glimpse"]:
            grey, flagged = _from_png(stored["grey"]), _from_png(stored["flagged"])
            rows, columns = (side // CELL for side in grey.shape)
            road = np.unpackbits(_array(stored["road"], "u1"), count=rows * columns).reshape(rows, columns)
            glimpse = Glimpse(grey, road.view(bool), flagged.view(bool))
        sightings = tuple(
            Sighting(
                tuple(seen["box"]),
                seen["score"],
                seen["on_path"],
                seen["weight"],
                tuple(map(tuple, seen["foot"])),
                seen["embedding"] and _array(seen["embedding"], "<f2"),
                seen["kind_chances"] and tuple(seen["kind_chances"]),
                seen["strong"],
            )
            for seen in values["sightings"]
        )
        return cls(tuple(values["shape"]), sightings, glimpse, values["blind"])


def observe(result: Result) -> Observation:
    """The sightings are of `result.objects` and then `result.faint`."""
    decision = result.decision or Decision()
    strong = decision.threshold + _STRONG * decision.spread
    sightings = [_sighting(found, result, 1.0, found.score >= strong) for found in result.objects]
    sightings += [_sighting(found, result, faint_weight(found, result)) for found in result.faint]
    glimpse = None if result.image is None or result.blind else _glimpse(result.image, result)
    return Observation(
        (result.score.shape[0], result.score.shape[1]), tuple(sightings), glimpse, result.blind
    )


def faint_weight(found: DetectedObject, result: Result) -> float:
    """How much one of `result.faint` counts towards confirming a thing."""
    if result.decision is None or result.decision.outline is None:
        return 0.0
    threshold = result.decision.threshold
    is_close = threshold - found.score <= min((threshold - result.decision.outline) / 2, _FAINT_SHORTFALL)
    return FAINT_WEIGHT * (is_close and found.on_path and found.area <= _FAINT_AREA * result.score.size)


def _sighting(found: DetectedObject, result: Result, weight: float, strong: bool = False) -> Sighting:
    x0, y0, x1, y1 = map(int, found.box)
    embedding = None if found.embedding is None else found.embedding.astype(np.float16)
    return Sighting(
        (x0, y0, x1, y1),
        float(found.score),
        bool(found.on_path),
        weight,
        _foot(found, result),
        embedding,
        found.kind_chances,
        bool(strong),
    )


def _foot(found: DetectedObject, result: Result) -> tuple[tuple[float, float], ...]:
    x0, y0, x1, y1 = map(int, found.box)
    mask = found.box_mask
    if result.decision and (outline := result.decision.outline or 0) < 0:
        # An outline under even odds spills onto the road, and would put the thing nearer.
        mask = mask & (result.score[y0:y1, x0:x1] >= min((outline + found.score) / 2, 0))
    columns = np.flatnonzero(mask.any(0))
    if not len(columns):
        return ()
    raised = mask[::-1].argmax(0)[columns]
    chosen = {
        int(raised.argmin()),
        *(step * (len(columns) - 1) // _FOOT_POINTS for step in range(_FOOT_POINTS + 1)),
    }
    return tuple((x0 + int(columns[place]) + 0.5, float(y1 - raised[place])) for place in sorted(chosen))


def _glimpse(frame: NDArray[np.uint8], result: Result) -> Glimpse:
    ratio = frame.shape[0] / frame.shape[1]
    rows, columns = (
        min(max(round(math.sqrt(_CELLS * share)), _FEWEST_CELLS), _MOST_CELLS) for share in (ratio, 1 / ratio)
    )
    # Averaging every pixel of a large frame would cost more than all the rest of tracking.
    sampled = cv2.resize(frame, (columns * CELL * _OVERSAMPLING, rows * CELL * _OVERSAMPLING))
    grey = resized(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY), (rows * CELL, columns * CELL), cv2.INTER_AREA)
    surface = result.drivable if result.layout is None else result.layout == ROAD
    samples = resized(surface.view(np.uint8), (rows * 3, columns * 3), cv2.INTER_NEAREST_EXACT)
    flagged = union_mask([*result.objects, *result.faint], result.score.shape).view(np.uint8)
    return Glimpse(
        grey,
        np.asarray(samples.reshape(rows, 3, columns, 3).all((1, 3))),
        resized(flagged, grey.shape, cv2.INTER_NEAREST).view(bool),
    )


def _png(plane: NDArray[np.uint8]) -> str:
    return _text(cv2.imencode(".png", plane, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1])


def _from_png(text: str) -> NDArray[np.uint8]:
    if (plane := cv2.imdecode(_array(text, "u1"), cv2.IMREAD_GRAYSCALE)) is None:
        raise ValueError("the glimpse is damaged")
    return np.asarray(plane, np.uint8)


def _text(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _array(text: str, dtype: str) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), dtype)
