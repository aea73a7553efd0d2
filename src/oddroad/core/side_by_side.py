"""Several frames at once. Threads that each have a frame wait for each other less than those that share one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TypeVar

MOST_AT_ONCE = 4
"""What the commands ask for. Each frame in hand takes memory."""

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def side_by_side(
    work: Callable[[Item], Outcome], items: Iterable[Item], at_once: int
) -> Generator[tuple[Item, Callable[[], Outcome]], None, None]:
    """Each item in its turn, with a function that gives its outcome or raises its error.

    One at a time, nothing is read or done ahead, as a live source needs.
    """
    if at_once == 1:
        yield from ((item, partial(work, item)) for item in items)
        return
    threads, begun = ThreadPoolExecutor(at_once, "frame"), deque[tuple[Item, Callable[[], Outcome]]]()
    try:
        for item in items:
            begun.append((item, threads.submit(work, item).result))
            if len(begun) > at_once:
                yield begun.popleft()
        yield from begun
    finally:
        threads.shutdown(cancel_futures=True)


def outcomes(work: Callable[[Item], Outcome], items: Iterable[Item], at_once: int) -> list[Outcome]:
    with closing(side_by_side(work, items, at_once)) as begun:
        return [outcome() for _, outcome in begun]
