"""How many workers of what size a cluster gets. It is asked again as the cluster changes."""

from collections.abc import Mapping
from typing import NamedTuple

_CORES_A_WORKER = 2


class Plan(NamedTuple):
    workers: int
    cores: int
    gpus: int


def plan_workers(resources: Mapping[str, float], wanted: int | None, on_gpus: bool, may_grow: bool) -> Plan:
    """A cluster that `may_grow` is asked for more than it holds, since waiting workers are what makes it grow."""
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0)) * on_gpus
    cores = max(1, min(_CORES_A_WORKER, cpus // (wanted or gpus or 1))) if cpus else _CORES_A_WORKER
    room = gpus if on_gpus else cpus // cores
    return Plan(wanted or max(1, room + may_grow * (1 + room // 4)), cores, int(on_gpus))
