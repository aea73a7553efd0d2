"""A model's computation without its weights, so that it runs without torch.

The file is a zip of `graph.onnx`, whose weights are inputs, and `about.json`. It depends only on the method and its
settings, so models that differ in weights, frame size or camera memory have the same one.
"""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from oddroad.core.cache import identity
from oddroad.core.errors import OddroadError
from oddroad.core.schema import Published, Schema
from oddroad.models.memory import COUNTS

STAGE = "stage/"
"""Begins the names of the outputs that explain a score."""


class Borrowed(Schema):
    kind: str
    source: Published


class About(Schema):
    model_config = ConfigDict(extra="ignore")

    method: str
    settings: dict[str, Any]
    inputs: tuple[str, ...]
    """Those that are no weights."""
    outputs: tuple[str, ...]
    borrowed: dict[str, Borrowed]
    """By the start of their names, the weights that are someone else's."""


@dataclass(frozen=True)
class Graph:
    about: About
    onnx: bytes

    @property
    def identity(self) -> str:
        return identity(self.onnx, self.about.borrowed)

    def packed(self) -> bytes:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in (
                ("about.json", self.about.model_dump_json(indent=1)),
                ("graph.onnx", self.onnx),
            ):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
        return file.getvalue()


def read_graph(file: Path | io.BytesIO) -> Graph:
    try:
        with zipfile.ZipFile(file) as archive:
            return Graph(About.model_validate_json(archive.read("about.json")), archive.read("graph.onnx"))
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise OddroadError(
            f"{file} is missing, damaged or cut short: copy or install the model again"
        ) from None


def graph_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The graph is made with a small memory, and takes one of any size."""
    return settings | {name: 2 for name in COUNTS.values() if name in settings}
