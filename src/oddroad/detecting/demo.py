"""A real detector on a scene that is drawn here."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from oddroad.core.overlay import draw_overlay, write_picture
from oddroad.core.result import Result
from oddroad.core.scorer import Rgb
from oddroad.detector import Detector
from oddroad.media.scene import draw_scene
from oddroad.writers.output import claim_folder
from oddroad.writers.video import video_writer

NOTICE = "The scene is drawn by oddroad, not photographed; the detection is the model's own."
SCENE, OVERLAY, DRIVE = "demo-scene.jpg", "demo-overlay.jpg", "drive.mp4"


def run_demo(load_detector: Callable[[], Detector], folder: Path, overwrite: bool = False) -> Result:
    """Writes the scene and its overlay. Those of an earlier demo are nobody's work, and are replaced."""
    with claim_folder(folder, "demo", writes=(SCENE, OVERLAY), overwrite=overwrite, adds=True) as output:
        with ThreadPoolExecutor(1) as beside:  # a first run compiles meanwhile, mostly on one core
            drawing, detector = beside.submit(draw_scene), load_detector()
        scene, _ = drawing.result()
        result = detector(scene)
        with output.writing_folder() as scratch:
            write_picture(scratch / SCENE, scene, quality=95)
            write_picture(scratch / OVERLAY, draw_overlay(scene, result.objects, result.free, caption=NOTICE))
    return result


def write_drive(
    draw: Callable[[], Iterator[Rgb]], rate: float, folder: Path, overwrite: bool = False
) -> None:
    """An earlier one stays, so that its scan and its verdicts do."""
    with claim_folder(folder, "demo", writes=[DRIVE], overwrite=overwrite, adds=True) as output:
        if output.owns(DRIVE) and not overwrite:
            return
        first = next(frames := draw())
        with output.writing(DRIVE) as scratch, video_writer(scratch, first) as video:
            for number, frame in enumerate(chain([first], frames)):
                video.add(frame, number / rate)
