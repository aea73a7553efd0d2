"""Keeps the bundled models: every graph up to date, and every part stored once.

python -m oddroad.training.bundle                      after a change to a network's code
python -m oddroad.training.bundle NAME=FOLDER ...      to add or replace models; NAME= removes one
"""

import shutil
import sys
from pathlib import Path

from oddroad.models.folder import BUNDLED, ModelFolder, bundled_names, find_model, write_model
from oddroad.models.info import SharedPart
from oddroad.models.tensors import Arrays, serialised
from oddroad.nn.graphs import make_graph
from oddroad.nn.methods import build_method


def parts_of(weights: Arrays) -> dict[str, bytes]:
    """By the start of their names, the tensors of each child of a method that has any numbers."""
    prefixes = sorted(
        {name[: name.index(".") + 1] for name, array in weights.items() if "." in name and array.size}
    )
    return {
        prefix: serialised({n: a for n, a in weights.items() if n.startswith(prefix)}) for prefix in prefixes
    }


def _precedence(folder: ModelFolder) -> tuple[bool, bool]:
    """Sorts parts first, and last the models that only take another's weights."""
    recipe = folder.info.recipe
    return folder.info.scope != "part", "weights" in recipe and not recipe["train"]["steps"]


def bundle(changes: dict[str, Path | None]) -> None:
    models = {name: find_model(name) for name in bundled_names() if name not in changes}
    models |= {name: find_model(path) for name, path in changes.items() if path}
    # All are read before any is written, since they draw on each other.
    parts = {name: parts_of(folder.weights) for name, folder in models.items()}
    prefilters = {name: find_model(name).info.prefilter for name in bundled_names()}
    for name in changes.keys() - models.keys():
        shutil.rmtree(BUNDLED / name)
    owners: dict[bytes, SharedPart] = {}
    for name in sorted(models, key=lambda name: (_precedence(models[name]), len(parts[name]), name)):
        source, target = models[name], BUNDLED / name
        shared = {prefix: owners[part] for prefix, part in parts[name].items() if part in owners}
        owners = (
            dict.fromkeys(parts[name].values(), SharedPart(model=name, weights_hash=source.weights_hash))
            | owners
        )
        weights = {n: a for n, a in source.weights.items() if not n.startswith(tuple(shared))}
        if prefilter := prefilters.get(name):
            prefilter = prefilter.model_copy(update={"threshold": source.info.decision.threshold})
        info, graph = source.info.model_copy(update={"shared": shared, "prefilter": prefilter}), None
        if not info.eager_only:
            method = build_method(info.method, info.settings, name)
            info, graph = (
                info.model_copy(update={"cut_points": method.cut_points()}),
                make_graph(info.method, info.settings),
            )
        write_model(target, info, weights, graph, source.extras)


if __name__ == "__main__":
    pairs = (argument.split("=", 1) for argument in sys.argv[1:])
    bundle({name: Path(folder) if folder else None for name, folder in pairs})
