"""Where tasks run: here, or on Ray."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from oddroad.core.errors import OddroadError
from oddroad.detector import Detector
from oddroad.scanning.settings import ModelIdentity


class Task(Protocol):
    def run(self, detector: Detector, on_frame: Callable[[], None]) -> Any: ...


AnyTask = TypeVar("AnyTask", bound=Task)


class Runner(Protocol):
    def start(self) -> ModelIdentity:
        """Loads the model."""

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        """Each task with its result, or with an `OddroadError`, in any order. `on_frame` may go uncalled."""


class LocalRunner:
    def __init__(self, load_detector: Callable[[], Detector]) -> None:
        self._load_detector = load_detector

    def start(self) -> ModelIdentity:
        self._detector = self._load_detector()
        return ModelIdentity.of(self._detector)

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        for task in tasks:
            yield task, attempt(task, self._detector, on_frame)


def attempt(task: Task, detector: Detector, on_frame: Callable[[], None]) -> Any:
    """A recording that has vanished or cannot be read is the task's result, so that the others go on."""
    try:
        return task.run(detector, on_frame)
    except (OddroadError, OSError) as error:
        return OddroadError(str(error))
