"""Calibrations as ROS, OpenCV and Kalibr write them. A key that bears on geometry is used or refused.

- ROS: `camera_calibration`'s YAML, or a `CameraInfo` from `topic echo`. With `roi` and binning, the frames are
  that window.
- OpenCV: YAML, XML or JSON. A fisheye needs `fisheye_model` or `distortion_model`, so four coefficients with
  neither are refused.
- Kalibr: a `pinhole` camera with `radtan` or `equidistant`. `camchain.yaml#cam1` names one of several.

The lens may be `plumb_bob`, `rational_polynomial` or `equidistant`, which is also called `fisheye` or
`kannala_brandt`. A file or message describes frames that are not rectified. Frames may be scaled, but other
proportions are refused.
"""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from oddroad.core.errors import UsageError
from oddroad.tracking.lens import FISHEYE, Lens, lens_model

_LARGEST_FILE = 64 << 20
"""OpenCV can store every corner of every view."""
_GEOMETRIC = re.compile(
    "dist|fish|lens|model|omni|^xi$|^k[1-6]$|(camera|projection)type"
    "|roi|crop|binning|offset|flip|mirror|rotate|skew"
)
_HARMLESS = re.compile("std|err|board|marker|pattern|square|serial")
"""Of keys that no schema knows."""
_OFF_CENTRE = 0.15
"""Of the picture's size. A matrix of another size has its centre this far along the diagonal, or more."""
_MESSAGE_FIELDS = ("width", "height", "distortion_model", "binning_x", "binning_y", "k", "K", "d", "D")


def _flat(value: Any) -> list[float]:
    """A matrix, as a list, nested lists, or `data` with its `rows` and `cols`."""
    try:
        stored = value if isinstance(value, dict) else {"data": value}
        numbers = np.asarray(stored["data"], float).ravel()
        expected = int(stored.get("rows", 0)) * int(stored.get("cols", 0))
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError("it must be a list of numbers") from None
    if len(numbers) < expected:
        raise ValueError(f"it has {len(numbers)} numbers, where its rows and cols need {expected}")
    return numbers.tolist()


def _centred(lens: Lens, key: str) -> Lens:
    across, down = lens.cx / lens.width - 0.5, lens.cy / lens.height - 0.5
    if min(across, down) > _OFF_CENTRE or max(across, down) < -_OFF_CENTRE:
        raise UsageError(
            f"{key} has its centre at ({lens.cx:g}, {lens.cy:g}), which does not fit a picture of "
            f"{lens.width}×{lens.height}: give it in pixels, with the size that it was calibrated at"
        )
    return lens


def _plain(key: object) -> str:
    """OpenCV's samples spell one key `camera_matrix`, `Camera_Matrix` and `cameraMatrix`."""
    return str(key).lower().replace("_", "")


def _named(*names: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*map(_plain, names)))


def _width_and_height(value: Any) -> Any:
    return (
        (value["width"], value.get("height"))
        if isinstance(value, dict) and "width" in value
        else _flat(value)
    )


_Numbers = Annotated[tuple[float, ...], BeforeValidator(_flat)]
_Pixels = Annotated[int, Field(ge=0, le=1 << 20)]
_Size = Annotated[tuple[_Pixels, _Pixels], BeforeValidator(_width_and_height)]


class _Format(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, alias_generator=_plain)

    @classmethod
    def parse(cls, values: dict[Any, Any]) -> Self:
        spelt = {_plain(name): name for name in cls.model_fields} | {_plain(key): key for key in values}
        try:
            parsed = cls.model_validate({_plain(key): value for key, value in values.items()})
        except ValidationError as invalid:
            first = invalid.errors()[0]
            key = ".".join(str(spelt.get(str(part), part)) for part in first["loc"])
            cause = first["msg"].removeprefix("Value error, ")
            raise UsageError(
                f"it has no {key}" if first["type"] == "missing" else f"{key}: {cause}"
            ) from None
        for key in parsed.model_extra or ():
            if _GEOMETRIC.search(key) and not _HARMLESS.search(key):
                raise UsageError(
                    f"oddroad cannot use {spelt[key]}: remove it if it does not bear on these frames"
                )
        return parsed


class _Window(BaseModel):
    x_offset: _Pixels
    y_offset: _Pixels
    width: _Pixels
    height: _Pixels


class _RosOrOpenCv(_Format):
    """ROS took its file's keys from OpenCV's samples. `CameraInfo` has the same under shorter names."""

    camera_matrix: _Numbers = _named("camera_matrix", "k", "mtx", "intrinsic_matrix")
    image_width: _Pixels | None = _named("image_width", "width", default=None)
    image_height: _Pixels | None = _named("image_height", "height", default=None)
    image_size: _Size | None = _named("image_size", "camera_resolution", "resolution", "dim", default=None)
    distortion_coefficients: _Numbers | None = _named(
        "distortion_coefficients", "d", "dist_coeffs", "dist_coeff", "distortion_coeffs", "dist", default=None
    )
    distortion_model: str = ""
    camera_model: str = ""
    fisheye_model: bool | None = None
    binning_x: _Pixels = 0
    binning_y: _Pixels = 0
    roi: _Window | None = None

    def lens(self) -> Lens:
        size = self.image_size or (self.image_width, self.image_height)
        if None in size:
            raise UsageError("it has no image_width and image_height: add the size that it was calibrated at")
        if self.distortion_coefficients is None:
            raise UsageError("it has no distortion_coefficients: give [] if there are none")
        lens = Lens.of_matrix(self.camera_matrix, size, self.distortion_coefficients, self._model())
        lens = _centred(lens, "camera_matrix")
        if (roi := self.roi) and roi.width and roi.height:
            lens = lens.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
        return lens.binned(self.binning_x or 1, self.binning_y or 1)

    def _model(self) -> str:
        named = [self.distortion_model, "" if self.camera_model.lower() == "pinhole" else self.camera_model]
        models = [lens_model(name) for name in named if name]
        is_fisheye = {model == FISHEYE for model in models} | {self.fisheye_model} - {None}
        if len(is_fisheye) > 1:
            raise UsageError("distortion_model, camera_model and fisheye_model disagree")
        coefficients = self.distortion_coefficients or ()
        if not is_fisheye and len(coefficients) == 4 and any(coefficients):
            raise UsageError(
                "four distortion coefficients may be of either kind of lens: add distortion_model, as "
                "equidistant for a fisheye or else plumb_bob"
            )
        return FISHEYE if True in is_fisheye else next(iter(models), "plumb_bob")


class _Kalibr(_Format):
    camera_model: Literal["pinhole"]
    intrinsics: Annotated[tuple[float, float, float, float], BeforeValidator(_flat)]
    resolution: _Size
    distortion_model: str
    distortion_coeffs: _Numbers = _named("distortion_coeffs", "distortion_coefficients")

    def lens(self) -> Lens:
        lens = Lens(*self.resolution, *self.intrinsics, self.distortion_coeffs, self.distortion_model)
        return _centred(lens, "intrinsics")


def lens_of_message(info: Any) -> Lens:
    """From a `sensor_msgs/CameraInfo` of ROS 1 or 2."""
    values = {name: getattr(info, name) for name in _MESSAGE_FIELDS if hasattr(info, name)}
    if "distortion_model" not in values:
        raise UsageError(f"a CameraInfo is needed, not {type(info).__name__}")
    if hasattr(info, "roi"):
        values["roi"] = {name: getattr(info.roi, name) for name in _Window.model_fields}
    return _RosOrOpenCv.parse(values).lens()


def read_lens(path: Path) -> Lens:
    """`FILE#cam1` names one camera of Kalibr's chain."""
    file, camera = re.fullmatch(r"(?s)(.*?)(?:#(cam\d+))?", str(path)).groups()  # type: ignore[union-attr]
    try:
        values = _read(Path(file))
        cameras = [key for key in values if re.fullmatch(r"cam\d+", key) and isinstance(values[key], dict)]
        if camera or cameras:
            if (camera := camera or "".join(cameras)) not in cameras:
                raise UsageError(
                    f"its cameras are {', '.join(cameras) or 'unnamed'}: name one, as in FILE#cam0"
                )
            values = values[camera]
        return (_Kalibr if "intrinsics" in values else _RosOrOpenCv).parse(values).lens()
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    import yaml

    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE)
        text = content.decode(json.detect_encoding(content)).strip()
        if text.startswith(("%YAML", "<", "{")) and re.search("opencv[-_](matrix|storage)", text):
            storage = cv2.FileStorage()
            storage.open(text + "\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            values = _from_opencv(storage.root())
        elif text.startswith("{"):
            values = json.loads(text)
        else:
            # The base loader builds nothing but text, lists and mappings. OpenCV's header is no valid YAML.
            documents = yaml.load_all(re.sub("^%YAML:.*", "", text), yaml.BaseLoader)
            values = next(filter(None, documents), None)
    except OSError as error:
        raise UsageError(error.strerror) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"it cannot be read as YAML: line {line}: {error.problem}") from None
    except cv2.error as error:
        cause = re.search(r"\((\d+)\): ([^\n]{1,80}?)'?$", str(error).strip())
        raise UsageError(
            "OpenCV cannot read it" + (f": line {cause[1]}: {cause[2]}" if cause else "")
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"it cannot be read: {str(error).splitlines()[0]:.100}") from None
    if not isinstance(values, dict):
        raise UsageError("it cannot be read as a calibration of ROS, OpenCV or Kalibr, in YAML, XML or JSON")
    return values


def _from_opencv(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _from_opencv(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        # Longer ones are corners and poses, and each step into a list starts from its beginning.
        return [_from_opencv(node.at(index)) for index in range(min(node.size(), 64))]
    return node.string() if node.isString() else None if node.isNone() else node.real()
