"""Ordinary frames with no labels: a segmenter's classes stand in for them, and notes correct those."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.cache import Cache, identity
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.labels import NORMAL, codes
from oddroad.core.sample import Sample
from oddroad.core.schema import read_json
from oddroad.datasets.training_sets.notes import FrameNotes, NotedSample, apply_notes
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.media.images.stills import read_image
from oddroad.models.folder import WEIGHTS, find_model
from oddroad.runtimes.fitting import fit_frame

if TYPE_CHECKING:
    from torch import Tensor

    from oddroad.nn.networks.segmenters import Segmentation

PIXELS = 378 * 672
SURE = 0.7
"""Below this probability, a pixel is only known to be normal."""


class Labeller:
    def __init__(self, model: str) -> None:
        self.folder = find_model(model)
        if "segmenter" not in self.folder.info.settings:
            raise UsageError(f"labeller: {self.folder.name} has no segmenter")
        self.weights = self.folder.path / WEIGHTS

    @cached_property
    def _segmenter(self) -> Callable[["Tensor"], "Segmentation"]:
        from oddroad.nn.weights import load_method
        from oddroad.training.data.crop_cache import frozen_runner

        method = load_method(self.folder)
        segmenter, backbone = method.get_submodule("segmenter"), method.token_backbone()
        tokens = frozen_runner(backbone) if backbone else lambda _: None
        return lambda image: segmenter(image, tokens(image))

    def _segment(self, path: Path) -> bytes:
        import torch

        from oddroad.nn.methods.base import to_image

        frame = read_image(path)
        image = to_image(torch.from_numpy(fit_frame(frame, PIXELS))[None])
        with torch.no_grad():
            chance, best = self._segmenter(image).logits[0].float().softmax(0).max(0)
        classes = np.array(codes(self.folder.info.settings["segmenter"]["classes"]), np.uint8)
        labels = np.where(chance.numpy() > SURE, classes[best.numpy()], np.uint8(NORMAL))
        full = cv2.resize(labels, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.imencode(".png", full)[1].tobytes()

    def __call__(self, path: Path, notes: FrameNotes) -> NDArray[np.uint8]:
        key = identity(path, self.folder.weights_hash, PIXELS, SURE)
        png = Cache("labels").get_or_make(key, partial(self._segment, path))
        return apply_notes(
            np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)), notes
        )


def read_unlabelled(
    root: Path, splits: Sequence[str], model: str, notes_file: Path | None, around: str | None
) -> list[Sample]:
    """A split other than "train" is a subfolder. With `around`, only the frames that have such notes."""
    all_notes = read_json(notes_file, dict[str, FrameNotes]) if notes_file else {}
    labeller = Labeller(model)
    samples: list[Sample] = []
    patterns = ("**/*" if split == "train" else f"{split}/**/*" for split in splits)
    for path in (path for pattern in patterns for path in pictures(root, pattern)):
        name = path.relative_to(root).as_posix()
        notes = all_notes.get(name, FrameNotes())
        readers = partial(read_image, path), partial(labeller, path, notes)
        files = (path, labeller.weights, *([notes_file] if notes_file else []))
        if around is None:
            samples.append(Sample(name, *readers, files=files))
        elif places := notes.places(around):
            samples.append(NotedSample(name, *readers, files=files, places=places))
    if not samples:
        raise OddroadError(f"{root}: no images{f' with noted {around}' if around else ''}")
    return samples
