"""What each bundled model makes of a drawn frame. After raising RESULT_VERSION, run this file to store it anew."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from streets import shrunken

import oddroad
from oddroad.core import cache
from oddroad.models.folder import bundled_names, find_model

FOLDER = Path(__file__).parent / "models/stored"
AT_FULL_SIZE = ("default", "medium", "fast")
DETECTORS = [name for name in bundled_names() if find_model(name).info.scope != "part"]


def sized(name, scratch):
    return name if name in AT_FULL_SIZE else shrunken(name, scratch / name, 168 * 252)


def frame():
    return np.array(Image.open(FOLDER / "frame.png"))


def output_of(detector):
    result = detector(frame())
    maps = {"score": result.score, "drivable": result.drivable, "free": result.free}
    small = {
        name: cv2.resize(np.float32(one), (21, 14), interpolation=cv2.INTER_AREA)
        for name, one in maps.items()
    }
    objects = [[*found.box, found.score, found.on_path] for found in result.objects]
    return small | {"objects": np.float32(objects).reshape(-1, 6)}


def stored_output(name):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


def store(version):
    """It leaves alone what the same weights gave in the same version, so a change cannot pass without a new one."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in DETECTORS:
            made_by = f"{find_model(name).weights_hash}, version {version}"
            if not (FOLDER / f"{name}.npz").exists() or stored_output(name)["made_by"] != made_by:
                detector = oddroad.load(sized(name, Path(scratch)), device="cpu", runtime="eager")
                np.savez_compressed(FOLDER / f"{name}.npz", made_by=made_by, **output_of(detector))


if __name__ == "__main__":
    store(cache.RESULT_VERSION)
