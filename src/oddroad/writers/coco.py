"""COCO instance annotations, with masks as compressed run lengths."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.files import atomic_path
from oddroad.core.names import strict_json

ANOMALY = "anomaly"

Rle = dict[str, Any]
"""`size`, the height and width, and `counts`, a string."""


def encode_mask(mask: NDArray[np.bool_]) -> Rle:
    height, width = mask.shape
    return encode_box_mask(mask, (0, 0, width, height), (height, width))


def encode_box_mask(mask: NDArray[np.bool_], box: Sequence[int], shape: tuple[int, int]) -> Rle:
    """The frame-sized mask of one that is given within its box, at a cost that goes by the box's size."""
    from pycocotools import mask as codec

    height, width = shape
    columns, rows = np.nonzero(np.diff(np.pad(mask.T, ((0, 0), (1, 1)))))
    edges, repeats = np.unique((columns + box[0]) * height + rows + box[1], return_counts=True)
    edges = edges[(repeats == 1) & (edges < height * width)]  # a run may go on into the next column
    runs = np.diff(edges, prepend=0, append=height * width).tolist()
    counts = codec.frPyObjects({"size": [height, width], "counts": runs}, height, width)["counts"]
    return {"size": [height, width], "counts": counts.decode()}


def decode_mask(mask: Rle) -> NDArray[np.bool_]:
    from pycocotools import mask as codec

    with warnings.catch_warnings(
        action="ignore", category=DeprecationWarning
    ):  # its use of NumPy 1's protocol
        return np.asarray(codec.decode(mask), bool)


class CocoWriter:
    """Spools to disk, so that memory does not grow with the number of frames."""

    def __init__(self, spools: dict[str, IO[bytes]], description: str, categories: Sequence[str]) -> None:
        self._spools, self._description = spools, description
        self._counts = dict.fromkeys(spools, 0)
        self._categories = {name: number for number, name in enumerate(categories, 1)}

    def continue_from(self, path: Path) -> None:
        """Starts with the content of a file that was saved with the same categories."""
        earlier = json.loads(path.read_bytes())
        for key in self._spools:
            for record in earlier[key]:
                self._add(key, record)

    def add_image(self, file_name: str, width: int, height: int, **extra: Any) -> None:
        self._add("images", {"file_name": file_name, "width": width, "height": height, **extra})

    def add_object(
        self, mask: Rle, score: float, category: str = ANOMALY, crowd: bool = False, **attributes: Any
    ) -> None:
        """Adds an object to the last image."""
        from pycocotools import mask as codec

        record = {
            "image_id": self._counts["images"],
            "category_id": self._categories[category],
            "bbox": [int(value) for value in codec.toBbox(mask)],
            "area": int(codec.area(mask)),
            "segmentation": mask,
            "iscrowd": int(crowd),
            "score": score,
            "attributes": attributes,
        }
        self._add("annotations", record)

    def save(self, path: Path) -> None:
        """Writes all that has been added. More may be added afterwards."""
        categories = [
            {"id": number, "name": name, "supercategory": ""} for name, number in self._categories.items()
        ]
        head = {"info": {"description": self._description}, "licenses": [], "categories": categories}
        with path.open("wb") as file:
            file.write(strict_json(head).removesuffix("}").encode())
            for key, spool in self._spools.items():
                file.write(f',\n"{key}": [\n'.encode())
                spool.seek(0)
                shutil.copyfileobj(spool, file)
                file.write(b"\n]")
            file.write(b"}\n")

    def _add(self, key: str, record: dict[str, Any]) -> None:
        self._counts[key] += 1
        text = (",\n" if self._counts[key] > 1 else "") + strict_json({"id": self._counts[key], **record})
        self._spools[key].seek(0, os.SEEK_END)
        self._spools[key].write(text.encode())


@contextmanager
def spooled_coco(
    folder: Path, description: str, categories: Sequence[str] = (ANOMALY,)
) -> Iterator[CocoWriter]:
    """A writer for the caller to save, with its nameless spools in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as images, tempfile.TemporaryFile(dir=folder) as annotations:
        yield CocoWriter({"images": images, "annotations": annotations}, description, categories)


@contextmanager
def coco_writer(path: Path, description: str, categories: Sequence[str] = (ANOMALY,)) -> Iterator[CocoWriter]:
    """The file appears at `path` when the block ends."""
    with atomic_path(path) as scratch, spooled_coco(path.parent, description, categories) as coco:
        yield coco
        coco.save(scratch)
