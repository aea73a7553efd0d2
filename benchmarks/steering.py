"""What a robot steers by: free space, and metres from a camera that moves.

Usage: python benchmarks/steering.py free DATA MODEL...    how much of Cityscapes' road and pavement is free
       python benchmarks/steering.py nod MODEL...          distances in the drawn scene, as the camera nods by 3°
       python benchmarks/steering.py pitch DATA MODEL      the estimated pitch of real frames
       python benchmarks/steering.py loop DATA MODEL...    how often the robot tutorial's loop stops
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np

import oddroad
from oddroad.core.labels import CODES, THINGS, codes
from oddroad.datasets.training_sets.semantic import read_semantic
from oddroad.media import scene

BALLS = (0.3, 7), (-2, 10), (1, 14), (-0.5, 20)
MOUNT, NOD, FRAMES = 2, 3, 10
CROP = 1120, 540
"""Of the drawn scene, so that turning the camera shows nothing beyond its edge."""


def free(data, model):
    parts = {"road": [CODES["road"]], "pavement": [CODES["sidewalk"]], "traffic": codes(THINGS)}
    samples = read_semantic("cityscapes", data / "cityscapes", "val")
    for surface in ("road", "pavement")[: 1 + (model == "fast")]:
        detector, counts = oddroad.load(model, surface=surface), []
        for sample in samples:
            is_free, labels = detector(sample.image()).free, sample.labels()
            masks = (np.isin(labels, part) for part in parts.values())
            counts.append([(is_free[mask].sum(), mask.sum()) for mask in masks])
        counts = np.array(counts)
        drawn = counts[np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))].sum(1)
        shares, errors = np.divide(*counts.sum(0).T), (drawn[..., 0] / drawn[..., 1]).std(0)
        figures = (
            f"{s:.1%} ± {100 * e:.1f} of the {n}" for n, s, e in zip(parts, shares, errors, strict=True)
        )
        print(f"{model} on the {surface}, free: {', '.join(figures)}", flush=True)


def turned(picture, pitch):
    """The drawn scene, from a camera that looks so many degrees down."""
    drawn, seen = (
        np.array([[scene.FOCAL, 0, x], [0, scene.FOCAL, y], [0, 0, 1]])
        for x, y in ((scene.WIDTH / 2, scene.HORIZON - 1), np.subtract(CROP, 1) / 2)
    )
    turn = cv2.Rodrigues(np.radians([pitch, 0, 0]))[0]
    return cv2.warpPerspective(
        picture, seen @ turn @ np.linalg.inv(drawn), CROP, borderMode=cv2.BORDER_REFLECT
    )


def nod(model):
    detector, fov = oddroad.load(model), 2 * math.degrees(math.atan(CROP[0] / 2 / scene.FOCAL))
    for ball in BALLS:
        picture, errors = scene.draw_scene(ball=ball)[0], {"given": [], "estimated": [], "fixed": []}
        trackers = {
            name: detector.tracker(oddroad.Camera(scene.CAMERA_HEIGHT, fov, pitch), min_frames=1)
            for name, pitch in zip(errors, (None, None, MOUNT), strict=True)
        }
        for number in range(FRAMES):
            pitch = MOUNT + NOD * math.sin(2 * math.pi * (number + 0.5) / FRAMES)
            alone = detector(turned(picture, pitch))
            for name, tracker in trackers.items():
                result = tracker.follow(alone, number / 10, pitch=pitch if name == "given" else None)
                for found in result.objects[:1]:
                    errors[name].append((found.distance or math.inf) / math.hypot(*ball) - 1)
        worst = (f"{name} {max(values, key=abs, default=math.nan):+.1%}" for name, values in errors.items())
        print(f"{model}, {ball[1]} m, seen in {len(errors['given'])} of {FRAMES}; worst: {', '.join(worst)}")


def pitch(data, model):
    """Each frame stands by itself. These cameras are fixed, so the spread is the error and the road's slope."""
    detector = oddroad.load(model)
    for name, fov in (("cityscapes", 48.7), ("kitti", 81.4)):
        poses = [
            detector.tracker(oddroad.Camera(1, fov)).update(sample.image()).pose
            for sample in read_semantic(name, data / name, "val")
        ]
        pitches, _, uncertainties = np.array(poses).T
        errors = abs(pitches - np.median(pitches))
        print(
            f"{name}: median {np.median(pitches):.1f}°; half are within {np.median(errors):.1f}° of that, 90 % within "
            f"{np.quantile(errors, 0.9):.1f}°, and {(errors < 2 * uncertainties).mean():.0%} within two uncertainties"
        )


def loop(data, model):
    page = (Path(__file__).parents[1] / "docs/tutorials/robot.md").read_text("utf-8")
    code = page.split("```")[3].removeprefix("python").replace('"fast"', repr(model))
    code = code.replace("height=1.45, fov=60", "height=0.8, fov=70")
    for clip, rate in (("dog", None), ("river", 2), ("highway", 2), ("fog", 1), ("dusk", 1)):
        said, source = [], f"{str(data / 'recordings' / clip) + '.mp4'!r}, rate={rate}"
        exec(code.replace('"oddroad-demo/drive.mp4"', source), {"print": said.append})
        frames = sum(line.startswith("st") for line in said)
        print(f"{model} stops in {said.count('stop')} of {frames} frames of {clip}.mp4", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["nod", *models]:
            for model in models:
                nod(model)
        case ["free" | "pitch" | "loop" as job, data, *models]:
            for model in models:
                {"free": free, "pitch": pitch, "loop": loop}[job](Path(data), model)
        case _:
            sys.exit(__doc__)
