"""Image files as the frames of one recording."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

from oddroad.media.images import decode_image
from oddroad.media.recording import Damage, Frame, LazyFrame, Recording


@dataclass(frozen=True, kw_only=True)
class ImageSequence(Recording):
    fps: float

    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        for index in range(math.floor(start * self.fps), len(self.files)):
            if index / self.fps > end:
                return
            yield LazyFrame(index / self.fps, partial(self._decode, index))

    def _decode(self, index: int) -> Frame:
        return Frame(decode_image(self.files[index], self.files[index].name))
