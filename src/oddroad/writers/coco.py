"""COCO instance annotations, with masks as compressed run lengths."""

import json
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.files import atomic_path

_CATEGORY = {"id": 1, "name": "anomaly", "supercategory": ""}


Rle = dict[str, Any]
"""`size`, the height and width, and `counts`, a string."""


def encode_mask(mask: NDArray[np.bool_]) -> Rle:
    from pycocotools import mask as codec

    counts = codec.encode(np.asfortranarray(mask).view(np.uint8))["counts"]
    return {"size": list(mask.shape), "counts": counts.decode()}


def decode_mask(mask: Rle) -> NDArray[np.bool_]:
    from pycocotools import mask as codec

    with warnings.catch_warnings(
        action="ignore", category=DeprecationWarning
    ):  # its use of NumPy 1's protocol
        return np.asarray(codec.decode(mask), bool)


class CocoWriter:
    """Spools to disk, so that memory does not grow with the number of frames."""

    def __init__(self, images: IO[str], annotations: IO[str]) -> None:
        self._images, self._annotations = images, annotations
        self._image_count = self._annotation_count = 0

    def add_image(self, file_name: str, width: int, height: int, **extra: Any) -> None:
        self._image_count += 1
        record = {"id": self._image_count, "file_name": file_name, "width": width, "height": height, **extra}
        self._images.write((",\n" if self._image_count > 1 else "") + json.dumps(record))

    def add_object(self, mask: Rle, score: float, **attributes: Any) -> None:
        """Adds an object to the last image."""
        from pycocotools import mask as codec

        self._annotation_count += 1
        record = {
            "id": self._annotation_count,
            "image_id": self._image_count,
            "category_id": _CATEGORY["id"],
            "bbox": [int(value) for value in codec.toBbox(mask)],
            "area": int(codec.area(mask)),
            "segmentation": mask,
            "iscrowd": 0,
            "score": score,
            "attributes": attributes,
        }
        self._annotations.write((",\n" if self._annotation_count > 1 else "") + json.dumps(record))


@contextmanager
def coco_writer(path: Path, description: str) -> Iterator[CocoWriter]:
    """The file appears at `path` when the block ends."""
    head = json.dumps({"info": {"description": description}, "licenses": [], "categories": [_CATEGORY]})
    with (
        atomic_path(path) as scratch,
        tempfile.TemporaryFile("w+", dir=path.parent) as images,
        tempfile.TemporaryFile("w+", dir=path.parent) as annotations,
    ):
        yield CocoWriter(images, annotations)
        with scratch.open("w") as file:
            file.write(head.removesuffix("}"))
            for key, spool in (("images", images), ("annotations", annotations)):
                file.write(f',\n"{key}": [\n')
                spool.seek(0)
                shutil.copyfileobj(spool, file)
                file.write("\n]")
            file.write("}\n")
