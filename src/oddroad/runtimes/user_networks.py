"""Users' own networks, as ONNX files."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError, first_line
from oddroad.runtimes.onnx_file import OnnxFile
from oddroad.runtimes.quantisation import Floats


def resize_planes(maps: NDArray[Any], height: int, width: int) -> Floats:
    """Bilinear, over the last two dimensions."""
    planes = maps.astype(np.float32).reshape(-1, *maps.shape[-2:])
    return np.stack([cv2.resize(plane, (width, height)) for plane in planes]).reshape(
        *maps.shape[:-2], height, width
    )


class OnnxNetwork:
    """Float N×C×H×W inputs, resized if the file fixes their size; gives the first output."""

    def __init__(self, path: Path, inputs: int) -> None:
        self.path = path = path.absolute()
        self._file = OnnxFile(path)
        if [len(shape) for shape in self._file.inputs.values()] != [4] * inputs:
            raise UsageError(f"{path} must have {inputs} float input(s) of shape N×C×H×W")

    def __call__(self, *arrays: Floats) -> Floats:
        feeds, first = {}, self._file.outputs[0]
        for (name, shape), array in zip(self._file.inputs.items(), arrays, strict=True):
            array = resize_planes(array, shape[2] or array.shape[2], shape[3] or array.shape[3])
            feeds[name] = np.ceil(array) if array.shape[1] == 1 else array
        try:
            outputs = [
                self._file.run([first], {name: array[n : n + 1] for name, array in feeds.items()})[first]
                for n in range(len(arrays[0]))
            ]
        except Exception as error:  # its error classes have no base of their own
            raise OddroadError(f"{self.path} failed: {first_line(error)}") from None
        return np.concatenate(outputs)


class OnnxInpainter(OnnxNetwork):
    """Takes an RGB image in [0, 1] and a mask that is 1 in the hole; gives RGB in [0, 1]."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 2)

    def __call__(self, *arrays: Floats) -> Floats:
        image, hole = arrays
        filled = super().__call__(image * (1 - hole), hole)
        if filled.ndim != 4 or filled.shape[1] != 3 or filled.max() > 2:
            raise OddroadError(f"{self.path} must give RGB N×3×H×W in [0, 1]")
        return image + hole * (resize_planes(filled, *image.shape[2:]).clip(0, 1) - image)
