"""The MODS maritime benchmark (Bovcon et al., 2021)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AliasPath, BaseModel, BeforeValidator, Field, FiniteFloat

from oddroad.core.errors import OddroadError
from oddroad.core.sample import Sample
from oddroad.core.schema import read_json
from oddroad.datasets.benchmarks.danger_zone import danger_zone
from oddroad.datasets.benchmarks.mods_truth import ModsBox, ModsTruth
from oddroad.media.images.masks import read_colours, read_marked
from oddroad.media.images.stills import read_image

ANNOTATIONS, COVERAGE = "mods.json", "dextr_coverage.json"

# The last sequence number of each rig, with its sensor's pitch and roll offsets in radians.
_OFFSETS = (
    (3, -0.073, 0.039),
    (8, -0.043, 0.039),
    (22, -0.043, 0.049),
    (47, -0.063, 0.039),
    (65, -0.093, 0.039),
    (67, -0.063, 0.039),
    (math.inf, -0.063, 0.059),
)

Item = TypeVar("Item")
# A list of one may be written as its only item.
Several = Annotated[list[Item], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class _Obstacle(BaseModel):
    id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    type: str


class _Edge(BaseModel):
    x_axis: Several[FiniteFloat]
    y_axis: Several[FiniteFloat]


class _Frame(BaseModel):
    image_file_name: str
    roll: FiniteFloat
    pitch: FiniteFloat
    exhaustive: bool = True
    obstacles: Several[_Obstacle] = []
    water_edges: Several[_Edge] = []


class _Sequence(BaseModel):
    path: str
    exhaustive: bool
    frames: Several[_Frame]


class _Annotations(BaseModel):
    sequences: Several[_Sequence] = Field(validation_alias=AliasPath("dataset", "sequences"))


class _Shape(BaseModel):
    id: int
    expected_coverage: float = 1.0
    p_above_water_edge: float = 0.0


class _FrameShapes(BaseModel):
    obstacles: Several[_Shape] = []


class _SequenceShapes(BaseModel):
    frames: Several[_FrameShapes]


class _Coverage(BaseModel):
    sequences: Several[_SequenceShapes]


@dataclass(frozen=True, kw_only=True)
class ModsSample(Sample):
    """Named `sequence/stem`. MODS has no pixel labels, so `labels` marks what is below the horizon."""

    truth: Callable[[], ModsTruth]


@dataclass(frozen=True, eq=False)
class _Rig:
    """What the frames of a sequence share."""

    camera: NDArray
    distortion: NDArray
    pitch_offset: float
    roll_offset: float
    ignore_file: Path | None
    exhaustive: bool


def is_mods(root: Path) -> bool:
    return (root / ANNOTATIONS).is_file()


def read_mods(root: Path) -> list[ModsSample]:
    sequences = read_json(root / ANNOTATIONS, _Annotations).sequences
    coverage = read_json(root / COVERAGE, _Coverage).sequences
    if [len(one.frames) for one in sequences] != [len(one.frames) for one in coverage]:
        raise OddroadError(f"{ANNOTATIONS} and {COVERAGE} in {root} list different frames")
    samples = []
    for number, (sequence, shapes) in enumerate(zip(sequences, coverage, strict=True), 1):
        frames_folder = PurePosixPath(sequence.path.strip("/"))
        name = str(frames_folder).partition("/")[0]
        folder = root / "sequences" / name
        calibration = root / "calibration" / f"calibration-{name.partition('-')[0]}.yaml"
        ignore_file = folder / "ignore_mask.png" if (folder / "ignore_mask.png").is_file() else None
        _, pitch_offset, roll_offset = next(row for row in _OFFSETS if number <= row[0])
        rig = _Rig(
            *_read_calibration(calibration), pitch_offset, roll_offset, ignore_file, sequence.exhaustive
        )
        for frame, frame_shapes in zip(sequence.frames, shapes.frames, strict=True):
            image = root / "sequences" / frames_folder / frame.image_file_name
            horizon = folder / "imus" / f"{image.stem}.png"
            samples.append(
                ModsSample(
                    f"{name}/{image.stem}",
                    partial(read_image, image),
                    partial(read_marked, horizon),
                    truth=partial(_truth, frame, frame_shapes, rig, horizon),
                    files=(image, horizon, calibration, *([ignore_file] if ignore_file else [])),
                )
            )
    if not samples:
        raise OddroadError(f"{root / ANNOTATIONS} lists no frames")
    return samples


def read_predicted_obstacles(path: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The benchmark's colour PNG: red is water, green is sky, and any other colour an obstacle."""
    picture = read_colours(path)
    free = (picture == (255, 0, 0)).all(2) | (picture == (0, 255, 0)).all(2)
    return _resized(~free, shape)


def _truth(frame: _Frame, shapes: _FrameShapes, rig: _Rig, horizon: Path) -> ModsTruth:
    below_horizon = read_marked(horizon)
    height, width = below_horizon.shape
    shape_of = {shape.id: shape for shape in shapes.obstacles}
    obstacles: list[ModsBox] = []
    negatives: list[ModsBox] = []
    for obstacle in frame.obstacles:
        shape = shape_of.get(obstacle.id, _Shape(id=obstacle.id))
        x, y, box_width, box_height = map(round, obstacle.bbox)
        box = ModsBox(x, y, box_width, box_height, shape.expected_coverage, shape.p_above_water_edge)
        (negatives if obstacle.type == "negative" else obstacles).append(box)
    if any(len(edge.x_axis) != len(edge.y_axis) for edge in frame.water_edges):
        raise OddroadError("a water edge has unequal numbers of x and y")
    pitch, roll = math.radians(frame.pitch) - rig.pitch_offset, math.radians(frame.roll) - rig.roll_offset
    return ModsTruth(
        below_horizon=below_horizon,
        danger_zone=danger_zone((height, width), rig.camera, rig.distortion, pitch=pitch, roll=roll),
        obstacles=obstacles,
        negatives=negatives,
        water_edges=[np.column_stack([edge.x_axis, edge.y_axis]) - 1 for edge in frame.water_edges],
        ignored=_resized(read_marked(rig.ignore_file), (height, width)) if rig.ignore_file else None,
        exhaustive=rig.exhaustive and frame.exhaustive,
    )


def _read_calibration(path: Path) -> tuple[NDArray, NDArray]:
    try:
        storage = cv2.FileStorage(path.read_text("utf-8"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        camera, distortion = storage.getNode("M1").mat(), storage.getNode("D1").mat()
    except (OSError, ValueError, SystemError, cv2.error) as error:
        raise OddroadError(f"{path} is missing, or is not an OpenCV calibration") from error
    if np.shape(camera) != (3, 3) or np.size(distortion) not in (4, 5, 8, 12, 14):
        raise OddroadError(f"{path} lacks the camera matrix M1 or the distortion D1")
    return camera, distortion


def _resized(mask: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return cv2.resize(mask.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST).astype(bool)
