"""Everything that `detect` writes for a frame."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.detected_object import union_mask
from oddroad.core.overlay import write_picture
from oddroad.core.result import Result
from oddroad.detecting.naming import COCO, DETECTIONS, Extras, Origin
from oddroad.detector import Detector
from oddroad.media.recording import Frame
from oddroad.writers.coco import encode_box_mask, spooled_coco
from oddroad.writers.lines import line_appender
from oddroad.writers.output import OutputFolder
from oddroad.writers.scores import write_hdf5

if TYPE_CHECKING:
    from oddroad.writers.video import VideoWriter

# COCO cannot be appended to, so it is saved whole: after each frame at first, then as often as this allows.
_COCO_SHARE_OF_TIME = 0.03
_COCO_SMALL_BYTES = 2**16


class _CocoFile:
    def __init__(self, output: OutputFolder, description: str, files: ExitStack) -> None:
        self._output, self._next_save = output, 0.0
        self._coco = files.enter_context(spooled_coco(output.scratch, description))
        if output.owns(COCO) and output.has_earlier:
            self._coco.continue_from(output.path / COCO)
        files.callback(self._save)

    def add(self, file_name: str, source: str, frame: Frame, result: Result) -> None:
        height, width = result.score.shape
        self._coco.add_image(file_name, width, height, source=source, frame=frame.index)
        for found in result.objects:
            mask = encode_box_mask(found.box_mask, found.box, found.frame_shape)
            attributes: dict[str, Any] = {"on_path": found.on_path, "kind": found.kind, "track_id": found.id}
            known = {name: value for name, value in attributes.items() if value is not None}
            self._coco.add_object(mask, round(found.score, 4), **known)
        if perf_counter() >= self._next_save:
            self._save()

    def _save(self) -> None:
        started = perf_counter()
        with self._output.writing(COCO) as scratch:
            self._coco.save(scratch)
            is_small = scratch.stat().st_size < _COCO_SMALL_BYTES
        self._next_save = 0 if is_small else started + (perf_counter() - started) / _COCO_SHARE_OF_TIME


class DetectionWriter:
    def __init__(self, output: OutputFolder, extras: Extras, detector: Detector, files: ExitStack) -> None:
        self._output, self._extras, self._detector = output, extras, detector
        self._append = files.enter_context(line_appender(files.enter_context(output.growing(DETECTIONS))))
        self._coco = _CocoFile(output, f"oddroad {detector.name}", files) if extras.coco else None
        self._video_files = files.enter_context(ExitStack())
        self._video_name: str | None = None
        self._first_overlay: tuple[NDArray[np.uint8], float] | None = None
        self._video: VideoWriter

    def write(self, origin: Origin, frame: Frame, result: Result) -> None:
        """The line comes last, so that whatever it names exists."""
        files = origin.files(self._extras, frame.index)
        if name := files.get("overlay"):
            if origin.is_timed:
                self._add_to_video(name, result.plot(), frame.time or 0)
            else:
                self._write_picture(name, result.plot())
        if name := files.get("score_map"):
            with self._output.writing(name) as scratch:
                write_hdf5(scratch, result.score)
        if name := files.get("mask"):
            self._write_picture(name, union_mask(result.objects, result.score.shape) * np.uint8(255))
        if name := files.get("explain"):
            self._write_picture(name, self._stages(frame, result))
        if self._coco:
            assert result.image is not None
            self._write_picture(files["image"], result.image, quality=95)
            self._coco.add(files["image"].removeprefix("frames/"), origin.source, frame, result)
        self._append(self._record(origin, frame, result) | files)

    def _record(self, origin: Origin, frame: Frame, result: Result) -> dict[str, Any]:
        return result.to_dict() | {
            "source": origin.source,
            "topic": origin.topic,
            "frame": frame.index,
            "time": round(frame.time or 0, 6) if origin.is_timed else None,
            "stamp_ns": frame.stamp_ns,
            "pending": [found.to_dict() for found in result.pending],
        }

    def _write_picture(self, name: str, picture: NDArray[np.uint8], quality: int = 90) -> None:
        with self._output.writing(name) as scratch:
            write_picture(scratch, picture, quality)

    def _add_to_video(self, name: str, overlay: NDArray[np.uint8], time: float) -> None:
        from oddroad.writers.video import video_writer

        if name != self._video_name:
            # A growing video plays only from its second frame on, so the first is written whole.
            self._video_files.close()
            with self._output.writing(name) as scratch, video_writer(scratch, overlay) as whole:
                whole.add(overlay, time)
            self._video_name, self._first_overlay = name, (overlay, time)
            return
        if first := self._first_overlay:
            path = self._video_files.enter_context(self._output.growing(name))
            self._video = self._video_files.enter_context(video_writer(path, first[0]))
            self._video.add(*first)
            self._first_overlay = None
        self._video.add(overlay, time)

    def _stages(self, frame: Frame, result: Result) -> NDArray[np.uint8]:
        from oddroad.writers.stages import draw_stages

        return draw_stages(
            self._detector.explain(frame.image) | {"objects": result.plot()}, result.score.shape
        )


@contextmanager
def detection_writer(output: OutputFolder, extras: Extras, detector: Detector) -> Iterator[DetectionWriter]:
    files = ExitStack()
    try:
        yield DetectionWriter(output, extras, detector, files)
    finally:
        files.close()  # as if all went well: after an error, the video and COCO so far are still worth having
