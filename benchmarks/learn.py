"""What a review teaches: a model is taught on one week's scan, and measured on another week.

Usage: python benchmarks/learn.py DATA [--model default] [--seeds 3] [--keep FOLDER]

The weeks are the halves of wild/val, split by source, with three things pasted into each frame. They share no
cut-out's photograph. Each is scanned at a keen threshold, and whatever was not pasted is a real false alarm.
The reviewer judges at most 10 events of a sort, and the sort of a real false alarm is its kind. Zebras and barrels
are rejected, and their twins, horses and cones, are accepted. Each seed deals out the other sorts, and each week
teaches once for it. The other week is measured, with half of the frames of real obstacles in dev/.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from functools import partial
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

import oddroad
from oddroad.cli.scan import scan_and_publish
from oddroad.core.detected_object import union_mask
from oddroad.core.labels import CODES, OUTLIER
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.datasets.training_sets.coco import Coco
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.media.images.stills import read_image
from oddroad.models.folder import find_model
from oddroad.scanning.runner import LocalRunner
from oddroad.training.data.cutouts import Cutouts, read_cutout
from oddroad.training.synthesis import debris, roadworks, shapes
from oddroad.training.synthesis.canvas import Canvas
from oddroad.training.synthesis.pasting import cut_out, paste

FALSE_ALARMS, OF_A_SORT = 0.6, 10
"""On-path objects a clean frame at the keen threshold; verdicts."""
# Those of a COCO category's cut-outs in which the thing can be recognised (model-picked), or all.
PHOTOGRAPHED = {
    "zebra": None, "horse": range(2, 8), "giraffe": None, "elephant": [*range(1, 10), 15, 16, 17], "bear": None,
    "airplane": None, "laptop": [3, 5, 6, 7, 8, 10, 11],
}  # fmt: skip
DRAWN = {
    "barrel": lambda rng, photo: roadworks.barrel(rng),
    "cone": lambda rng, photo: roadworks.cone(rng),
    "tyre": shapes.tyre,
    "branch": debris.branch,
    "bag": debris.bag,
}
TWINS = {"zebra": "horse", "barrel": "cone"}
SORTS = [*PHOTOGRAPHED, *DRAWN, "single"]
"""A single is one of ECSSD's cut-outs that nothing was trained or fitted on. None is ever judged."""
REAL_OBSTACLES = "obstacle21", "fishyscapes-lost-found"


def half(items, key, week):
    keys = sorted(set(map(key, items)), key=lambda name: zlib.crc32(name.encode()))
    return [item for item in items if key(item) in keys[week::2]]


def source_of(path):
    """A drive of BDD100K, a few hours of nuImages, a hundred frames of RTK, or a photograph."""
    return path.stem[: {"bdd": 12, "nuimages": 15, "rtk": 5}.get(path.stem.split("-")[0])]


def makers_of(data, week, rng):
    """For each sort, the functions that give this week's cut-outs."""
    coco, name = Coco(data / "coco"), attrgetter("name")
    photos = [read_image(path) for path in half(pictures(data / "coco/images")[:40], name, week)]
    singles = Cutouts(data / "ecssd", Path("recipes/labels/ecssd.json")).paths["held out"]
    makers = {"single": [partial(read_cutout, path) for path in half(singles, name, week)]}
    for sort, chosen in PHOTOGRAPHED.items():
        items = [item for item in coco.objects if item.category == sort and item.can_be_pasted]
        items = half([items[row] for row in chosen or range(len(items))], attrgetter("picture.name"), week)
        makers[sort] = [partial(cut_out, item) for item in items]
    return makers | {sort: [partial(draw, rng, photo) for photo in photos] for sort, draw in DRAWN.items()}


def write_week(data, week, folder):
    """Frames, and beside them a map of each one's pasted things: 16 times its place in the frame, plus its sort."""
    rng = np.random.default_rng(week)
    makers, frames = makers_of(data, week, rng), half(pictures(data / "wild/val", "*/*"), source_of, week)
    sorts = iter(rng.permutation(np.resize([*SORTS, *["single"] * 3], 3 * len(frames))))
    for name in ("frames", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for path in frames:
        image = read_image(path).astype(np.float32)
        (height, width), truth = image.shape[:2], np.zeros(image.shape[:2], np.uint8)
        for place in (1, 2, 3):
            sort, labels = next(sorts), np.full(truth.shape, CODES["road"], np.uint8)
            canvas = Canvas(image, labels, labels.copy(), np.zeros(truth.shape, np.int16))
            foot = np.zeros(truth.shape, bool)
            foot[round(height * rng.uniform(0.66, 0.8)), width * place // 4] = True
            cutout, sides = rng.choice(makers[sort])(), (0.06 * height, 0.2 * height)
            paste(canvas, cutout, OUTLIER, rng, large=False, sides=sides, where=foot, relight=0.5, drab=False)
            truth[labels == OUTLIER] = 16 * place + SORTS.index(sort)
        frame = Image.fromarray(image.clip(0, 255).astype(np.uint8))
        frame.save(folder / f"frames/{path.stem}.jpg", quality=95)
        Image.fromarray(truth).save(folder / f"truth/{path.stem}.png")


def remembering(scorer, folder):
    """Teaching leaves the network as it is, so that runs once on each frame and each close-up."""
    batch, tokens = scorer.batch, scorer.tokens

    def remembered(run, frame):
        if not (path := folder / f"{zlib.crc32(np.ascontiguousarray(frame))}-{frame.size}").exists():
            arrays = {name: np.asarray(value) for name, value in run().items() if value is not None}
            arrays |= {name: np.float16(value) for name, value in arrays.items() if "tokens" in name}
            save_file({name: np.ascontiguousarray(value) for name, value in arrays.items()}, path)
        return load_file(path)

    folder.mkdir(parents=True, exist_ok=True)
    scorer.batch = lambda frames: [
        oddroad.Scores(**remembered(lambda frame=frame: vars(batch([frame])[0]), frame)) for frame in frames
    ]
    scorer.tokens = lambda frame: remembered(lambda: {"tokens": tokens(frame)}, frame)["tokens"]
    return scorer


def sorted_events(week):
    """The events of its scan that show one pasted thing or none, each with its sort."""
    for line in (week / "found/events.jsonl").read_text().splitlines():
        event = json.loads(line)
        x0, y0, x1, y1 = event["box"]
        truth = np.array(Image.open(week / f"truth/{Path(event['photo']).stem}.png"))
        inside = Counter(truth[y0:y1, x0:x1].ravel().tolist())
        del inside[0]
        if not inside:
            yield event, f"false {event['kind']}"
        elif len(inside) == 1 and inside.total() > 0.5 * (truth == min(inside)).sum():
            yield event, SORTS[min(inside) % 16]


def adapt(*arguments):
    """The command's processor time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "oddroad", "adapt", *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def teach(week, verdicts, folder):
    """From a copy of its scan. Returns the model."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(week / "found", folder / "found")
    lines = (json.dumps(event | {"verdict": verdict}) + "\n" for event, verdict in verdicts)
    (folder / "reviewed.jsonl").write_text("".join(lines))
    adapt(folder / "found", "-o", folder / "model", "--reviewed", folder / "reviewed.jsonl")
    return find_model(folder / "model")


def deal(seed):
    rest = np.random.default_rng(seed).permutation(sorted({*SORTS[:-1]} - {*TWINS, *TWINS.values()}))
    dealt = dict(zip(rest, ["rejected"] * 3 + ["accepted", "dismissed"], strict=False))
    return dealt | dict.fromkeys(TWINS, "rejected") | dict.fromkeys(TWINS.values(), "accepted")


def review(events, verdicts, seed):
    counts = Counter()
    for row in np.random.default_rng(seed).permutation(len(events)):
        event, sort = events[row]
        counts[sort] += 1
        if counts[sort] <= OF_A_SORT and (verdict := "rejected" if "false" in sort else verdicts.get(sort)):
            yield event, verdict


def scenes(week, number, data):
    """Each frame with its things, as (sort, flat places), and whether all else in it is false."""
    for path in pictures(week / "frames"):
        truth = np.array(Image.open(week / f"truth/{path.stem}.png"))
        things = [(SORTS[code % 16], np.flatnonzero(truth == code)) for code in np.unique(truth[truth > 0])]
        yield read_image(path), things, True
    for name in REAL_OBSTACLES:
        for sample in open_benchmark(data / "dev" / name).samples[number::2]:
            count, parts = cv2.connectedComponents((sample.labels() == 1).view(np.uint8))
            things = [np.flatnonzero(parts == part) for part in range(1, count)]
            yield sample.image(), [("real", places) for places in things if len(places) >= 10], False


def outcome(detector, image, things, is_labelled):
    """Whether each thing is found; the flat places of each false object; and all that is flagged."""
    objects = detector(image).objects
    flagged, masks = union_mask(objects, image.shape[:2]).ravel(), (one.mask.ravel() for one in objects)
    false = [mask for mask in masks if is_labelled and not any(mask[places].any() for _, places in things)]
    return [flagged[places].any() for _, places in things], false, flagged


def changes(things, before, after, verdicts):
    """Rows of the table, each with whether one thing that could have changed did."""
    (was_found, were_false, was_flagged), (is_found, are_false, is_flagged) = before, after
    gone = [("real", not is_flagged[mask].any()) for mask in were_false]
    for (sort, _), was, now in zip(things, was_found, is_found, strict=True):
        verdict = verdicts.get(sort)
        if was and verdict == "rejected":
            gone += [("pasted", not now)]
            yield f"False alarms that go: pasted: {sort}", not now
        elif was:
            group = "twins" if sort in TWINS.values() else sort if sort == "real" else verdict or "unjudged"
            yield from ((row, not now) for row in ("Obstacles lost", f"Obstacles lost: {group}"))
        elif verdict == "accepted":
            yield "Accepted sorts that were missed, and are now found", now
    for group, has_gone in gone:
        yield from ((row, has_gone) for row in ("False alarms that go", f"False alarms that go: {group}"))
    yield "Frames with a new false alarm", any(not was_flagged[mask].any() for mask in are_false)


def time_adapt(week, events, taught):
    verdicts = [(event, "rejected" if "false" in sort else "accepted") for event, sort in events[:200]]
    teach(week, verdicts, taught)
    seconds, scan = adapt(taught / "found", "-o", taught / "timed"), float((week / "seconds").read_text())
    print(
        f"adapt on {len(verdicts)} verdicts: {seconds:.2f} s, {seconds / scan:.3f} of the scan's {scan:.0f} s"
    )


def run(options, folder, taught):
    scorer = oddroad.load(options.model).scorer
    folder /= scorer.fingerprint
    remembering(scorer, folder / "passes")
    thresholds = {"keen": scorer.decision.threshold_for(FALSE_ALARMS), "own": scorer.decision.threshold}
    detectors = {name: oddroad.Detector(scorer, threshold=level) for name, level in thresholds.items()}
    weeks = [folder / f"week{number}" for number in (0, 1)]
    for number, week in enumerate(weeks):
        if not (week / "seconds").exists():
            write_week(options.data, number, week)
            start, runner = time.process_time(), LocalRunner(lambda: detectors["keen"], model=options.model)
            scan_and_publish([week / "frames"], week / "found", runner)
            (week / "seconds").write_text(str(time.process_time() - start))

    table = defaultdict(lambda: defaultdict(list))
    for number, week in enumerate(weeks):
        events = list(sorted_events(week))
        time_adapt(week, events, taught)
        deals = [deal(seed) for seed in range(options.seeds)]
        lessons = [teach(week, review(events, one, seed), taught).lessons for seed, one in enumerate(deals)]
        for scene in scenes(weeks[1 - number], 1 - number, options.data):
            for name, detector in detectors.items():
                scorer.lessons = None
                before = outcome(detector, *scene)
                for seed, scorer.lessons in enumerate(lessons):
                    for row, changed in changes(scene[1], before, outcome(detector, *scene), deals[seed]):
                        table[name, row][number, seed].append(changed)
    print("All runs together, and the least and most of one. Thresholds:", thresholds)
    for (name, row), runs in sorted(table.items()):
        every, shares = np.concatenate(list(runs.values())), list(map(np.mean, runs.values()))
        print(
            f"{name:5}{row}: {every.mean():.1%}, {every.sum()} of {len(every)} "
            f"({min(shares):.1%} to {max(shares):.1%})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="keeps the scans and the network's passes for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(options, options.keep or Path(scratch), Path(scratch) / "taught")


if __name__ == "__main__":
    main()
