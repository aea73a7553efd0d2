"""Everything that `detect` writes for a frame."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.overlay import draw_overlay, write_picture
from oddroad.core.result import Result
from oddroad.detector import Detector
from oddroad.media.recording import Frame
from oddroad.writers.coco import CocoWriter, coco_writer, encode_mask
from oddroad.writers.scores import write_hdf5

if TYPE_CHECKING:
    from oddroad.writers.video import VideoWriter

FORMAT_VERSION = 1
SUBFOLDERS = ("overlays", "scores", "masks", "frames", "explain")
DETECTIONS = "detections.jsonl"


@dataclass(frozen=True)
class Extras:
    """What is written besides `detections.jsonl`."""

    overlays: bool = True
    scores: bool = False
    masks: bool = False
    coco: bool = False
    explain: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    """An image, or one camera of a video, bag or stream."""

    source: str
    name: Path
    """Where its files go within each subfolder, without a suffix."""
    topic: str | None = None


class DetectionWriter:
    def __init__(self, folder: Path, extras: Extras, detector: Detector, files: ExitStack) -> None:
        self._folder, self._extras, self._detector = folder, extras, detector
        folder.mkdir(parents=True, exist_ok=True)
        # A line at a time, not atomically as a whole: it can be followed live, and outlasts a kill.
        self._lines = files.enter_context((folder / DETECTIONS).open("w", buffering=1, encoding="utf-8"))
        self._coco: CocoWriter | None = None
        if extras.coco:
            self._coco = files.enter_context(coco_writer(folder / "coco.json", f"oddroad {detector.name}"))
        self._video_file = files.enter_context(ExitStack())
        self._video: tuple[Origin, VideoWriter] | None = None

    def write(self, origin: Origin, frame: Frame, result: Result) -> None:
        name = origin.name if frame.time is None else origin.name / f"{frame.index:06d}"
        written: dict[str, str] = {}

        def place(key: str, relative: str) -> Path:
            written[key] = Path(relative).as_posix()
            return self._folder / relative

        if self._extras.overlays:
            overlay = draw_overlay(frame.image, result.objects, result.drivable)
            if frame.time is None:
                write_picture(place("overlay", f"overlays/{name}.jpg"), overlay)
            else:
                self._add_to_video(
                    origin, place("overlay", f"overlays/{origin.name}.mp4"), overlay, frame.time
                )
        if self._extras.scores:
            write_hdf5(place("score_map", f"scores/{name}.hdf5"), result.score)
        if self._extras.masks:
            write_picture(place("mask", f"masks/{name}.png"), _union_mask(result))
        if self._extras.explain:
            write_picture(place("explain", f"explain/{name}.jpg"), self._stages(frame, result))
        if self._coco:
            write_picture(place("image", f"frames/{name}.jpg"), frame.image, quality=95)
            height, width = result.score.shape
            self._coco.add_image(
                f"{name.as_posix()}.jpg", width, height, source=origin.source, frame=frame.index
            )
            for found in result.objects:
                self._coco.add_object(encode_mask(found.mask), round(found.score, 4), on_path=found.on_path)
        self._lines.write(json.dumps({**self._record(origin, frame, result), **written}) + "\n")

    def _record(self, origin: Origin, frame: Frame, result: Result) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "source": origin.source,
            "topic": origin.topic,
            "frame": frame.index,
            "time": None if frame.time is None else round(frame.time, 6),
            "stamp_ns": frame.stamp_ns,
            "width": frame.image.shape[1],
            "height": frame.image.shape[0],
            "objects": [
                {
                    "box": found.box,
                    "score": round(found.score, 4),
                    "on_path": found.on_path,
                    "area": found.area,
                }
                for found in result.objects
            ],
            "model": self._detector.name,
            "weights_hash": self._detector.weights_hash,
            "threshold": self._detector.threshold,
        }

    def _add_to_video(self, origin: Origin, path: Path, overlay: NDArray[np.uint8], time: float) -> None:
        from oddroad.writers.video import video_writer

        if self._video is None or self._video[0] is not origin:
            self._video_file.close()
            self._video = origin, self._video_file.enter_context(video_writer(path, overlay))
        self._video[1].add(overlay, time)

    def _stages(self, frame: Frame, result: Result) -> NDArray[np.uint8]:
        from oddroad.writers.stages import draw_stages

        stages = {"objects": draw_overlay(frame.image, result.objects, result.drivable)}
        return draw_stages({**self._detector.explain(frame.image), **stages}, frame.image.shape)


@contextmanager
def detection_writer(folder: Path, extras: Extras, detector: Detector) -> Iterator[DetectionWriter]:
    files = ExitStack()
    try:
        yield DetectionWriter(folder, extras, detector, files)
    finally:
        files.close()  # as if all went well: after an error, the video and COCO so far are still worth having


def _union_mask(result: Result) -> NDArray[np.uint8]:
    mask = np.zeros(result.score.shape, np.uint8)
    for found in result.objects:
        x0, y0, x1, y1 = found.box
        mask[y0:y1, x0:x1][found.box_mask] = 255
    return mask
