"""What the prefilter flags, and which of that the model need not look at again."""

from typing import NamedTuple

from oddroad.core.masks import Box

_SAME_PLACE = 0.02
"""Of the frame's longer side."""
_MOST_CLEARED = 8
"""In one frame. More would excuse much of the picture."""


class Suspect(NamedTuple):
    box: Box
    score: float
    frame_side: int
    is_sure: bool

    def repeats(self, earlier: "Suspect") -> bool:
        """A thing that comes nearer moves, grows or scores more."""
        return self.score <= earlier.score and is_part_of(
            self.box, earlier.box, _SAME_PLACE * self.frame_side
        )


class Cleared:
    """Doubts in which the model found nothing. A watermark or a smear raises the same one again and again."""

    def __init__(self, samples: int) -> None:
        self._lasts = samples
        self._samples_left: dict[Suspect, int] = {}

    def add(self, suspects: list[Suspect]) -> None:
        if len(suspects) <= _MOST_CLEARED:
            # A sure one would excuse real things at its place.
            self._samples_left |= {one: self._lasts for one in suspects if not one.is_sure}

    def without(self, suspects: list[Suspect]) -> list[Suspect]:
        """Those of the next sample that are new. A doubt is remembered for as long as it recurs."""
        new = [one for one in suspects if not any(map(one.repeats, self._samples_left))]
        self._samples_left = {
            doubt: self._lasts if recurs else left - 1
            for doubt, left in self._samples_left.items()
            if (recurs := any(one.repeats(doubt) for one in suspects)) or left > 1
        }
        return new


def is_part_of(suspect: Box, known: Box, margin: float) -> bool:
    (x0, y0, x1, y1), (left, top, right, bottom) = suspect, known
    overlaps = x0 < right and left < x1 and y0 < bottom and top < y1
    return overlaps and max(left - x0, top - y0, x1 - right, y1 - bottom) <= margin
