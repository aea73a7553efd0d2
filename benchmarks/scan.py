"""What the cheap pass of `oddroad scan` saves, and what it loses.

Cost: the clips are scanned, and run through `detect --rate 2 --no-overlays`, in CPU time. Loading the models
is not timed. Loss: one cut-out at a time is pasted on the road of a clip, for two samples, which is the least that
makes an event. Of those that become an event when the model sees every sample, it counts the ones that do not
with the cheap pass. The last table repeats the count for other settings of the cheap pass.

With --stills, obstacles are pasted into those pictures instead, as if the vehicle stood. That tries many cameras.

    python benchmarks/scan.py CLIP.mp4... --cutouts FOLDER_OF_RGBA_PICTURES [--obstacles 100] [--stills FOLDER]
"""

import argparse
import sys
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.core.masks import Box
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb, Scorer, Scores
from oddroad.detecting.job import detect
from oddroad.detecting.naming import Extras
from oddroad.detector import Detector, DetectorOptions
from oddroad.media.images.stills import read_image
from oddroad.media.recording import Frame, Reading
from oddroad.media.video.opening import open_video
from oddroad.models.folder import find_model
from oddroad.scanning.prefilter import Prefilter, load_prefilter, prefilter_threshold
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.scheduler import FrameScheduler
from oddroad.scanning.settings import ScanSettings
from oddroad.tracking.observation import observe
from oddroad.tracking.replay import Track, replay
from oddroad.tracking.tracks import Tracks

MOST_COST, MOST_LOST = 0.5, 0.03
RATE = ScanSettings.rate
BEFORE, SHOWN, AFTER = 4, 2, 3
"""Samples around and with an obstacle."""
HEIGHTS = 0.03, 0.16
"""Of an obstacle, as shares of the frame's height."""
FALSE_ALARMS = find_model("default").info.prefilter.false_alarms
SETTINGS = sorted({0.05, 0.15, FALSE_ALARMS, 0.4})


def key_of(frame: Rgb) -> int:
    return zlib.crc32(np.ascontiguousarray(frame))


class Remembering(Scorer):
    """Once `recalls` is set, it scores a picture only the first time."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self.recalls = scorer, False
        self.name, self.decision, self.fingerprint = scorer.name, scorer.decision, scorer.fingerprint
        self.at_once = scorer.at_once
        self.scores: dict[int, Scores] = {}

    def __call__(self, frame: Rgb) -> Scores:
        key = key_of(frame)
        if not (self.recalls and key in self.scores):
            [self.scores[key]] = self._scorer.batch([frame])
        return self.scores[key]


def measure_cost(clips: list[Path], detector: Detector, prefilter: Prefilter) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        detect(clips, Path(scratch, "detect"), lambda _: detector, Extras(overlays=False), rate=RATE)
        middle = time.process_time()
        summary = scan(
            clips, Path(scratch, "scan"), LocalRunner(lambda: detector, lambda _: prefilter)
        ).summary
        detecting, scanning = middle - started, time.process_time() - middle
    for entry in summary["recordings"]:
        print(f"{entry['source']}: the model saw {entry['samples_seen']} of {entry['samples']} samples")
    footage = sum(entry["duration"] for entry in summary["recordings"])
    print(f"detect {detecting:.1f} s; scan {scanning:.1f} s, with {summary['events']} events")
    print(f"Cost: {scanning / detecting:.2f} of detect (at most {MOST_COST})")
    print(f"An hour of footage: {60 * scanning / footage:.1f} minutes")
    return scanning / detecting


def standing(path: Path) -> list[Frame]:
    image = read_image(path)
    return [Frame(image, index, index / RATE) for index in range(BEFORE + SHOWN + AFTER)]


def obstacles(
    footage: list[list[Frame]], cutouts: list[Path], detector: Detector, seed: int
) -> Iterator[tuple[list[Frame], Box]]:
    """Stretches of samples, each with an obstacle that comes nearer, and its last box."""
    random = np.random.default_rng(seed)
    while True:
        clip = footage[random.integers(len(footage))]
        start = random.integers(len(clip) - BEFORE - SHOWN - AFTER + 1)
        frames = clip[start : start + BEFORE + SHOWN + AFTER]
        free = np.argwhere(detector(frames[BEFORE].image).free)
        if not len(free):
            continue
        (row, column), height = free[random.integers(len(free))], len(frames[0].image)
        tall = height * np.exp(random.uniform(*np.log(HEIGHTS)))
        with Image.open(cutouts[random.integers(len(cutouts))]) as file:
            cutout = file.convert("RGBA")
        for step in range(SHOWN):
            near = cutout.copy()
            near.thumbnail((round(2 * tall * 1.2**step), round(tall * 1.2**step)))
            left, top = int(column) - near.width // 2, min(int(row + step * tall / 3), height) - near.height
            picture = Image.fromarray(frames[BEFORE + step].image)
            picture.paste(near, (left, top), near)
            frames[BEFORE + step] = replace(frames[BEFORE + step], image=np.array(picture))
        yield frames, (left, top, left + near.width, top + near.height)


def is_event(results: Iterable[tuple[Frame, Result]], box: Box, start: float) -> bool:
    """Whether a track that begins with the obstacle has its best box on it."""
    ordered = sorted(results, key=lambda pair: pair[0].index)
    margin = (box[3] - box[1]) / 2
    for track in replay(
        ((observe(result), frame.time, None) for frame, result in ordered), Tracks(interval=1 / RATE)
    ):
        if isinstance(track, Track) and track.first.time >= start:
            x0, y0, x1, y1 = track.best.sighting.box
            if x0 < box[2] and box[0] < x1 and y0 < box[3] and box[1] - margin < y1:
                return True
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path, help="ordinary driving, of 5 s or more each")
    parser.add_argument("--cutouts", type=Path, required=True)
    parser.add_argument("--obstacles", type=int, default=100, help="how many a full pass must have found")
    parser.add_argument("--model", default="default", help="or a folder adapted from it")
    parser.add_argument("--stills", type=Path, help="a folder of JPEG pictures of ordinary roads")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    options = DetectorOptions(arguments.model)
    loaded = options.load()
    shipped = load_prefilter(options, loaded)
    assert shipped
    scorers = full, *quick = [Remembering(one.scorer) for one in (loaded, *shipped.detectors)]
    detector, decision = Detector(full), quick[0].decision
    lowered_by = prefilter_threshold(decision, FALSE_ALARMS) - shipped.detectors[0].threshold
    thresholds = {rate: prefilter_threshold(decision, rate) - lowered_by for rate in SETTINGS}
    prefilters = {
        rate: replace(shipped, detectors=tuple(Detector(one, threshold=threshold) for one in quick))
        for rate, threshold in thresholds.items()
    }
    footage = [list(Reading(open_video(clip), RATE)) for clip in arguments.clips]
    for clip in footage:  # warms up
        for model in (detector, *prefilters[FALSE_ALARMS].detectors):
            model(clip[0].image)
    cost = measure_cost(arguments.clips, detector, prefilters[FALSE_ALARMS])

    for scorer in scorers:
        scorer.recalls = True
    frames = [frame for clip in footage for frame in clip]
    seen = {
        rate: sum(one.was_seen for clip in footage for one in FrameScheduler(detector, prefilter).over(clip))
        / len(frames)
        for rate, prefilter in prefilters.items()
    }
    if arguments.stills:
        footage = list(map(standing, sorted(arguments.stills.rglob("*.jpg"))))
    clean = {key_of(frame.image) for clip in footage for frame in clip}
    lost, found = dict.fromkeys(SETTINGS, 0), 0
    cutouts = sorted(path for path in arguments.cutouts.rglob("*") if path.suffix in (".png", ".webp"))
    for pasted, (frames, box) in enumerate(obstacles(footage, cutouts, detector, arguments.seed), 1):
        start = frames[BEFORE].time or 0
        if is_event(((frame, detector(frame.image)) for frame in frames), box, start):
            found += 1
            for rate, prefilter in prefilters.items():
                # Either size may come first.
                scheduled = FrameScheduler(detector, prefilter).over(frames[found % 2 :], cut_before=True)
                lost[rate] += not is_event(((one.frame, one.result) for one in scheduled), box, start)
        for scorer in scorers:
            scorer.scores = {key: scores for key, scores in scorer.scores.items() if key in clean}
        if found == arguments.obstacles or pasted == 5 * arguments.obstacles:
            break
    print(
        f"Lost: {lost[FALSE_ALARMS]} of the {found} that a full pass finds, of {pasted} (at most {MOST_LOST:.0%})"
    )
    print("false alarms a frame  threshold  ordinary samples seen  obstacles lost")
    for rate, threshold in thresholds.items():
        print(f"{rate:20}  {threshold:9.2f}  {seen[rate]:21.0%}  {lost[rate]:14}")
    return int(cost > MOST_COST or lost[FALSE_ALARMS] > MOST_LOST * found or found < arguments.obstacles)


if __name__ == "__main__":
    sys.exit(main())
