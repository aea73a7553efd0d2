"""A mixture of Gaussians over the tokens of ordinary roads. Against it a tuned head learns what its anomalies are not.

`python -m oddroad.training.finetuning.other_roads DATA [MODEL]` fits it for a model's backbone, and resumes.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from oddroad.core.files import atomic_path
from oddroad.core.ground import open_road
from oddroad.core.labels import ROAD, VERGE
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.core.scorer import Scores
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.detector import DetectorOptions
from oddroad.media.images.stills import read_image
from oddroad.models.folder import ModelFolder, find_model
from oddroad.models.tensors import packed_weights, read_tensors
from oddroad.scorers import open_folder
from oddroad.training.finetuning.mixture import Mixture, fit_mixture
from oddroad.training.finetuning.tokens import CachedScorer, Tokens, near, passes
from oddroad.training.finetuning.views import Studied, marked_view

SOURCES = {
    "wild/train": 3,
    "idd-lite/leftImg8bit/train": 50,
    "cityscapes/leftImg8bit/train": 40,
    "camvid/train": 25,
}
"""Of each folder, one picture in so many."""
MARKED = 3
"""One picture in so many is also seen enlarged, with drawn marks on its road."""
OFF_GROUND = 0.05
"""The share that is taken of the other tokens."""
COMPONENTS = 1536


def _file(model: ModelFolder) -> Path:
    return Path(__file__).with_name(f"other-roads-{Path(model.info.backbones[0].name).name}.safetensors")


def read_other_roads(model: ModelFolder) -> Mixture | None:
    """None for a backbone that no bundled model has."""
    if not _file(model).is_file():
        return None
    stored = read_tensors(_file(model), "install oddroad again")
    return Mixture(**{name: array.astype(np.float32) for name, array in stored.items()})


def _views(path: Path, scorer: CachedScorer, number: int) -> Iterator[Scores]:
    image = read_image(path)
    yield (scores := scorer(image))
    if number % MARKED == 0 and scores.layout is not None:
        sample = Sample(path.name, image.copy, np.zeros(image.shape[:2], np.uint8).copy)
        frame = Studied(sample, open_road(scores.layout), False)
        yield scorer(marked_view(frame, np.random.default_rng(number))[0])


def _ordinary_tokens(scores: Scores, rng: Generator) -> Iterator[Tokens]:
    """What the model flags is left out: it may be a real thing, which a user may want to teach."""
    assert scores.layout is not None
    for tokens, ground, flagged in passes(scores, np.isin(scores.layout, (ROAD, VERGE)), scores.score > 0):
        yield tokens[((ground > 0.3) | (rng.random(ground.shape) < OFF_GROUND)) & ~near(flagged)]


def make_other_roads(data: Path, model: ModelFolder) -> None:
    scorer, rng = CachedScorer(open_folder(model, DetectorOptions())), np.random.default_rng(0)
    paths = [path for name, every in SOURCES.items() for path in pictures(data / name, "**/*")[::every]]
    with progress_bar() as bar:
        tokens = [
            some
            for number, path in enumerate(bar.track(paths, description="other roads"))
            for scores in _views(path, scorer, number)
            for some in _ordinary_tokens(scores, rng)
        ]
    mixture = fit_mixture(np.concatenate(tokens), COMPONENTS, rng)
    with atomic_path(_file(model)) as scratch:
        scratch.write_bytes(packed_weights(vars(mixture)))
    print(f"{len(mixture.centres)} components, from {sum(map(len, tokens))} tokens of {len(paths)} pictures")


if __name__ == "__main__":
    make_other_roads(Path(sys.argv[1]), find_model(sys.argv[2] if sys.argv[2:] else "default"))
