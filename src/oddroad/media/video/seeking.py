"""Beginning in the middle of a compressed video."""

import math
import threading
import weakref
from collections.abc import Callable
from functools import cache
from typing import ClassVar

from oddroad.core.errors import OddroadError
from oddroad.media.recording import Damage, LazyFrame, Recording
from oddroad.media.video.decoding import Frames

# So that a key frame at the very start of a slot is the one that is sought.
_ROUNDING_SECONDS = 1e-4
# A frame that cannot be decoded from this far back is damaged.
_LONGEST_GROUP_SECONDS = 32.0
# Further than this, seeking is quicker than going on.
_NEAR_SECONDS = 2.0
_SHORTFALL_SECONDS = 0.5
_MOST_NOTES = 6


def frames_between(
    recording: Recording,
    start: float,
    end: float,
    decode_from: Callable[[float], Frames],
    last_time: float = 0.0,
) -> Frames:
    """`decode_from(time)` gives the frames from about then to the end; it may land late, or between key frames.

    It must not refer to `recording` itself, which would then never be let go: give it a copy.
    `last_time` is when the last frame should come, if that is known.
    """
    cursor = _Cursor.unpark(recording, start) or _land(start, decode_from)
    try:
        cursor.skip_to(start)
        while True:
            yield from cursor.damage
            if cursor.frame is None or cursor.frame.time >= end:
                break
            yield cursor.frame
            cursor.advance()
    except BaseException:
        cursor.close()
        raise
    if cursor.frame:
        cursor.park(recording)
    elif not cursor.damage and max(0, cursor.passed) < last_time - _SHORTFALL_SECONDS:
        yield Damage("it gives fewer frames than it lists")


class _Cursor:
    """A place among frames: the next one, and the damage just before it.

    The last one to stop short of its video's end is parked, with its decoder, for the piece that follows. Else
    every piece would decode again from the key frame before it, which for some cameras is the file's first.
    """

    _parked: ClassVar[list[tuple["weakref.ref[Recording]", "_Cursor"]]] = []
    _lock: ClassVar = threading.RLock()

    def __init__(self, items: Frames) -> None:
        self._items = items
        self.passed = -math.inf
        self.frame: LazyFrame | None = None
        self.damage: list[Damage] = []
        self.advance()

    def advance(self) -> None:
        if self.frame:
            self.passed = self.frame.time
        self.frame, self.damage = None, []
        for item in self._items:
            if isinstance(item, LazyFrame) and item.time >= self.passed - 1:
                self.frame = item
                return
            damage = item if isinstance(item, Damage) else Damage("its timestamps run backwards")
            if damage not in self.damage and len(self.damage) < _MOST_NOTES:
                self.damage.append(damage)

    def skip_to(self, time: float) -> None:
        while self.frame and self.frame.time < time:
            self.advance()

    def can_decode(self) -> bool:
        if self.frame:
            self.frame = LazyFrame(self.frame.time, cache(self.frame.decode))
            try:
                self.frame.decode()
            except OddroadError:
                return False
        return True

    def close(self) -> None:
        self._items.close()

    def park(self, recording: Recording) -> None:
        """Until another cursor is parked or sought, or the recording is let go."""
        with self._lock:
            self._parked[:] = [(weakref.ref(recording, lambda _: _Cursor._parked.clear()), self)]

    @classmethod
    def unpark(cls, recording: Recording, start: float) -> "_Cursor | None":
        with cls._lock:
            owner, cursor = cls._parked.pop() if cls._parked else (lambda: None, None)
        if cursor and cursor.frame and owner() is recording:
            return cursor if cursor.passed < start <= cursor.frame.time + _NEAR_SECONDS else None
        return None


def _land(start: float, decode_from: Callable[[float], Frames]) -> _Cursor:
    """Seeks ever further back, until no frame from `start` on can have been missed."""
    margin = 0.0
    while start - margin > 0:
        cursor = _Cursor(decode_from(start + _ROUNDING_SECONDS - margin))
        cursor.skip_to(start)
        is_early = cursor.passed >= 0 or (cursor.frame and cursor.frame.time <= start + _ROUNDING_SECONDS)
        if is_early and (margin >= _LONGEST_GROUP_SECONDS or cursor.can_decode()):
            return cursor
        cursor.close()
        margin = 4 * margin or 2.0
    return _Cursor(decode_from(0.0))
