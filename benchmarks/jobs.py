"""What `detect` and `scan` cost besides the model: on 4K video, and as a frame's objects multiply.

The model is a stand-in that flags magenta on a small copy of the frame. Times are CPU times.

    python benchmarks/jobs.py
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.core.labels import OTHER, ROAD
from oddroad.core.scorer import Rgb, Scorer, Scores
from oddroad.detecting.job import detect
from oddroad.detecting.naming import Extras
from oddroad.detector import Detector
from oddroad.media.scene import draw_scene
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings
from oddroad.writers.video import video_writer

FRAMES = 16
FEW, MANY, MOST_GROWTH = 50, 500, 12


class Magenta(Scorer):
    def __call__(self, frame: Rgb) -> Scores:
        small = cv2.resize(frame, (640, 360), interpolation=cv2.INTER_NEAREST).astype(np.float32)
        layout = np.full((90, 160), OTHER, np.uint8)
        layout[45:] = ROAD
        return Scores((np.minimum(small[..., 0], small[..., 2]) - small[..., 1] - 128) / 10, layout)


def write_clip(path: Path, size: tuple[int, int], objects: int, frames: int) -> Path:
    """A slow pan over the demo's road, with a grid of magenta squares."""
    road, unit = cv2.resize(draw_scene(with_obstacle=False)[0], size), size[0] // 160
    with video_writer(path, road) as video:
        for index in range(frames):
            image = np.roll(road, unit * index, 1)
            for row, column in (divmod(number, 36) for number in range(objects)):
                top, left = (86 - 4 * row) * unit, (4 + 4 * column) * unit + index
                image[top : top + unit, left : left + unit] = 255, 0, 255
            video.add(image, index / 2)
    return path


def seconds(job: Callable[..., object], clip: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        job([clip], Path(folder))
        return time.process_time() - started


def main() -> int:
    detector = Detector(Magenta())
    jobs = {
        "detect --no-overlays": partial(
            detect, load_detector=lambda: detector, extras=Extras(overlays=False)
        ),
        "detect": partial(detect, load_detector=lambda: detector),
        "detect --coco --masks": partial(
            detect, load_detector=lambda: detector, extras=Extras(coco=True, masks=True)
        ),
        "scan --clips 0": partial(
            scan, runner=LocalRunner(lambda: detector), settings=ScanSettings(clips=None)
        ),
    }
    with tempfile.TemporaryDirectory() as scratch:
        large = write_clip(Path(scratch, "4k.mp4"), (3840, 2160), 3, FRAMES)
        few, many = (
            write_clip(Path(scratch, f"{count}.mp4"), (1280, 720), count, 4) for count in (FEW, MANY)
        )
        print(f"{'':22}  4K, a frame  {FEW} objects  {MANY} objects  growth (at most {MOST_GROWTH})")
        growths = []
        for name, job in jobs.items():
            seconds(job, few)  # imports
            frame, less, more = seconds(job, large) / FRAMES, seconds(job, few), seconds(job, many)
            growths.append(more / less)
            print(f"{name:22}  {1000 * frame:8.0f} ms  {less:8.2f} s  {more:9.2f} s  {more / less:6.1f}")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
