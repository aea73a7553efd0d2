"""Keeps the bundled models: every graph up to date, and every part stored once.

python -m oddroad.training.bundle                      after a change to a network's code
python -m oddroad.training.bundle NAME=FOLDER ...      to add or replace models; NAME= removes one
"""

import shutil
import sys
from pathlib import Path

from oddroad.models.folder import (
    BUNDLED,
    FORMAT,
    GRAPH,
    INT8_RANGES,
    WEIGHTS,
    ModelFolder,
    SharedPart,
    bundled_names,
    find_model,
)
from oddroad.models.graphs import NoGraph, check_has_graph, graph_settings, read_graph
from oddroad.models.tensors import Arrays, serialised, write_weights
from oddroad.nn.graphs import make_graph


def parts_of(weights: Arrays) -> dict[str, bytes]:
    """By the start of their names, the tensors of each child of a method that has any numbers."""
    prefixes = sorted(
        {name[: name.index(".") + 1] for name, array in weights.items() if "." in name and array.size}
    )
    return {
        prefix: serialised({n: a for n, a in weights.items() if n.startswith(prefix)}) for prefix in prefixes
    }


def needs_graph(folder: ModelFolder) -> bool:
    try:
        check_has_graph(folder)
    except NoGraph:
        return False
    return folder.info.scope != "part" or folder.info.method == "inpainter"


def _precedence(folder: ModelFolder) -> tuple[bool, bool]:
    """Sorts parts first, and last the models that only take another's weights."""
    return folder.info.scope != "part", "weights" in folder.info.recipe


def bundle(changes: dict[str, Path | None]) -> None:
    models = {name: find_model(name) for name in bundled_names() if name not in changes}
    models |= {name: find_model(path) for name, path in changes.items() if path}
    # All are read before any is written, since they draw on each other.
    parts = {name: parts_of(folder.weights) for name, folder in models.items()}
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
        write_weights(
            {n: a for n, a in source.weights.items() if not n.startswith(tuple(shared))}, target / WEIGHTS
        )
        if source.int8_ranges:
            (target / INT8_RANGES).write_bytes(source.int8_ranges.read_bytes())
        else:
            (target / INT8_RANGES).unlink(missing_ok=True)
        if needs_graph(source):
            make_graph(source.info.method, graph_settings(source.info)).write(target / GRAPH)
        source.info.model_copy(update={"format": FORMAT, "shared": shared}).write(target)
    for path in BUNDLED.glob("*.zip"):
        about = read_graph(path).about
        make_graph(about.method, about.settings).write(path)


if __name__ == "__main__":
    pairs = (argument.split("=", 1) for argument in sys.argv[1:])
    bundle({name: Path(folder) if folder else None for name, folder in pairs})
