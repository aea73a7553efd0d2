"""`default` before and after `oddroad adapt`, on two cameras that it was not trained on.

Usage: python benchmarks/adapt.py DATA

The dash camera gets a drawn bonnet mascot and sticker; it is adapted on the first two thirds of the clip and judged on
the rest. The boat is adapted on MaSTr1325's training frames, eight of them labelled, and judged on its test frames.
An obstacle is a COCO object pasted on the surface.
An object on a labelled boat or shore is no false alarm; one on the own hull is.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import oddroad
from oddroad.calibration.adapting import Adapter
from oddroad.core.labels import CODES, OUTLIER
from oddroad.datasets.training_sets.coco import Coco
from oddroad.datasets.training_sets.semantic import read_semantic
from oddroad.media.footage import Footage
from oddroad.models.folder import find_model
from oddroad.training.synthesis.canvas import Canvas
from oddroad.training.synthesis.pasting import cut_out, paste

FALSE_ALARMS = 0.02


def with_fittings(frame):
    frame = frame.copy()
    cv2.ellipse(frame, (380, 510), (26, 40), 0, 0, 360, (200, 200, 210), -1, cv2.LINE_AA)
    cv2.circle(frame, (380, 465), 17, (230, 190, 60), -1, cv2.LINE_AA)
    cv2.rectangle(frame, (600, 480), (680, 525), (200, 40, 40), -1)
    cv2.putText(frame, "TOLL", (605, 512), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
    return frame


def own_hull(labels):
    """MaSTr1325 labels it as an obstacle. It is what rises from the bottom edge and stays below the sky."""
    _, parts = cv2.connectedComponents((labels != CODES["water"]).view(np.uint8))
    return np.isin(parts, np.setdiff1d(parts[-1], [0, *np.unique(parts[labels == CODES["sky"]])]))


def judge(title, model, scenes, cutouts):
    """`scenes` are (frame, where to paste, where an object would be no false alarm)."""
    detector, rng = oddroad.load(model), np.random.default_rng(0)
    false_objects, found, covered = 0, 0, []
    for frame, surface, excused in scenes:
        labels = np.where(surface, CODES["road"], CODES["sky"]).astype(np.uint8)
        canvas = Canvas(frame.astype(np.float32), labels, labels.copy(), np.zeros(labels.shape, np.int16))
        group = cutouts[rng.integers(len(cutouts))]
        paste(
            canvas,
            cut_out(group[0]),
            OUTLIER,
            rng,
            large=False,
            sides=(frame.shape[1] / 24, frame.shape[1] / 10),
        )
        result, pasted = detector(canvas.image.clip(0, 255).astype(np.uint8)), canvas.labels == OUTLIER
        masks = [item.mask for item in result.objects if item.on_path]
        found += any(mask[pasted].any() for mask in masks)
        false_objects += sum(not mask[pasted | excused].any() for mask in masks)
        covered.append(result.drivable[surface].mean())
    print(
        f"| {title} | {false_objects / len(scenes):.2f} | {found} of {len(scenes)} | {np.mean(covered):.0%} |"
    )


def compare(camera, footage, labelled, scenes, cutouts):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        adapter = Adapter(find_model("default"))
        if labelled:
            adapter.learn_surface(labelled)
        adapter.fit(footage, FALSE_ALARMS, Path(folder))
        print(f"{camera}: adapted on {len(footage)} frames in {time.perf_counter() - start:.0f} s")
        judge(f"{camera}, before", "default", scenes, cutouts)
        judge(f"{camera}, after", folder, scenes, cutouts)


def main(data):
    cutouts = Coco(data / "coco").cutouts("things")
    frames = [with_fittings(frame) for frame in Footage([data / "recordings/highway.mp4"]).frames(6)]
    lane = (
        cv2.fillConvexPoly(
            np.zeros((540, 960), np.uint8), np.int32([[450, 360], [530, 360], [640, 440], [350, 440]]), 1
        )
        > 0
    )
    cut = 2 * len(frames) // 3
    compare(
        "dash camera", frames[:cut], None, [(frame, lane, lane & False) for frame in frames[cut:]], cutouts
    )

    def boat(split, count):
        samples = read_semantic("mastr", data / "mastr", split)
        for sample in samples[:: len(samples) // count][:count]:
            labels = cv2.resize(sample.labels(), (512, 384), interpolation=cv2.INTER_NEAREST_EXACT)
            yield (
                cv2.resize(sample.image(), (512, 384)),
                labels == CODES["water"],
                (labels == CODES["obstacle"]) & ~own_hull(labels),
            )

    labelled = [scene[:2] for scene in boat("train", 8)]
    compare("boat", [scene[0] for scene in boat("train", 36)], labelled, list(boat("test", 20)), cutouts)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
