"""Frame in, Result out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oddroad.result import Result


@dataclass(frozen=True)
class DetectorOptions:
    """Everything that decides a detector's answers; see `load`."""

    model: str | Path = "default"
    device: str = "auto"
    runtime: str = "auto"
    threshold: float | None = None
    false_alarms: float | None = None
    inpaint_filter: bool = False
    inpainter: Path | None = None
    ignore_mask: Path | None = None
    threads: int | None = None

    def load(self) -> "Detector":
        raise NotImplementedError


class Detector:
    name: str
    scope: Literal["scene", "road"]
    threshold: float
    weights_hash: str
    fingerprint: str
    runtime_name: str

    def __call__(self, image: Any) -> Result:
        raise NotImplementedError

    def explain(self, image: Any) -> dict[str, NDArray[np.uint8] | NDArray[np.float32]]:
        raise NotImplementedError


def load(model: str | Path = "default", **options: Any) -> Detector:
    return DetectorOptions(model, **options).load()
