"""A model's computation without its weights, so that it runs without torch.

The file is a zip of `graph.onnx`, whose weights are inputs, and `about.json`. It depends only on the method, its
settings and the code, so models that differ in weights, frame size or camera memory can use each other's.
"""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from oddroad.core.cache import identity
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import atomic_path
from oddroad.core.schema import Published, Schema
from oddroad.models.folder import BUNDLED, GRAPH, ModelFolder, ModelInfo
from oddroad.models.memory import COUNTS

PACKAGE = Path(__file__).parents[1]
OPSET, IR_VERSION = 18, 8
STAGE = "stage/"
"""Begins the names of the outputs that explain a score."""
UNREFINED, DOUBTS = "unjudged_score", "doubts"
"""The outputs before the close-ups: the score, N×1×h×w, and how many of its peaks need one."""
EAGER_ONLY = {"odin": "it takes a gradient with respect to the image"}


class NoGraph(UsageError):
    """The model runs only in PyTorch."""


class Borrowed(Schema):
    kind: str
    source: Published


class About(Schema):
    method: str
    settings: dict[str, Any]
    inputs: tuple[str, ...]
    """Those that are no weights."""
    outputs: tuple[str, ...]
    borrowed: dict[str, Borrowed]
    """By the start of their names, the weights that are someone else's."""
    code: dict[str, str]
    """The source files that it was made from, and their digests."""


def code_digest(name: str) -> str:
    """Of a file of the package, whatever line ends a checkout gave it."""
    path = PACKAGE / name
    return hashlib.sha256(path.read_text("utf-8").encode() if path.is_file() else b"").hexdigest()[:16]


@dataclass(frozen=True)
class Graph:
    about: About
    onnx: bytes

    @property
    def identity(self) -> str:
        return identity(self.onnx, self.about.borrowed)

    @property
    def is_stale(self) -> bool:
        return any(code_digest(name) != digest for name, digest in self.about.code.items())

    def packed(self) -> bytes:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in (
                ("about.json", self.about.model_dump_json(indent=1)),
                ("graph.onnx", self.onnx),
            ):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
        return file.getvalue()

    def write(self, path: Path) -> None:
        with atomic_path(path) as scratch:
            scratch.write_bytes(self.packed())


def read_graph(file: Path | io.BytesIO) -> Graph:
    try:
        with zipfile.ZipFile(file) as archive:
            return Graph(About.model_validate_json(archive.read("about.json")), archive.read("graph.onnx"))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError):
        raise OddroadError(f"{file} is damaged or cut short: copy or install the model again") from None


def graph_settings(info: ModelInfo) -> dict[str, Any]:
    """The graph is made with a small memory, and takes one of any size."""
    return info.settings | {name: 2 for name in COUNTS.values() if name in info.settings}


def check_has_graph(folder: ModelFolder) -> None:
    if reason := EAGER_ONLY.get(folder.info.method):
        raise NoGraph(f"{folder.name} has no graph: {reason}")
    if folder.info.settings.get("segmenter", {}).get("kind") == "external":
        raise NoGraph(f"{folder.name} has no graph: its segmenter is your own, which runs as you gave it")


def bundled_graphs() -> list[Path]:
    """Those beside the folders are of models that were once bundled, and that users have adapted."""
    return sorted(chain(BUNDLED.glob(f"*/{GRAPH}"), BUNDLED.glob("*.zip")))


def stored_graph(folder: ModelFolder) -> Graph | None:
    """The folder's own or, as for a folder of format 1, a bundled one. One that is up to date comes first."""
    wanted, stale = (folder.info.method, graph_settings(folder.info)), None
    for graph in map(read_graph, chain(folder.path.glob(GRAPH), bundled_graphs())):
        if (graph.about.method, graph.about.settings) == wanted:
            if not graph.is_stale:
                return graph
            stale = stale or graph
    return stale
