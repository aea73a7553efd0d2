"""`oddroad detect`."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from oddroad.cli import options, tracking
from oddroad.cli.console import err, out, say
from oddroad.core.errors import UsageError
from oddroad.core.names import counted, printable
from oddroad.detector import DetectorOptions
from oddroad.tracking.options import TrackingOptions

_INTERRUPTED = 130


@options.with_model_options()
def detect(
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT", help="Images, folders, videos and bags; or `webcam`, or a stream's URL."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")],
    overlays: Annotated[bool, Option(help="Draw the findings on each image or video.")] = True,
    scores: Annotated[bool, Option("--scores", help="Write each frame's score map, as HDF5.")] = False,
    masks: Annotated[bool, Option("--masks", help="Write each frame's mask of objects, as PNG.")] = False,
    coco: Annotated[bool, Option("--coco", help="Write coco.json, with the frames.")] = False,
    explain: Annotated[bool, Option("--explain", help="Write a picture of the method's stages.")] = False,
    rate: Annotated[
        float | None, Option(help="Frames a second to take from videos and bags.", show_default="all")
    ] = None,
    topic: Annotated[
        list[str] | None, Option(help="A camera topic of a bag; repeat for more.", show_default="all")
    ] = None,
    min_frames: tracking.MinFrames = TrackingOptions.min_frames,
    max_gap: tracking.MaxGap = TrackingOptions.max_gap,
    camera: tracking.Camera = None,
    corridor: tracking.Corridor = TrackingOptions.corridor,
    overwrite: options.Overwrite = False,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Find anomalies in images, videos, bags, a webcam or a stream."""
    from oddroad.detecting import job
    from oddroad.detecting.naming import DETECTIONS, Extras
    from oddroad.media.live import is_live

    if rate is not None and not 0 < rate < math.inf:
        raise UsageError(f"--rate must be above 0, not {rate}")
    extras = Extras(overlays=overlays, scores=scores, masks=masks, coco=coco, explain=explain)
    live = len(inputs) == 1 and is_live(inputs[0])
    if live:
        err.print("Ctrl-C ends the run and keeps its output.")
    with _stop_on_signal() as stop:
        summary = job.detect(
            inputs,
            output,
            lambda at_once: replace(detector_options, at_once=at_once).load(),
            extras,
            TrackingOptions(min_frames, max_gap, camera, corridor),
            rate=rate,
            topics=topic or (),
            overwrite=overwrite,
            stop=stop,
            notify=say,
        )
    for problem in summary.problems:
        say(problem)
    if summary.blind_frames:
        say(
            f"the camera is blind (covered, dazzled or all noise) in {counted(summary.blind_frames, 'frame')}"
        )
    if summary.frames:
        found = f"{counted(summary.objects, 'object')}, {summary.objects_on_path:,} on the path"
        out.print(
            printable(f"{counted(summary.frames, 'frame')}: {found}. See {output / DETECTIONS}"),
            soft_wrap=True,
        )
    if stop.is_set() and not live:
        err.print("oddroad: interrupted; the frames so far are kept")
        raise typer.Exit(_INTERRUPTED)
    raise typer.Exit(1 if summary.problems else 0)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks for a stop between frames; a second does not wait."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
