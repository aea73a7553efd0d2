"""A folder of RGBA pictures to paste, sorted into kinds by a list."""

import json
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.training.synthesis.shapes import Cutout


class Cutouts:
    """`kinds` is JSON from a kind, such as "animals", to file names without their suffix."""

    def __init__(self, folder: Path, kinds: Path | None) -> None:
        if kinds is None:
            raise UsageError(
                "cutouts need cutout_kinds, since people and vehicles among them are no outliers"
            )
        paths = {path.stem: path for path in pictures(folder)}
        try:
            self.paths = {
                kind: [paths[name] for name in names]
                for kind, names in json.loads(kinds.read_bytes()).items()
            }
        except KeyError as missing:
            raise OddroadError(f"{folder} lacks the cut-out {missing}, which {kinds} lists") from None
        except (OSError, ValueError) as error:
            raise OddroadError(f"{kinds}: cannot read the kinds of cut-out: {error}") from None

        self.files = [kinds, *(path for paths in self.paths.values() for path in paths)]

    def pick(self, kind: str, rng: Generator) -> Cutout:
        if not (paths := self.paths.get(kind)):
            raise UsageError(f"cutout_kinds lists no {kind}")
        return read_cutout(paths[rng.integers(len(paths))])


def read_cutout(path: Path) -> Cutout:
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("RGBA"), np.float32)
    # Eroded, since a rim of the old background would give the paste away.
    return pixels[..., :3], cv2.erode(pixels[..., 3], np.ones((3, 3), np.uint8)) / 255
