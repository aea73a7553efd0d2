"""What `oddroad scan` costs: throughput against the bare model, memory by length, an hour of footage.

A clip is scanned once as it is and once repeated ten times, each in a fresh process. The bare model is timed
on the clip's sampled frames, already decoded, before and after each scan. Loading the model is not timed.
Without a clip, eight seconds of the demo scene are encoded as 1280×720 H.264 at 30 frames a second.

    python benchmarks/scan.py [CLIP.mp4] [--model default]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

import oddroad
from oddroad.detecting.scene import HEIGHT, WIDTH, draw_scene
from oddroad.media.recording import Reading
from oddroad.media.video import open_video
from oddroad.scanning.job import scan
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings

REPEATS = 10
BARE_FRAMES = 8
LEAST_THROUGHPUT, MOST_GROWTH = 0.85, 1.10


class Measured(NamedTuple):
    footage_seconds: float
    samples: int
    events: int
    scan_seconds: float
    bare_seconds_a_frame: float
    peak_bytes: int

    @property
    def throughput(self) -> float:
        return self.bare_seconds_a_frame * self.samples / self.scan_seconds


def draw_clip(path: Path, seconds: int = 8, fps: int = 30) -> None:
    """A slow zoom with sensor noise, so that decoding costs what it does for a camera's 8 Mbit/s."""
    clean, with_ball = draw_scene(with_obstacle=False)[0], draw_scene()[0]
    noise = np.random.default_rng(0).integers(0, 6, (HEIGHT + fps, WIDTH, 3), np.uint8)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"preset": "superfast", "g": str(2 * fps)})
        stream.width, stream.height, stream.bit_rate = WIDTH, HEIGHT, 8_000_000
        for index in range(seconds * fps):
            zoom = cv2.getRotationMatrix2D((WIDTH / 2, 330), 0, 1 + 0.002 * index)
            image = cv2.warpAffine(with_ball if 3 <= index / fps < 5 else clean, zoom, (WIDTH, HEIGHT))
            image = cv2.add(image, noise[index % fps :][:HEIGHT])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode(None))


def repeat_clip(clip: Path, path: Path, times: int) -> None:
    duration = open_video(clip).duration
    with av.open(str(path), "w") as output:
        for turn in range(times):
            with av.open(str(clip)) as source:
                stream = source.streams.video[0]
                copy = output.streams[0] if turn else output.add_stream_from_template(stream)
                shift = turn * round(duration / stream.time_base)
                for packet in source.demux(stream):
                    if packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, copy
                        output.mux(packet)


def measure(model: str, clip: Path, recording: Path, folder: Path) -> Measured:
    detector = oddroad.load(model)
    frames = [frame.image for frame in Reading(open_video(clip), ScanSettings().rate)]
    frames = frames[:: max(1, len(frames) // BARE_FRAMES)]

    def time_bare_model() -> float:
        started = time.perf_counter()
        for frame in frames:
            detector(frame)
        return (time.perf_counter() - started) / len(frames)

    detector(frames[0])  # warms up
    before = time_bare_model()
    started = time.perf_counter()
    summary = scan([recording], folder, LocalRunner(lambda: detector)).summary
    seconds = time.perf_counter() - started
    [scanned] = summary["recordings"]
    bare = (before + time_bare_model()) / 2
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(scanned["duration"], scanned["samples"], summary["events"], seconds, bare, peak)


def compile_model(model: str, clip: Path) -> None:
    """Fills the cache, so that compiling does not set the first scan's peak."""
    oddroad.load(model)(next(iter(Reading(open_video(clip)))).image)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clip", nargs="?", type=Path, help="an MP4 of about ten seconds")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    fresh_processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, fresh_processes as pool:
        folder, model = Path(scratch), arguments.model
        clip, repeated = arguments.clip or folder / "clip.mp4", folder / "repeated.mp4"
        if arguments.clip is None:
            pool.submit(draw_clip, clip).result()  # a child's peak starts from its parent's
        repeat_clip(clip, repeated, REPEATS)
        pool.submit(compile_model, model, clip).result()
        short = pool.submit(measure, model, clip, clip, folder / "short").result()
        long = pool.submit(measure, model, clip, repeated, folder / "long").result()
    print("footage  samples  events  bare model    scan  throughput  peak memory")
    for run in (short, long):
        print(
            f"{run.footage_seconds:5.0f} s  {run.samples:7}  {run.events:6}  "
            f"{run.bare_seconds_a_frame:8.3f} s  {run.scan_seconds:4.1f} s  {run.throughput:10.0%}  "
            f"{run.peak_bytes / 1e6:8.0f} MB"
        )
    growth, hours = long.peak_bytes / short.peak_bytes, long.scan_seconds / long.footage_seconds
    print(f"Throughput: {long.throughput:.0%} of the bare model's (at least {LEAST_THROUGHPUT:.0%})")
    print(f"Memory at {REPEATS} times the length: {growth - 1:+.1%} (at most {MOST_GROWTH - 1:+.0%})")
    print(f"An hour of footage: {60 * hours:.1f} minutes. 10,000 hours: {10_000 * hours:,.0f} machine-hours")
    return int(long.throughput < LEAST_THROUGHPUT or growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
