"""Where tasks run: here, or on Ray."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from oddroad.core.errors import OddroadError
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detector import Detector, DetectorOptions
from oddroad.scanning.prefilter import Prefilter, load_prefilter
from oddroad.scanning.settings import ModelIdentity


@dataclass(frozen=True)
class Models:
    detector: Detector
    prefilter: Prefilter | None = None


class Task(Protocol):
    def run(self, models: Models, on_frame: Callable[[], None]) -> Any: ...


AnyTask = TypeVar("AnyTask", bound=Task)


class Runner(Protocol):
    def start(self) -> ModelIdentity:
        """Loads the model."""

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        """Each task with its result, or with an `OddroadError`, in any order. `on_frame` may go uncalled."""


class LocalRunner:
    """Runs tasks in this process. Each of Ray's workers has one too."""

    def __init__(
        self,
        load_detector: Callable[[], Detector],
        load_prefilter: Callable[[Detector], Prefilter | None] | None = None,
        model: str | Path | None = None,
    ) -> None:
        self._load_detector, self._load_prefilter, self._model = load_detector, load_prefilter, model

    @classmethod
    def of(cls, options: DetectorOptions, skips_samples: bool = True) -> "LocalRunner":
        """Where samples are skipped, each result decides the next, so the model takes one frame at a time."""
        if skips_samples:
            return cls(options.load, partial(load_prefilter, options), options.model)
        return cls(replace(options, at_once=MOST_AT_ONCE).load, None, options.model)

    def start(self) -> ModelIdentity:
        detector = self._load_detector()
        prefilter = self._load_prefilter(detector) if self._load_prefilter else None
        self._models = Models(detector, prefilter)
        return ModelIdentity.of(detector, prefilter, self._model)

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        for task in tasks:
            try:
                result = task.run(self._models, on_frame)
            except (
                OddroadError,
                OSError,
            ) as error:  # such as a recording that has vanished; the others go on
                result = OddroadError(str(error))
            yield task, result
