"""Which files may come just before another, by their names alone."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from oddroad.media.context import time_in_name

# A number after one of these words says whose file it is, and does not count clips.
_NUMBER = re.compile(r"(?:cam|camera|ch|channel|car|robot|vehicle|boat|day|week)[-_ ]?\d{1,2}(?!\d)|(\d+)")
# GoPro puts the chapter before the video's number, and older models give the first chapter none.
_GOPRO = re.compile(r"^g(?:opr|[hxp](\d\d))(\d{4})(?=\.)")
_SUFFIXES = re.compile(r"\.(mp4|mov|mkv|avi|ts|bag|mcap|db3)\.\w+$|\.\w{2,5}$")
_MOST_BY_TIME = 6


@dataclass(frozen=True)
class Name:
    folder: Path
    series: str
    """The path without its numbers."""
    numbers: tuple[int, ...]
    time: datetime | None

    @classmethod
    def of(cls, path: Path) -> "Name":
        name = _GOPRO.sub(lambda match: f"gopro{match[2]}-{match[1] or 0}", path.name.lower())
        # The last file may have another suffix, as its recorder did not finish it.
        text = f"{path.parent.as_posix().lower()}/{_SUFFIXES.sub('', name)}"
        series = _NUMBER.sub(lambda match: "#" if match[1] else match[0], text)
        return cls(
            path.parent, series, tuple(map(int, filter(None, _NUMBER.findall(text)))), time_in_name(path)
        )

    def counts_on_from(self, other: "Name") -> bool:
        """In one folder, and alike but for a number that is one higher."""
        is_beside = (self.folder, self.series) == (other.folder, other.series)
        return is_beside and other.numbers in self.one_lower()

    def one_lower(self) -> list[tuple[int, ...]]:
        numbers = self.numbers
        return [(*numbers[:place], number - 1, *numbers[place + 1 :]) for place, number in enumerate(numbers)]


def predecessors(names: Sequence[Name], durations: Sequence[float], slack: float) -> list[list[int]]:
    """For each name, the places of the few that are worth comparing with it.

    They are the one before it in its series, those with a number that is one lower, and, since dash cameras
    name a clip otherwise after a jolt, any in its folder or one beside it that ends as it begins.
    """
    places = {(name.series, name.numbers): place for place, name in enumerate(names)}
    in_order = sorted(places)
    ends = defaultdict(list)
    for place, (name, duration) in enumerate(zip(names, durations, strict=True)):
        if name.time:
            ends[name.folder.parent].append((name.time + timedelta(seconds=duration), place))
    for beside in ends.values():
        beside.sort()

    def before(name: Name) -> list[int]:
        rank = bisect_left(in_order, (name.series, name.numbers))
        keys = in_order[max(0, rank - 1) : rank]
        keys += ((name.series, numbers) for numbers in name.one_lower())
        found = [places[key] for key in keys if key[0] == name.series and key in places]
        if name.time:
            beside, reach = ends[name.folder.parent], timedelta(seconds=slack)
            first = bisect_left(beside, (name.time - reach,))
            near = beside[first : bisect_right(beside, (name.time + reach, len(names)))]
            found += [place for _, place in near if (names[place].time or name.time) < name.time][
                :_MOST_BY_TIME
            ]
        return list(dict.fromkeys(found))

    return [before(name) for name in names]
