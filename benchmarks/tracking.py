"""What the live loop promises: ids, the own vehicle, and the cost of tracking.

Usage: python benchmarks/tracking.py DATA [MODEL]    on real frames, with `default` unless told otherwise
       python benchmarks/tracking.py DATA cost       the share that tracking adds to `fast`
       python benchmarks/tracking.py growth          ten times the objects in a frame
       python benchmarks/tracking.py memory          100,000 frames
"""

import sys
from itertools import cycle, islice
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import psutil

import oddroad
from oddroad.core.decision import Decision
from oddroad.core.labels import ROAD
from oddroad.core.objects import build_result
from oddroad.media.source import frames_of
from oddroad.tracking.camera import Camera
from oddroad.tracking.tracker import Tracker

CAMERA = Camera(1.4, 70, 5)
EMBLEM = 1150, 780, 1280, 950
# Model-labelled: by frame, the middle of the dog. It is hidden in frames 39 to 42.
DOG = {0: (390, 149), 5: (456, 222), 10: (526, 281), 15: (601, 333), 20: (655, 366), 25: (706, 392),
       30: (769, 420), 35: (802, 443), 38: (845, 461), 43: (888, 480), 46: (1031, 498), 50: (1241, 592)}  # fmt: skip


def holds(box, x, y, margin=0):
    return box[0] - margin <= x <= box[2] + margin and box[1] - margin <= y <= box[3] + margin


def dog(detector, data):
    tracker, ids = Tracker(detector), []
    for frame in frames_of(data / "recordings/dog.mp4"):
        middle = [np.interp(frame.index, list(DOG), axis) for axis in zip(*DOG.values(), strict=True)]
        ids.append(
            [
                found.id
                for found in tracker.update(frame.image, frame.time).objects
                if holds(found.box, *middle, 15)
            ]
        )
    for name, part in (("until it is hidden (one)", ids[:39]), ("after", ids[43:51])):
        print(
            f"dog's ids {name}: {sorted(set().union(*part))}, in {sum(map(bool, part))} of {len(part)} frames"
        )


def lost_and_found(detector, data):
    tracker, flagged, reported, still = Tracker(detector), [], [], None
    for number, frame in enumerate(frames_of(data / "dev/fishyscapes-lost-found/images")):
        alone = detector(frame.image)
        for frames, result in ((flagged, alone), (reported, tracker.follow(alone, number / 10))):
            boxes = (found.box for found in result.objects + result.pending)
            frames += [number] * any(holds(EMBLEM, *box[:2]) and holds(EMBLEM, *box[2:]) for box in boxes)
        if number == 2:
            still = frame.image
    print(
        f"emblem: flagged in {len(flagged)} frames, and left by the tracker in frames {reported} (none from 15)"
    )
    standstill(detector, still)


def standstill(detector, image):
    """The model sees six noisy copies of the frame, which the tracker gets in random order."""
    rng = np.random.default_rng(0)
    image = cv2.resize(image, (1024, 512), interpolation=cv2.INTER_AREA)
    frames = [(image + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8) for _ in range(6)]
    results, tracker, ids = [detector(frame) for frame in frames], Tracker(detector), []
    x0, y0, x1, y1 = next(found.box for found in results[0].objects if found.on_path)
    for number, choice in enumerate(rng.integers(len(frames), size=3000)):
        objects = tracker.follow(results[choice], number / 5).objects
        ids.append({found.id for found in objects if holds(found.box, (x0 + x1) / 2, (y0 + y1) / 2)})
    seen = sum(map(bool, ids[1:]))
    print(f"still for 10 minutes: reported in {seen} of 2999 frames after the first, ids {set().union(*ids)}")


def cost(data):
    detector = oddroad.load("fast", threads=1)
    frames = list(frames_of(data / "recordings/dog.mp4"))
    tracker, detecting, tracking = Tracker(detector, camera=CAMERA), 0.0, 0.0
    detector(frames[0].image)
    for frame in frames:
        start = process_time()
        result = detector(frame.image)
        middle = process_time()
        tracker.follow(result, frame.time)
        detecting, tracking = detecting + middle - start, tracking + process_time() - middle
    print(
        f"fast takes {1e3 * detecting / len(frames):.1f} ms a frame on one thread, and tracking "
        f"{1e3 * tracking / len(frames):.1f} ms: {tracking / detecting:.1%} (at most 10)"
    )


def drawn(corners, shape, rng):
    """A result whose objects are each of two fragments, on a picture of noise."""
    score = np.full(shape, -1, np.float32)
    for x, y in corners:
        score[y : y + 8, x : x + 6] = score[y : y + 8, x + 8 : x + 14] = 1
    image = cv2.resize(rng.integers(256, size=(30, 50, 3), dtype=np.uint8), shape[::-1])
    tokens = rng.random((18, 32, 384), np.float32)
    start = process_time()
    result = build_result(
        score, np.full((9, 16), ROAD, np.uint8), shape, Decision(), tokens=tokens, image=image
    )
    return result, process_time() - start


def growth():
    rng, before = np.random.default_rng(0), None
    for count in (10, 100, 1000):
        corners = [(25 * (n % 50), 25 * (n // 50)) for n in range(count)]
        results, seconds = zip(*(drawn(corners, (720, 1280), rng) for _ in range(9)), strict=True)
        assert len(results[0].objects) == count
        tracker, tracking = Tracker(None, camera=CAMERA), []
        for number, result in enumerate(results):
            start = process_time()
            tracker.follow(result, number / 10)
            tracking.append(process_time() - start)
        now = np.array([min(seconds), min(tracking[2:])])
        ratios = "" if before is None else " ({:.1f} and {:.1f} times; at most 12)".format(*now / before)
        print(
            f"{count} objects: making them takes {1e3 * now[0]:.1f} ms, and tracking {1e3 * now[1]:.1f} ms{ratios}"
        )
        before = now


def memory():
    """Things keep coming and going, in a scene that keeps changing."""
    rng, tracker = np.random.default_rng(0), Tracker(None, camera=CAMERA, max_gap=0.3)
    places = rng.integers((300, 170), size=(15, 2, 2)).repeat(4, 0)
    results = [drawn(corners, (180, 320), rng)[0] for corners in places]
    for number, result in enumerate(islice(cycle(results), 100_000), 1):
        objects = tracker.follow(result, number / 30).objects
        if number in (10_000, 100_000):
            # Libraries' pages come and go with the machine's load, so they are left out.
            usage = psutil.Process().memory_info()
            print(
                f"after {number} frames: {(usage.rss - getattr(usage, 'shared', 0)) / 1e6:.1f} MB, "
                f"{sys.getallocatedblocks()} Python blocks, ids up to {max(found.id for found in objects)}"
            )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    match sys.argv[1:]:
        case ["growth"]:
            growth()
        case ["memory"]:
            memory()
        case [data, "cost"]:
            cost(Path(data))
        case [data, *model]:
            detector = oddroad.load(*model)
            for measure in (dog, lost_and_found):
                measure(detector, Path(data))
        case _:
            sys.exit(__doc__)
