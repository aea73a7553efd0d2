"""Which samples the model must see. Those that it skips take the findings of the last one that it saw.

A sample is skipped while those findings are steady, and either the picture has not changed or the prefilter sees
nothing more. When the model next finds something else, it goes back through the skipped samples to where that
began. It always sees the samples next to a cut between pieces, so a piece depends on no other.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.boxes import box_iou
from oddroad.core.detected_object import DetectedObject
from oddroad.core.masks import Box
from oddroad.core.result import Result
from oddroad.media.recording import Frame
from oddroad.scanning.prefilter import Prefilter
from oddroad.scanning.suspects import Cleared, Suspect
from oddroad.tracking.observation import faint_weight

HELD_SAMPLES = 8
"""How far back the model can go. It also runs again this often on a still picture or a steady object."""
_STEADY_PASSES = 3
_SAME_OVERLAP = 0.6
_MOST_COMPARED = 32  # a frame with more objects than this is never called steady
_THUMBNAIL_SIDE = 640
_LARGEST_CHANGE = 10
"""In grey levels, at any spot, once noise is averaged out. Less in a picture of low contrast."""


class Scheduled(NamedTuple):
    frame: Frame
    result: Result
    was_seen: bool


@dataclass
class _Sample:
    frame: Frame
    thumbnail: NDArray[np.uint8]
    turn: int
    prefiltered: Future[Result] | None = None


class FrameScheduler:
    def __init__(self, detector: Callable[[NDArray[np.uint8]], Result], prefilter: Prefilter | None) -> None:
        self._detector, self._prefilter = detector, prefilter
        self._known: Result | None = None
        self._agreeing = 0
        self._skipped: deque[Frame] = deque()
        self._coming: deque[_Sample] = deque()
        """The sample in hand, and those that the prefilter can take beside it."""
        at_once = prefilter.detectors[0].at_once if prefilter else 1
        self._threads = ThreadPoolExecutor(at_once, "prefilter")
        self._in_hand = at_once + (at_once > 1)  # one waits for the thread that had a small frame
        self._last_examined: NDArray[np.uint8] | None = None
        self._just_ran = self._owes_a_pass = False
        self._suspects: list[Suspect] = []
        """Of the sample in hand, if it was prefiltered."""
        self._cleared = Cleared(HELD_SAMPLES)

    def over(
        self, frames: Iterable[Frame], cut_before: bool = False, cut_after: bool = False
    ) -> Iterator[Scheduled]:
        """Each frame once, not quite in order."""
        for frame, thumbnail in self._in_turn(frames):
            if self._known is None and self._prefilter and not cut_before:
                self._known = replace(self._prefiltered(), objects=[], faint=[])
            is_still, self._suspects = _is_unchanged(self._last_examined, thumbnail), []
            if self._may_skip(frame, is_still):
                self._skipped.append(frame)
                self._just_ran = False
                if len(self._skipped) > HELD_SAMPLES:
                    yield self._as_known(self._skipped.popleft())
            else:
                yield from self._run(frame, is_still)
            if self._just_ran or not is_still:
                self._last_examined = thumbnail
        if self._skipped and (cut_after or self._owes_a_pass or (self._known and _boxes(self._known))):
            yield from self._run(self._skipped.pop(), False)
        yield from map(self._as_known, self._skipped)

    def _in_turn(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, NDArray[np.uint8]]]:
        samples = (_Sample(frame, _thumbnail(frame.image), turn) for turn, frame in enumerate(frames))
        with self._threads:
            self._coming.extend(islice(samples, self._in_hand))
            while self._coming:
                yield self._coming[0].frame, self._coming[0].thumbnail
                self._coming.popleft()
                self._coming.extend(islice(samples, 1))

    def _prefiltered(self) -> Result:
        """Of the sample in hand. The next that differ will most likely be asked for too, so they are begun."""
        assert self._prefilter
        detectors, before = self._prefilter.detectors, None
        for sample in self._coming:
            if not (sample.prefiltered or _is_unchanged(before, sample.thumbnail)):
                sample.prefiltered = self._threads.submit(
                    detectors[sample.turn % len(detectors)], sample.frame.image
                )
            before = sample.thumbnail
        assert self._coming[0].prefiltered
        return self._coming[0].prefiltered.result()

    def _may_skip(self, frame: Frame, is_still: bool) -> bool:
        known = self._known
        if known is None or self._owes_a_pass or known.score.shape != frame.image.shape[:2]:
            return False
        if _boxes(known) and self._agreeing < _STEADY_PASSES:
            return False
        if len(self._skipped) >= HELD_SAMPLES and (_boxes(known) or is_still):
            return False
        if is_still or self._prefilter is None:
            return is_still
        prefiltered = self._prefiltered()
        self._suspects = self._cleared.without(self._prefilter.suspects(prefiltered, _boxes(known)))
        if prefiltered.blind == known.blind and not self._prefilter.holds_up(frame.image, self._suspects):
            self._cleared.add(self._suspects)
            return True
        # One pass in two settles a long, faint false alarm. A sure thing may show in every other sample only.
        self._owes_a_pass = self._just_ran and not any(one.is_sure for one in self._suspects)
        return self._owes_a_pass

    def _run(self, frame: Frame, is_still: bool) -> Iterator[Scheduled]:
        latest = self._detector(frame.image)
        yield Scheduled(frame, latest, True)
        if agrees := _agree(latest, self._known):
            self._cleared.add(self._suspects)
        else:
            yield from self._run_back()
        while self._skipped:
            yield self._as_known(self._skipped.pop())
        # In a still picture, what is near the threshold flickers however long one waits.
        self._agreeing = self._agreeing + 1 if is_still or agrees else 1
        self._known, self._just_ran, self._owes_a_pass = latest, True, False

    def _run_back(self) -> Iterator[Scheduled]:
        """Through the skipped samples, until one is as known."""
        while self._skipped:
            frame = self._skipped.pop()
            result = self._detector(frame.image)
            yield Scheduled(frame, result, True)
            if _agree(result, self._known):
                return

    def _as_known(self, frame: Frame) -> Scheduled:
        assert self._known
        return Scheduled(frame, replace(self._known, faint=_promising(self._known), image=frame.image), False)


def _promising(result: Result) -> list[DetectedObject]:
    """The faint regions that the tracker would confirm if they lasted."""
    return [found for found in result.faint if faint_weight(found, result)]


def _boxes(result: Result) -> list[Box]:
    return [found.box for found in (*result.objects, *_promising(result))]


def _agree(one: Result, other: Result | None) -> bool:
    if other is None or one.blind != other.blind or len(one.objects) != len(other.objects):
        return False
    a, b = np.array(_boxes(one)), np.array(_boxes(other))
    if not 0 < len(a) == len(b) <= _MOST_COMPARED:
        return len(a) == len(b) == 0
    is_same = box_iou(a[:, None], b) >= _SAME_OVERLAP
    return bool(is_same.any(0).all() and is_same.any(1).all())


def _thumbnail(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    height, width, _ = image.shape
    if (step := min(round(max(height, width) / _THUMBNAIL_SIDE), height, width)) > 1:
        whole = image[: height - height % step, : width - width % step]  # a whole factor is much quicker
        image = np.asarray(cv2.resize(whole, (width // step, height // step), interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.blur(image, (3, 3)), np.uint8)


def _is_unchanged(before: NDArray[np.uint8] | None, now: NDArray[np.uint8]) -> bool:
    if before is None or before.shape != now.shape:
        return False
    change = cv2.norm(before, now, cv2.NORM_INF)
    return change <= _LARGEST_CHANGE and change <= cv2.meanStdDev(now)[1].mean() / 3
