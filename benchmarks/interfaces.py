"""Times every interface that users call, on a small and a large input, beside the network's own time for those frames.

Usage: python benchmarks/interfaces.py DATA

Commands are whole processes with warm caches, so their times include start-up.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import cv2
from PIL import Image

import oddroad
from oddroad.media.recording import Reading
from oddroad.media.video.opening import open_video
from oddroad.writers.video import video_writer

SIZES = {"640×360": (640, 360), "3840×2160": (3840, 2160)}
FRAMES = 12
RUNS = count()


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def each(call, frames):
    call(frames[0])
    return seconds(lambda: [call(frame) for frame in frames]) / len(frames)


def command(scratch, *arguments, output=""):
    place = [] if output is None else ["-o", scratch / f"{next(RUNS)}{output}"]
    line = [sys.executable, "-m", "oddroad", *map(str, [*arguments, *place])]
    return seconds(partial(subprocess.run, line, check=True, capture_output=True))


def main(data, scratch):
    source = [frame.image for frame in Reading(open_video(data / "recordings/highway.mp4"), 2)]
    footage = {name: [cv2.resize(frame, size) for frame in source[:FRAMES]] for name, size in SIZES.items()}
    for name, frames in footage.items():
        Image.fromarray(frames[0]).save(scratch / f"{name}.jpg")
        with video_writer(scratch / f"{name}.mp4", frames[0]) as video:
            for index, frame in enumerate(frames):
                video.add(frame, index / 2)
    run, default, fast = partial(command, scratch), oddroad.load(), oddroad.load("fast")
    unit = each(default.scorer, source[:FRAMES])

    def row(interface, inputs, *times):
        print(f"| {interface} | {inputs} | {'; '.join(f'{t:.3g}' for t in times)} |", end=" ")
        print("; ".join(f"{t / unit:.1f}" for t in times), "|", flush=True)

    sizes = "; ".join(SIZES)
    print(f"| Interface | Small; large input | Seconds | In frames of `default`'s network, of {unit:.3f} s |")
    print("|---|---|--:|--:|")
    row("`detector(frame)`", sizes, *(each(default, frames) for frames in footage.values()))
    row("The same with `fast`", sizes, *(each(fast, frames) for frames in footage.values()))
    trackers = [
        partial(lambda t, clock, frame: t.update(frame, next(clock) / 2), fast.tracker(), count())
        for _ in SIZES
    ]
    row("Its tracker", sizes, *map(each, trackers, footage.values()))
    row("`--help`", "", run("--help", output=None))
    row("`detect`, a photo", sizes, *(run("detect", scratch / f"{name}.jpg") for name in SIZES))
    row(
        f"`detect`, {FRAMES} frames of video",
        sizes,
        *(run("detect", scratch / f"{name}.mp4") for name in SIZES),
    )
    row(
        "The same with `fast`",
        sizes,
        *(run("detect", scratch / f"{name}.mp4", "-m", "fast") for name in SIZES),
    )
    bags = sorted(data.glob("recordings/*.bag"), key=lambda bag: bag.stat().st_size)
    row(
        "`scan`, a bag",
        "; ".join(f"{b.stat().st_size / 1e6:.1f} MB" for b in bags),
        *(run("scan", b) for b in bags),
    )
    sets = data / "dev/obstacle21", data / "dev/fishyscapes-lost-found"
    row(
        "`evaluate`",
        "15; 50 frames of 2 megapixels",
        *(run("evaluate", one, "--no-cache", output=None) for one in sets),
    )
    row("`adapt`", f"{FRAMES} frames: {sizes}", *(run("adapt", scratch / f"{name}.mp4") for name in SIZES))
    precisions = [run("export", "fast", "--precision", name, output=".onnx") for name in ("int8", "single")]
    row("`export fast`", "int8; single", *precisions)
    exported = oddroad.load(min(scratch.glob("*.onnx"), key=lambda path: path.stat().st_size))
    row("A frame through its int8 file", sizes, *(each(exported, frames) for frames in footage.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
