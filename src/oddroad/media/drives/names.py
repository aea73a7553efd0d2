"""Which files may come just before another, by their names and clocks alone."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher
from heapq import nlargest
from pathlib import Path

from oddroad.media.context import time_in_name
from oddroad.media.recording import Stretch

# A number after one of these words says whose file it is, and does not count clips.
_NUMBER = re.compile(r"(?:cam|camera|ch|channel|car|robot|vehicle|boat|day|week)[-_ ]?\d{1,2}(?!\d)|(\d+)")
# GoPro puts the chapter before the video's number, and older models give the first chapter none.
_GOPRO = re.compile(r"^g(?:opr|[hxp](\d\d))(\d{4})(?=\.)")
_SUFFIXES = re.compile(r"\.(mp4|mov|mkv|avi|ts|bag|mcap|db3)\.\w+$|\.\w{2,5}$")
_MOST_BY_TIME = 8
# Of a clip's start. Clocks have whole seconds, and clips may repeat a few.
_ENDS_WITHIN_SECONDS = -2.0, 6.0


@dataclass(frozen=True)
class Name:
    folder: Path
    series: str
    """The path without its numbers."""
    numbers: tuple[int, ...]
    time: datetime | None

    @classmethod
    def of(cls, path: Path) -> "Name":
        folder = path.absolute().parent.resolve()
        name = _GOPRO.sub(lambda match: f"gopro{match[2]}-{match[1] or 0}", path.name.lower())
        # The last file may have another suffix, as its recorder did not finish it.
        text = f"{folder.as_posix().lower()}/{_SUFFIXES.sub('', name)}"
        series = _NUMBER.sub(lambda match: "#" if match[1] else match[0], text)
        return cls(folder, series, tuple(map(int, filter(None, _NUMBER.findall(text)))), time_in_name(path))

    def is_beside(self, other: "Name") -> bool:
        """In one folder, and alike but for numbers."""
        return (self.folder, self.series) == (other.folder, other.series)

    def likeness(self, other: "Name") -> float:
        return SequenceMatcher(None, self.series, other.series).ratio() + self.is_beside(other)

    def one_lower(self) -> list[tuple[int, ...]]:
        numbers = self.numbers
        return [(*numbers[:place], number - 1, *numbers[place + 1 :]) for place, number in enumerate(numbers)]


def predecessors(names: Sequence[Name], spans: Sequence[Stretch | None]) -> Iterator[list[int]]:
    """For each name, the places of the few that are worth comparing with it, its own series' first.

    They are the one before it in its series, those with a number that is one lower, and any that ends as it
    begins: after a jolt, dash cameras name a clip otherwise and put it in another folder.
    """
    places = {(name.series, name.numbers): place for place, name in enumerate(names)}
    in_order = sorted(places)
    ends = sorted((span[1], span[0], place) for place, span in enumerate(spans) if span)
    for name, span in zip(names, spans, strict=True):
        rank = bisect_left(in_order, (name.series, name.numbers))
        keys = in_order[max(0, rank - 1) : rank] + [(name.series, numbers) for numbers in name.one_lower()]
        found = [places[key] for key in keys if key[0] == name.series and key in places]
        if span:
            first, last = (bisect_left(ends, (span[0] + reach,)) for reach in _ENDS_WITHIN_SECONDS)
            near = [place for _, start, place in ends[first:last] if start < span[0]]
            found += nlargest(_MOST_BY_TIME, near, key=lambda place: name.likeness(names[place]))
        yield sorted(dict.fromkeys(found), key=lambda place: not name.is_beside(names[place]))
