"""An event's embedding, from one more look of the model at a close-up of its best frame.

Within a whole frame a thing covers a few tokens, which say as much about the place and the light as about it.
That is enough to follow it for a second, but not to know it on another day.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from oddroad.core.appearance import TokenGrid, embed_region
from oddroad.core.errors import OddroadError
from oddroad.core.files import short_digest
from oddroad.core.masks import Box, Mask
from oddroad.core.progress import progress_bar
from oddroad.detector import Detector
from oddroad.events.embeddings import Vectors
from oddroad.media.recording import Recording, frames_at
from oddroad.scanning.events import Event
from oddroad.scanning.runner import Models, Runner
from oddroad.writers.coco import Rle, decode_mask
from oddroad.writers.output import OutputFolder

_SIDE, _CONTEXT = 240, 1.8
_TASK_SECONDS = 30
_SAVED = "state/close-ups/*.safetensors"


def embed_close_up(detector: Detector, image: NDArray[np.uint8], box: Box, mask: Mask) -> Vectors | None:
    """`mask` is of the whole frame."""
    x0, y0, x1, y1 = box
    height, width = mask.shape
    side = round(_CONTEXT * max(x1 - x0, y1 - y0))
    left = max(0, min((x0 + x1 - side) // 2, width - side))
    top = max(0, min((y0 + y1 - side) // 2, height - side))
    window = np.s_[top : top + side, left : left + side]
    size = tuple(
        max(1, round(_SIDE * length / max(mask[window].shape))) for length in mask[window].shape[::-1]
    )
    interpolation = cv2.INTER_AREA if side > _SIDE else cv2.INTER_LINEAR
    close_up = np.asarray(cv2.resize(image[window], size, interpolation=interpolation), np.uint8)
    region = cv2.resize(mask[window].astype(np.float32), size, interpolation=interpolation)
    whole, tokens = (0, 0, size[0], size[1]), detector.scores([close_up])[0].tokens
    grids = () if tokens is None else (TokenGrid(tokens, whole),)
    return embed_region(whole, region >= region.max() / 2, grids, close_up)


class _Subject(NamedTuple):
    id: str
    time: float
    box: Box
    mask: Rle


@dataclass(frozen=True, eq=False)
class CloseUpTask:
    recording: Recording
    subjects: Sequence[_Subject]

    def name(self, space: str) -> str:
        content = ((subject.id, subject.mask["counts"]) for subject in self.subjects)
        return _SAVED.replace("*", short_digest(space, *content))

    def run(self, models: Models, on_frame: Callable[[], None]) -> dict[str, Vectors]:
        by_time, found = defaultdict(list), {}
        for subject in self.subjects:
            by_time[subject.time].append(subject)
        for time, frame in frames_at(self.recording, set(by_time)):
            for name, _, box, mask in by_time.pop(time, ()):
                if (
                    vector := embed_close_up(models.detector, frame.image, box, decode_mask(mask))
                ) is not None:
                    found[name] = vector
        if by_time:
            raise OddroadError("the frames could not be read again")
        return found


def embed_events(
    events: Iterable[Event], runner: Runner, output: OutputFolder, space: str
) -> dict[str, Vectors]:
    """By id. Each stretch is saved when it is done. One that cannot be read is left for the next scan."""
    found: dict[str, Vectors] = {}
    waiting = []
    output.reserve(_SAVED)  # by name, so that one which is damaged can be replaced
    for task in _plan(events):
        try:
            found |= load((output.path / task.name(space)).read_bytes())
        except (FileNotFoundError, SafetensorError):
            waiting.append(task)
    with progress_bar(hidden=not waiting) as bar:
        for task, vectors in bar.track(
            runner.run(waiting, lambda: None), len(waiting), description="Close-ups"
        ):
            if not isinstance(vectors, OddroadError):
                output.write_bytes(task.name(space), save(vectors))
                found |= vectors
    return found


def _plan(events: Iterable[Event]) -> Iterator[CloseUpTask]:
    stretches = defaultdict(list)
    for event in events:
        stretches[event.recording.label, event.time // _TASK_SECONDS].append(event)
    for _, own in sorted(stretches.items()):
        subjects = [_Subject(event.id, event.time, event.sighting.box, event.mask) for event in own]
        yield CloseUpTask(own[0].recording, subjects)
