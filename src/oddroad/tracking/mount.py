"""A camera as the commands are told of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError, UsageError
from oddroad.media.recording import Reading, Recording
from oddroad.tracking.camera import Camera, check_number, check_pose
from oddroad.tracking.lens import Lens
from oddroad.tracking.lens_files import read_lens

_NUMBERS = ("height", "fov", "pitch", "roll")
_FORM = "height=METRES, with fov=DEGREES or calibration=FILE, and pitch and roll if known, between commas"


@dataclass(frozen=True)
class Mount:
    """Where a camera is. With neither `fov` nor `lens`, each recording brings its own calibration."""

    height: float
    fov: float | None = None
    pitch: float | None = None
    roll: float = 0
    lens: Lens | None = None

    def __post_init__(self) -> None:
        if self.fov is None and self.lens is None:
            check_number("the camera's height", self.height, 0)
            check_pose(self.pitch, self.roll)
        else:
            self.camera()

    @classmethod
    def parse(cls, text: str) -> "Mount":
        """`height=1.4,fov=70,pitch=3`, `1.4,70,3`, `height=1.4,calibration=front.yaml` or `height=1.4`."""
        values: dict[str, Any] = {}
        try:
            for place, part in enumerate(text.split(",")):
                name, value = part.split("=", 1) if "=" in part else (_NUMBERS[place], part)
                name = name.strip()
                if name == "calibration":
                    values["lens"] = read_lens(Path(value.strip()).expanduser())
                elif name in _NUMBERS and name not in values:
                    values[name] = float(value)
                else:
                    raise ValueError(name)
            return cls(values.pop("height"), **values)
        except (ValueError, LookupError):
            raise UsageError(f"a camera is given as {_FORM}; not {text!r:.80}") from None

    def camera(self, info: Any = None) -> Camera:
        if self.fov is not None or self.lens is not None:
            return Camera(self.height, self.fov, self.pitch, self.roll, lens=self.lens)
        if info is None:
            raise OddroadError(
                "there is no CameraInfo for these frames: give the camera's fov or calibration"
            )
        return Camera.from_camera_info(info, height=self.height, pitch=self.pitch, roll=self.roll)

    def check(self, recordings: Iterable[Recording]) -> None:
        """Refuses a calibration that does not fit a recording's first frame, before hours are spent on the rest."""
        for recording in recordings:
            if self.fov is None and (self.lens or recording.calibration()):
                try:
                    for frame in islice(Reading(recording), 1):
                        self.camera(recording.calibration()).check_shape(frame.image.shape)
                except UsageError as error:
                    raise UsageError(f"{recording.label}: {error}") from None
