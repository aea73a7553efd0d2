"""Before the main model pays for a whole frame, it looks at a window around what the small one has flagged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oddroad.core.masks import area_of, resized
from oddroad.core.scorer import Rgb, Scores
from oddroad.detector import Detector
from oddroad.runtimes.base import ModelScorer
from oddroad.scanning.suspects import Suspect

WINDOWS = 3
"""Along each side of the frame. One is seen at the scale of a whole frame, for a ninth of the work."""
MOST_CHECKED = 3
MARGIN = 2.0
"""A thing may score this much less in a window than in its frame."""


@dataclass(frozen=True)
class WindowCheck:
    scorer: Callable[[Rgb], Scores]
    least_score: float

    def holds_up(self, image: Rgb, suspects: Sequence[Suspect]) -> bool:
        return len(suspects) > MOST_CHECKED or any(
            self.peak(image, one) > self.least_score for one in suspects
        )

    def peak(self, image: Rgb, suspect: Suspect) -> float:
        """Infinite for a thing that would fill the window."""
        frame, (start, end) = np.array(image.shape[1::-1]), np.reshape(suspect.box, (2, 2))
        size = frame // WINDOWS
        if (2 * (end - start) > size).any():
            return np.inf
        corner = ((start + end - size) // 2).clip(0, frame - size)
        window = np.ascontiguousarray(image[area_of((*corner, *(corner + size)))])
        score, rim = resized(self.scorer(window).score, window.shape[:2]), size[0] // 40
        return float(score[area_of((*(start - corner - rim).clip(0), *(end - corner + rim)))].max())


def window_check(detector: Detector) -> WindowCheck | None:
    """None for a model that verdicts have taught, since it may report a thing that scores far too little."""
    scorer = detector.scorer
    if not isinstance(scorer, ModelScorer) or scorer.lessons:
        return None
    return WindowCheck(scorer.at_size(scorer.info.pixels // WINDOWS**2), detector.threshold - MARGIN)
