"""On the held-out frames of the training sets: false alarms, and the quality of the segmenter.

Usage: python benchmarks/clean_frames.py DATA MODEL...
A model that is only a segmenter gets its IoU; any other gets its objects a frame.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch

import oddroad
from oddroad.core.labels import allowed_classes
from oddroad.models.folder import find_model
from oddroad.nn.methods.base import to_image
from oddroad.nn.weights import load_method
from oddroad.runtimes.base import fit_frame
from oddroad.training.datasets.semantic import read_semantic
from oddroad.training.store import frozen_runner

SEGMENTER_PIXELS = 336 * 448


def false_alarms(model, sets):
    detector = oddroad.load(model)
    for name in ("camvid", "kitti"):
        objects = [found for sample in sets[name] for found in detector(sample.image()).objects]
        on_path = sum(found.on_path for found in objects)
        print(f"{model} {name}: {on_path} on the path and {len(objects)} in all, in {len(sets[name])} frames")


@torch.no_grad()
def segmentation(model, sets):
    """IoU over each set's own labels. A prediction that the true label admits counts as that label."""
    segmenter = load_method(find_model(model)).segmenter
    backbone, allowed = frozen_runner(segmenter.backbone), allowed_classes(segmenter.classes)
    for name, samples in sets.items():
        counts = np.zeros(allowed.shape)
        for sample in samples:
            image, labels = (
                to_image(torch.from_numpy(fit_frame(sample.image(), SEGMENTER_PIXELS))[None]),
                sample.labels(),
            )
            logits = segmenter(image, backbone(image)).logits[0].permute(1, 2, 0).numpy()
            predicted = cv2.resize(logits, labels.shape[::-1]).argmax(2)
            counts += np.bincount(
                (labels.astype(int) * allowed.shape[1] + predicted).ravel(), minlength=counts.size
            ).reshape(counts.shape)
        present = allowed.any(1) & (counts.sum(1) > 0)
        counts, admits = counts[present], allowed[present]
        hits, wrong = (counts * admits).sum(1), (counts * ~admits).sum(0)
        iou = hits / (counts.sum(1) + admits @ wrong)
        print(
            f"{model} {name}: mIoU {iou.mean():.1%} of {len(iou)} labels, road {iou[0]:.1%}, {len(samples)} frames"
        )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    folders = {"camvid": "camvid", "kitti": "kitti", "idd": "idd-lite"}
    held_out = {layout: read_semantic(layout, data / folder, "val") for layout, folder in folders.items()}
    for argument in sys.argv[2:]:
        (segmentation if find_model(argument).info.scope == "part" else false_alarms)(argument, held_out)
