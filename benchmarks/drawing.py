"""The inpainter and the synthesisers on held-out frames, beside simple fills.

Usage: python benchmarks/drawing.py DATA [SHEET.png]
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from oddroad.core.labels import LABELS
from oddroad.datasets.training_sets.semantic import read_semantic
from oddroad.models.folder import find_model
from oddroad.nn.methods.base import to_image
from oddroad.nn.methods.dacup.reconstruction import blur
from oddroad.nn.methods.inpainter.method import random_strokes
from oddroad.nn.methods.synboost.synthesiser import (
    PERCEPTUAL_TAPS,
    classes_of,
    condition_of,
    one_hot,
    perceptual_terms,
)
from oddroad.nn.networks.layers import masked_mean, to_bytes
from oddroad.nn.networks.vgg import Vgg, VggSettings
from oddroad.nn.weights import load_method, load_published_parts

HEIGHT, WIDTH = 208, 272


def held_out(data):
    for layout, folder in {"camvid": "camvid", "kitti": "kitti", "idd": "idd-lite"}.items():
        samples = read_semantic(layout, data / folder, "val")
        for sample in samples[:: len(samples) // 12][:12]:
            image, labels = sample.image(), sample.labels()
            size = (round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT)
            middle = np.s_[:, (size[0] - WIDTH) // 2 : (size[0] + WIDTH) // 2]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)[middle]
            labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)[middle]
            yield (
                to_image(torch.from_numpy(image)[None]),
                torch.from_numpy(labels)[None],
            )


def as_array(image):
    return to_bytes(image[0]).permute(1, 2, 0).contiguous().numpy()


def texture(picture, hole):
    return masked_mean((picture - blur(picture, 1)).abs(), hole).mean()


def draw(method, labels, photo):
    classes = method.settings.synthesiser.classes
    return method.synthesiser(condition_of(classes_of(labels, classes), len(classes)), photo)[0]


@torch.no_grad()
def main(data, sheet=None):
    torch.manual_seed(0)
    inpainter = load_method(find_model("inpainter")).inpainter
    generators = {name: load_method(find_model(name)) for name in ("synthesiser", "synthesiser-light")}
    vgg = Vgg(VggSettings(), PERCEPTUAL_TAPS)
    load_published_parts(vgg)
    errors, rows = defaultdict(list), []
    for photo, labels in held_out(Path(data)):
        hole = random_strokes(photo, 0.4, fewest=1)
        telea = cv2.inpaint(as_array(photo), hole[0, 0].byte().numpy(), 3, cv2.INPAINT_TELEA)
        fills = {
            "mean colour": torch.lerp(photo, masked_mean(photo, 1 - hole), hole),
            "Telea": to_image(torch.from_numpy(telea)[None]),
            "inpainter": inpainter(photo, hole),
        }
        for name, fill in fills.items():
            errors[f"L1 in the hole, of 255: {name}"].append(
                255 * masked_mean((fill - photo).abs(), hole).mean()
            )
            errors[f"fine texture in the hole, against the photograph's: {name}"].append(
                texture(fill, hole) / texture(photo, hole)
            )
        # Each class in its mean colour in this very photograph, which is the strongest form of that baseline.
        flat = sum(mask * masked_mean(photo, mask) for mask in one_hot(labels, len(LABELS)).split(1, 1))
        drawn = {"class colours": flat} | {
            name: draw(method, labels, photo) for name, method in generators.items()
        }
        for name, picture in drawn.items():
            errors[f"perceptual error: {name}"].append(
                sum(term.mean() for term in perceptual_terms(vgg, picture, photo))
            )
        rows.append(np.hstack([as_array(picture) for picture in (photo, *fills.values(), *drawn.values())]))
    for name, values in errors.items():
        print(f"{name} {np.mean(values):.3f} ({len(values)} frames)")
    if sheet:
        Image.fromarray(np.vstack(rows[::6])).save(sheet)


if __name__ == "__main__":
    main(*sys.argv[1:])
