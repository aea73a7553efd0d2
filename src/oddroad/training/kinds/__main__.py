"""Teaches the kind head, from the root of a checkout. It resumes from the examples in RUN.

python -m oddroad.training.kinds DATA RUN MODEL...

The first model's tokens teach it, and each model's folder gets it, so they must share a backbone.
"""

import sys
from pathlib import Path

import numpy as np

from oddroad.core.files import atomic_path
from oddroad.models.folder import KIND_HEAD, ModelFolder, find_model
from oddroad.models.tensors import Arrays, read_tensors, serialised
from oddroad.training.kinds.examples import Examiner, Example
from oddroad.training.kinds.fitting import figures, fit_head
from oddroad.training.kinds.scenes import SceneMaker

ROUNDS = 50
SCENES = {SceneMaker.pasted: 65, SceneMaker.real: 28, SceneMaker.photograph: 7}
"""In each round."""


def gather(data: Path, run: Path, folder: ModelFolder) -> Arrays:
    paths = [run / f"examples-{number}.safetensors" for number in range(ROUNDS)]
    if missing := [(number, path) for number, path in enumerate(paths) if not path.is_file()]:
        maker, examine = SceneMaker(data), Examiner(folder)
    for number, path in missing:
        rng = np.random.default_rng(number)
        scenes = (make(maker, rng) for make, count in SCENES.items() for _ in range(count))
        columns = zip(*(example for scene in scenes for example in examine(scene, rng)), strict=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(serialised(dict(zip(Example._fields, map(np.array, columns), strict=True))))
        print(f"round {number + 1} of {ROUNDS}", flush=True)
    rounds = [read_tensors(path, "delete it") for path in paths]
    return {name: np.concatenate([one[name] for one in rounds]) for name in Example._fields}


def main(data: str, run: str, *models: str) -> None:
    folders = [find_model(model) for model in models]
    examples = gather(Path(data), Path(run), folders[0])
    for fold in range(2):
        held = examples["fold"] == fold
        taught, unseen = ({name: column[rows] for name, column in examples.items()} for rows in (~held, held))
        print(f"Fold and seed {fold}: {figures(fit_head(taught, fold), unseen)}", flush=True)
    head = fit_head(examples, 0)
    for folder in folders:
        with atomic_path(folder.path / KIND_HEAD) as scratch:
            scratch.write_bytes(head.packed())


if __name__ == "__main__":
    main(*sys.argv[1:])
