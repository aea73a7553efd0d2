"""The Ray runner's decisions, on a stand-in for a cluster that runs every actor in this process."""

import sys
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
from magenta import MagentaDetector

from oddroad.core.errors import OddroadError
from oddroad.models.published import FOLDER_VARIABLE
from oddroad.scanning import ray_runner
from oddroad.scanning.runner import LocalRunner


class Cluster:
    """`nodes` maps names to resources. An actor waits until a node has room for it."""

    RayError, RayTaskError = ConnectionError, RuntimeError

    def __init__(self, nodes, on_waiting=lambda nodes: None):
        self.resources, self.on_waiting, self.actors, self.node = nodes, on_waiting, [], None

    def kill(self, actor):
        self.actors.remove(actor)

    def nodes(self):
        return [{"NodeID": name, "Alive": True, "Resources": own} for name, own in self.resources.items()]

    def get_runtime_context(self):
        return SimpleNamespace(get_node_id=lambda: self.node)

    def remote(self, kind):
        return SimpleNamespace(
            options=lambda **needs: SimpleNamespace(remote=partial(self._actor, kind, needs))
        )

    def _actor(self, kind, needs):
        worker, actor = kind(), SimpleNamespace(node=None, **needs)
        for name in ("load", "run", "answer"):

            def call(*arguments, method=name):
                reference = partial(getattr(worker, method), *arguments)
                reference.actor = actor
                return reference

            setattr(actor, name, SimpleNamespace(remote=call))
        self.actors.append(actor)
        return actor

    def wait(self, references, timeout):
        for actor in self.actors:
            for name, own in self.resources.items():
                used = sum(other.num_cpus for other in self.actors if other.node == name)
                if actor.node is None and used + actor.num_cpus <= own["CPU"]:
                    actor.node = name
        if any(actor.node is None for actor in self.actors):
            self.on_waiting(self.resources)
        return [reference for reference in references if reference.actor.node][:1], []

    def get(self, reference):
        self.node = reference.actor.node
        if self.node not in self.resources:
            raise self.RayError("its node died")
        return reference()


@pytest.fixture
def run_on(monkeypatch):
    def run(cluster, load=lambda node: MagentaDetector(), dies=None):
        monkeypatch.setitem(sys.modules, "ray", cluster)
        monkeypatch.setitem(sys.modules, "ray.exceptions", cluster)
        monkeypatch.setattr(ray_runner, "ray_session", lambda *_: nullcontext())
        notes, tasks = [], [SimpleNamespace(run=lambda *_: cluster.node) for _ in range(200)]
        runner = ray_runner.RayRunner(
            lambda cores: LocalRunner(lambda: load(cluster.node)), "head", notify=notes.append
        )
        runner.start()
        if dies:
            list(runner.run(tasks, lambda: None))
            del cluster.resources[dies], tasks[1:]
        return {node for _, node in runner.run(tasks, lambda: None)}, notes

    return run


def test_a_gpu_that_the_model_cannot_use_does_not_limit_the_workers(run_on):
    cluster = Cluster({"a": {"CPU": 64, "GPU": 1}})
    run_on(cluster)
    assert sum(actor.node == "a" for actor in cluster.actors) == 32


def test_a_cluster_grows_from_nothing(run_on):
    def grow(nodes):
        nodes.setdefault("abc"[min(len(nodes), 2)], {"CPU": 4})

    nodes, [note] = run_on(Cluster({}, grow))
    assert (nodes, "waiting" in note) == (set("abc"), True)


def test_nodes_without_the_model_are_left_out_and_other_processors_are_not(run_on):
    def load(node):
        if node == "offline":
            raise OddroadError("cannot download")
        detector = MagentaDetector(threshold=float(node == "other"))
        detector.fingerprint = node
        return detector

    nodes, notes = run_on(Cluster({name: {"CPU": 4} for name in ("offline", "intel", "amd", "other")}), load)
    assert nodes == {"intel", "amd"}
    assert [note.split()[2] for note in notes] == ["offline", "other"]
    with pytest.raises(OddroadError, match="cannot download"):
        run_on(Cluster({"offline": {"CPU": 4}}), load)


@pytest.mark.parametrize(("dies", "lives"), ["ab", "ba"])
def test_the_idle_workers_of_a_dead_node_do_not_use_up_a_pieces_attempts(run_on, dies, lives):
    nodes, _ = run_on(Cluster({"a": {"CPU": 16}, "b": {"CPU": 16}}), dies=dies)
    assert nodes == {lives}


def test_workers_are_told_where_the_weights_are(run_on, monkeypatch, tmp_path):
    class Elsewhere(Cluster):
        def get(self, reference):
            with monkeypatch.context() as node:
                node.delenv(FOLDER_VARIABLE)
                return super().get(reference)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(FOLDER_VARIABLE, "weights")
    seen = set()
    run_on(
        Elsewhere({"a": {"CPU": 2}}),
        lambda _: seen.add(ray_runner.os.getenv(FOLDER_VARIABLE)) or MagentaDetector(),
    )
    assert seen == {str(tmp_path / "weights")}
