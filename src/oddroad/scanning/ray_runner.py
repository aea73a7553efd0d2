"""Spreads tasks over Ray actors, each of which loads the model once."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from oddroad.core.errors import OddroadError
from oddroad.detector import DetectorOptions
from oddroad.models.published import FOLDER_VARIABLE
from oddroad.runtimes import PRECISION_VARIABLE
from oddroad.scanning.ray_session import LOCAL, ray_session
from oddroad.scanning.runner import AnyTask, LocalRunner, Task
from oddroad.scanning.settings import ModelIdentity

_ATTEMPTS = 3
_REPLAN_SECONDS = 5
_CORES_A_WORKER = 2
_ROLL_CALL = object()
"""In place of a task: the worker is only asked whether it is alive."""

Resources = Mapping[str, float]
MakeRunner = Callable[[int], LocalRunner]
"""Runs in each worker, and is given its number of cores."""


class Plan(NamedTuple):
    workers: int
    cores: int
    gpus: int


def _total(nodes: Iterable[Resources], kind: str) -> int:
    return int(sum(node.get(kind, 0) for node in nodes))


def plan_workers(nodes: Sequence[Resources], wanted: int | None, on_gpus: bool, may_grow: bool) -> Plan:
    """A cluster that `may_grow` is asked for more than it holds, since waiting workers are what makes it grow."""
    cpus, gpus = [int(node.get("CPU", 0)) for node in nodes], _total(nodes, "GPU") * on_gpus
    cores = _CORES_A_WORKER
    if any(cpus):  # a worker that fits on no node would wait for ever
        cores = max(1, min(cores, max(cpus), sum(cpus) // (wanted or gpus or 1)))
    room = gpus if on_gpus else sum(own // cores for own in cpus)
    return Plan(wanted or max(1, room + may_grow * (1 + room // 4)), cores, int(on_gpus))


def runner_in_worker(options: DetectorOptions, skips_samples: bool, cores: int) -> LocalRunner:
    return LocalRunner.of(replace(options, threads=cores), skips_samples)


class _Worker:
    def load(self, make_runner: MakeRunner, cores: int, variables: dict[str, str]) -> tuple[str, Any]:
        """Its node, and the model or why there is none."""
        import ray

        for name, value in variables.items():
            os.environ.setdefault(name, value)
        node = ray.get_runtime_context().get_node_id()
        try:
            self._runner = make_runner(cores)
            return node, self._runner.start()
        except (OddroadError, OSError) as error:
            return node, error

    def run(self, task: Task) -> Any:
        [(_, result)] = self._runner.run([task], lambda: None)
        return result

    def answer(self) -> None:
        pass


class RayRunner:
    """Use as a context manager. `device` is the model's option of that name."""

    def __init__(
        self,
        make_runner: MakeRunner,
        address: str = LOCAL,
        workers: int | None = None,
        device: str = "auto",
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._make_runner, self._notify = make_runner, notify
        self._address, self._workers, self._device = address, workers, device
        self._session = ExitStack()
        self._model: ModelIdentity | None = None
        self._on_gpus = False
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, Any]] = {}
        """A pending result: its actor, and its task or None if it is loading."""
        self._unfit: list[Any] = []
        """Actors without the model. They keep their place, so that Ray puts the next ones elsewhere."""
        self._unfit_nodes: set[str] = set()
        self._failed_starts = 0

    def __enter__(self) -> "RayRunner":
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def start(self) -> ModelIdentity:
        # A local Ray is told that it has a core for each worker, so that it never leaves one waiting.
        told = max(self._workers, os.cpu_count() or 1) if self._workers and self._address == LOCAL else None
        self._session.enter_context(ray_session(self._address, told))
        cpus, gpus = (_total(self._nodes().values(), kind) for kind in ("CPU", "GPU"))
        needs_gpus = self._device.startswith("cuda") and self._address != LOCAL
        self._on_gpus = needs_gpus or (self._device != "cpu" and gpus >= 1)
        if not cpus or (needs_gpus and not gpus):
            self._notify(f"waiting for the cluster to start a node{' with a GPU' * needs_gpus}")
        while self._model is None:
            if not self._busy:  # one loads alone, so that the model is downloaded and compiled once
                self._add_worker(self._plan())
            self._next_result()
        self._on_gpus = self._on_gpus and self._model.is_on_gpu
        return self._model

    def run(self, tasks: Iterable[AnyTask], on_frame: Callable[[], None]) -> Iterator[tuple[AnyTask, Any]]:
        waiting = deque(tasks)
        unfinished = len(waiting)
        deaths: Counter[int] = Counter()
        while unfinished:
            plan = self._plan()
            while len(self._idle) + len(self._busy) < min(plan.workers, unfinished):
                self._add_worker(plan)
            while waiting and self._idle:
                actor, task = self._idle.pop(), waiting.popleft()
                self._busy[actor.run.remote(task)] = actor, task
            task, result = self._next_result()
            if task is None:
                continue
            if result is None:
                deaths[id(task)] += 1
                if deaths[id(task)] < _ATTEMPTS:
                    self._notify("a worker died, so another does its piece again")
                    waiting.appendleft(task)
                    continue
                result = OddroadError(f"{_ATTEMPTS} workers died on it")
            unfinished -= 1
            yield task, result

    def _nodes(self) -> dict[str, Resources]:
        import ray

        return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}

    def _plan(self) -> Plan:
        return plan_workers([*self._nodes().values()], self._workers, self._on_gpus, self._address != LOCAL)

    def _add_worker(self, plan: Plan) -> None:
        import ray

        actor: Any = ray.remote(_Worker).options(num_cpus=plan.cores, num_gpus=plan.gpus).remote()
        variables = {PRECISION_VARIABLE: os.environ.get(PRECISION_VARIABLE, "")}
        if folder := os.environ.get(FOLDER_VARIABLE):
            variables[FOLDER_VARIABLE] = str(Path(folder).absolute())
        self._busy[actor.load.remote(self._make_runner, plan.cores, variables)] = actor, None

    def _next_result(self) -> tuple[Any, Any]:
        """Waits a while for any worker. The task is None if none finished one; the result, if the worker died."""
        import ray
        from ray.exceptions import RayError, RayTaskError

        ready, _ = ray.wait(list(self._busy), timeout=_REPLAN_SECONDS)
        if not ready:
            return None, None
        actor, task = self._busy.pop(ready[0])
        try:
            result = ray.get(ready[0])
        except RayTaskError:
            raise  # a fault in the code, which another worker would only repeat
        except RayError as error:
            ray.kill(actor)
            if task is _ROLL_CALL:
                return None, None
            if task is None:
                self._note_failed_start(error)
            # Its whole node may be gone, and idle workers there must not use up a task's attempts.
            self._busy |= {idle.answer.remote(): (idle, _ROLL_CALL) for idle in self._idle}
            self._idle.clear()
            return task, None
        if task is None:
            self._welcome(actor, *result)
        else:
            self._idle.append(actor)
        return (None, None) if task is _ROLL_CALL else (task, result)

    def _note_failed_start(self, error: Exception) -> None:
        self._failed_starts += 1
        if self._failed_starts >= _ATTEMPTS * (self._plan().workers if self._model else 1):
            cause = str(error).strip().splitlines()[-1]
            raise OddroadError(f"Ray's workers die on starting; is oddroad installed on each node? {cause}")

    def _welcome(self, actor: Any, node: str, loaded: ModelIdentity | Exception) -> None:
        if isinstance(loaded, ModelIdentity):
            self._model = self._model or loaded
            if loaded.fingerprint == self._model.fingerprint:
                self._idle.append(actor)
                self._failed_starts = 0
                return
            loaded = OddroadError("it has another model, or another version of oddroad")
        is_news = node not in self._unfit_nodes
        self._unfit.append(actor)
        self._unfit_nodes.add(node)
        needed = "GPU" if self._on_gpus else "CPU"
        nodes = {name for name, resources in self._nodes().items() if resources.get(needed)}
        is_working = self._idle or any(task is not None for _, task in self._busy.values())
        if nodes <= self._unfit_nodes and not is_working:
            raise loaded
        if is_news:
            self._notify(f"Ray's node {node[:8]} is left out: {loaded}")
