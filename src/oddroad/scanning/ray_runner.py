"""Spreads tasks over Ray actors, each of which loads the model once."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, UsageError
from oddroad.detector import Detector, DetectorOptions
from oddroad.scanning.ray_session import LOCAL, ray_session
from oddroad.scanning.runner import AnyTask, Task, attempt
from oddroad.scanning.settings import ModelIdentity

_CORES_A_WORKER = 2
_ATTEMPTS = 3
_PATH_OPTIONS = ("model", "inpainter", "ignore_mask", "segmenter", "class_map")


def with_absolute_paths(options: DetectorOptions) -> DetectorOptions:
    """A cluster's workers run in another folder."""
    named = {name: getattr(options, name) for name in _PATH_OPTIONS}
    paths: dict[str, Any] = {
        name: Path(value).absolute()
        for name, value in named.items()
        if isinstance(value, str | Path) and Path(value).exists()  # else it is a model's name
    }
    return replace(options, **paths)


def load_in_worker(options: DetectorOptions, cores: int) -> Detector:
    return replace(options, threads=cores).load()


class _Worker:
    def load(self, load_detector: Callable[[int], Detector], cores: int) -> Any:
        try:
            self._detector = load_detector(cores)
        except (OddroadError, OSError) as error:
            return error
        return ModelIdentity.of(self._detector)

    def run(self, task: Task) -> Any:
        return attempt(task, self._detector, lambda: None)


class RayRunner:
    """Use as a context manager. `load_detector` runs in each worker, and is given its number of cores."""

    def __init__(
        self,
        load_detector: Callable[[int], Detector],
        address: str = LOCAL,
        workers: int | None = None,
        use_gpus: bool = True,
    ) -> None:
        self._load_detector = load_detector
        self._address, self._workers, self._use_gpus = address, workers, use_gpus
        self._session = ExitStack()
        self._model: ModelIdentity | None = None
        self._idle: list[Any] = []
        self._busy: dict[
            Any, tuple[Any, Any]
        ] = {}  # a pending result: its actor, and its task or None if loading
        self._failed_loads = 0

    def __enter__(self) -> "RayRunner":
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def start(self) -> ModelIdentity:
        # A local Ray is told that it has a core for each worker, so that it never leaves one waiting.
        cpus = max(self._workers, os.cpu_count() or 1) if self._workers and self._address == LOCAL else None
        self._session.enter_context(ray_session(self._address, cpus))
        self._plan_workers()
        # The first loads alone, so that the model is downloaded and compiled once.
        self._add_worker()
        while self._model is None:
            self._next_result()
        return self._model

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        waiting = deque(tasks)
        unfinished = len(waiting)
        deaths: Counter[int] = Counter()
        while unfinished:
            while len(self._idle) + len(self._busy) < min(self._worker_count, unfinished):
                self._add_worker()
            while waiting and self._idle:
                actor, task = self._idle.pop(), waiting.popleft()
                self._busy[actor.run.remote(task)] = actor, task
            task, result = self._next_result()
            if task is None:
                continue
            if result is None:
                deaths[id(task)] += 1
                if deaths[id(task)] < _ATTEMPTS:
                    waiting.appendleft(task)
                    continue
                result = OddroadError(f"{_ATTEMPTS} workers died on it")
            unfinished -= 1
            yield task, result

    def _plan_workers(self) -> None:
        import ray

        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0)) * self._use_gpus
        self._gpus = int(gpus > 0)
        self._cores = max(1, min(_CORES_A_WORKER, cpus // (self._workers or gpus or 1)))
        self._worker_count = self._workers or gpus or max(1, cpus // self._cores)

    def _add_worker(self) -> None:
        import ray

        actor: Any = ray.remote(_Worker).options(num_cpus=self._cores, num_gpus=self._gpus).remote()
        self._busy[actor.load.remote(self._load_detector, self._cores)] = actor, None

    def _next_result(self) -> tuple[Any, Any]:
        """Waits for any worker. The task is None if it was loading, and the result is None if it died."""
        import ray
        from ray.exceptions import RayError, RayTaskError

        [ready], _ = ray.wait(list(self._busy))
        actor, task = self._busy.pop(ready)
        try:
            result = ray.get(ready)
        except RayTaskError:
            raise  # a fault in the code, which another worker would only repeat
        except RayError as error:
            ray.kill(actor)
            if task is None:
                self._note_failed_load(error)
            return task, None
        if task is None:
            self._accept_model(result)
        self._idle.append(actor)
        return task, result

    def _note_failed_load(self, error: Exception) -> None:
        self._failed_loads += 1
        if self._failed_loads >= _ATTEMPTS * self._worker_count:
            cause = str(error).strip().splitlines()[-1]
            raise OddroadError(f"Ray's workers die on starting; is oddroad installed on each node? {cause}")
        if self._model is None:
            self._add_worker()

    def _accept_model(self, loaded: ModelIdentity | Exception) -> None:
        if isinstance(loaded, Exception):
            raise loaded
        if self._model not in (None, loaded):
            raise UsageError(
                "Ray's workers loaded different models: give every node the same model and runtime"
            )
        self._model, self._failed_loads = loaded, 0
