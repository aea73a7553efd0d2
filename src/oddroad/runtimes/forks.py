"""Runtimes' objects own threads, which a forked process does not inherit."""

import ctypes
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

Native = TypeVar("Native")


class PerProcess(Generic[Native]):
    """What `make` gives, made again in a forked process. There the parent's is never freed: that would hang."""

    def __init__(self, make: Callable[[], Native]) -> None:
        self._make = make
        self._made: Native | None = make()
        _alive.add(self)

    def get(self) -> Native:
        if self._made is None:
            self._made = self._make()
        return self._made

    def abandon(self) -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._made))
        self._made = None


_alive: WeakSet[PerProcess[Any]] = WeakSet()


def _abandon_all() -> None:
    for holder in _alive:
        holder.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
