"""Pictures as the frames of one recording: the files of a folder, or the pages of a file."""

import math
from bisect import bisect_left
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path

from PIL import Image

from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.media.arrays import check_size
from oddroad.media.context import Context, context_of_photo
from oddroad.media.identity import changed_at, content_id_or_name
from oddroad.media.images.stills import DAMAGED, decode_image, open_picture, page_numbers, rgb_of_picture
from oddroad.media.recording import Damage, Frame, LazyFrame, Recording

# Browsers show a page that asks for 10 ms or less for 100 ms.
_SHORTEST_DELAY_MS, _USUAL_DELAY_MS = 10, 100


@dataclass(frozen=True, kw_only=True)
class ImageSequence(Recording):
    fps: float

    @cached_property
    def identity(self) -> str:
        return short_digest(*self._file_ids)

    @cached_property
    def _file_ids(self) -> list[str]:
        return [content_id_or_name(file, probes=3) for file in self.files]

    def version(self, start: float, end: float) -> str:
        """So a folder that gains later pictures is the same up to there."""
        own = slice(max(0, round(start * self.fps)), math.ceil(min(end * self.fps - 1e-6, len(self.files))))
        return short_digest(self.fps, *self._file_ids[own], *map(changed_at, self.files[own]))

    def anchor(self, time: float) -> tuple[str, float]:
        return super().anchor(time) if self.is_timed else (content_id_or_name(self.file_at(time)), 0.0)

    def file_at(self, time: float) -> Path:
        return self.files[min(round(time * self.fps), len(self.files) - 1)]

    def contexts(self, times: Sequence[float]) -> list[Context]:
        return [context_of_photo(self.file_at(time)) for time in times]

    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        for index in range(math.floor(start * self.fps), len(self.files)):
            if index / self.fps >= end:
                return
            yield LazyFrame(index / self.fps, partial(_file_frame, self.files[index]))


@dataclass(frozen=True, kw_only=True)
class Pages(Recording):
    """An animation, or a TIFF or HEIF of several pictures."""

    numbers: Sequence[int] = field(repr=False)
    times: Sequence[float] = field(repr=False)

    def anchor(self, time: float) -> tuple[str, float]:
        if self.is_timed:
            return super().anchor(time)
        return short_digest(self.identity, bisect_left(self.times, time - 1e-3)), 0.0

    def file_at(self, time: float) -> Path:
        return self.files[0]

    def lazy_frames(self, start: float, end: float) -> Generator[LazyFrame | Damage, None, None]:
        with open_picture(self.files[0]) as image:
            for place in range(bisect_left(self.times, start), bisect_left(self.times, end)):
                yield LazyFrame(self.times[place], partial(self._page, image, self.numbers[place]))

    def _page(self, image: Image.Image, number: int) -> Frame:
        try:
            image.seek(number)
            check_size(image.width, image.height)
            return Frame(rgb_of_picture(image, self.files[0]), file=self.files[0])
        except (*DAMAGED, Image.DecompressionBombError) as error:
            raise OddroadError(f"page {number + 1}: {error}") from error


def open_sequence(folder: Path, files: Sequence[Path], fps: float | None, rate: float) -> ImageSequence:
    """Without `fps`, each picture gets a slot of its own at `rate`."""
    return ImageSequence(
        source=str(folder),
        files=[file.absolute() for file in files],
        duration=len(files) / (fps or rate),
        fps=fps or rate,
        is_timed=fps is not None,
    )


def open_pages(path: Path, fps: float | None, rate: float) -> Pages:
    """An animation keeps its own times. Other pages are timed as `open_sequence` does it."""
    with open_picture(path) as image:
        numbers = page_numbers(image)
        delays = [] if image.format in ("TIFF", "HEIF") else _delays_ms(image, numbers)
    if any(delays):
        lengths = (delay if delay > _SHORTEST_DELAY_MS else _USUAL_DELAY_MS for delay in delays)
        times = [total / 1000 for total in accumulate(lengths, initial=0.0)]
    else:
        times = [place / (fps or rate) for place in range(len(numbers) + 1)]
    return Pages(
        source=str(path),
        files=(path.absolute(),),
        duration=times[-1],
        is_timed=any(delays) or fps is not None,
        numbers=numbers,
        times=times[:-1],
    )


def _delays_ms(image: Image.Image, numbers: Sequence[int]) -> list[float]:
    delays: list[float] = []
    for number in numbers:
        try:
            image.seek(number)
            image.load()  # WebP and AVIF tell the delay only then
        except DAMAGED:  # named when the page is read
            return delays + [0.0] * (len(numbers) - len(delays))
        delays.append(float(image.info.get("duration", 0)))
    return delays


def _file_frame(file: Path) -> Frame:
    return Frame(decode_image(file, file.name), file=file)
