"""The model folder: a description, weights and a graph.

This is format 3. Formats 1 and 2 open as they are, but a model that was trained in format 1 has no graph, and
needs PyTorch.

- `model.json` describes it.
- `weights.safetensors` has the trained weights in half precision, without frozen third-party networks.
- `graph.zip` is the network as ONNX, with its weights left out.
- `int8.safetensors` has the least, greatest and mean input of each 8-bit layer.
- `kinds.safetensors` and `pavement.safetensors` are those heads.
- `ignore.png` and `lessons.safetensors` are an adapted model's mask, and what it learnt from verdicts.

Only the first two are always there.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import atomic_path
from oddroad.core.kind_head import KindHead, unpack_kind_head
from oddroad.core.lessons import Lessons, unpack_lessons
from oddroad.core.pavement_head import PavementHead, unpack_pavement_head
from oddroad.models.graphs import Graph, graph_settings, read_graph
from oddroad.models.info import FORMAT, INFO, Job, ModelInfo
from oddroad.models.memory import NORMAL, with_counts
from oddroad.models.migration import graph_of_format_1, migrate
from oddroad.models.tensors import Arrays, halved, packed_weights, read_tensors, serialised

BUNDLED = Path(__file__).parent / "bundled"
WEIGHTS, GRAPH = "weights.safetensors", "graph.zip"
INT8_RANGES, IGNORE_MASK, KIND_HEAD = "int8.safetensors", "ignore.png", "kinds.safetensors"
LESSONS, PAVEMENT_HEAD = "lessons.safetensors", "pavement.safetensors"
EXTRAS = (INT8_RANGES, IGNORE_MASK, KIND_HEAD, LESSONS, PAVEMENT_HEAD)
"""Optional files, which a model hands on to those made from it."""
FILES = (INFO, WEIGHTS, GRAPH, *EXTRAS)
_DONE = {"export": "exported", "adapt": "adapted", "finetune": "fine-tuned"}


def parse_info(text: str | bytes, origin: Path, folder: Path | None = None) -> tuple[ModelInfo, int]:
    """In today's format, and the format that it was stored in."""
    try:
        values = json.loads(text)
        stored = values.get("format", FORMAT)
        if stored in (1, 2):
            values = migrate(values, folder)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise OddroadError(f"{origin} is damaged: {error}") from None
    if stored not in (1, 2, FORMAT):
        raise OddroadError(f"{origin} has format {stored}, and this oddroad reads up to {FORMAT}: upgrade it")
    return ModelInfo.parse(values, origin), stored


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    info: ModelInfo
    stored_format: int = FORMAT

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def weights(self) -> Arrays:
        """All of its own tensors, as stored, with those of shared parts."""
        weights: Arrays = {}
        for prefix, part in self.info.shared.items():
            owner = find_model(part.model) if part.model in bundled_names() else None
            if owner is None or owner.weights_hash != part.weights_hash:
                raise OddroadError(f"model {self.name} shares weights with another version of {part.model}")
            weights |= {name: array for name, array in owner.weights.items() if name.startswith(prefix)}
        if not (self.path / WEIGHTS).is_file():
            raise OddroadError(f"model {self.name}: {WEIGHTS} is missing; copy or install the model again")
        return weights | read_tensors(self.path / WEIGHTS, f"copy or install the model {self.name} again")

    @cached_property
    def weights_hash(self) -> str:
        """Of the one file that would hold all of `weights`."""
        return hashlib.sha256(serialised(self.weights)).hexdigest()[:16]

    @cached_property
    def graph(self) -> Graph | None:
        """None if it is eager only, or of format 1 and trained by its user."""
        if self.info.eager_only:
            return None
        if self.stored_format == 1:
            return graph_of_format_1(self.info.method, self.info.settings)
        graph = read_graph(self.path / GRAPH)
        if graph.about.settings != graph_settings(self.info.settings):
            raise self.misfit()
        return graph

    @property
    def extras(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name in EXTRAS if (path := self._optional(name))}

    @property
    def int8_ranges(self) -> Path | None:
        return self._optional(INT8_RANGES)

    @property
    def ignore_mask(self) -> Path | None:
        return self._optional(IGNORE_MASK)

    @property
    def kind_head(self) -> KindHead | None:
        path = self._optional(KIND_HEAD)
        return unpack_kind_head(path.read_bytes(), self.name) if path else None

    @property
    def lessons(self) -> Lessons | None:
        path = self._optional(LESSONS)
        return unpack_lessons(path.read_bytes(), self.name) if path else None

    @property
    def pavement_head(self) -> PavementHead | None:
        """None once the user has labelled the surface, which may well be a pavement."""
        if (path := self._optional(PAVEMENT_HEAD)) is None or self.info.settings.get("surface_prototypes"):
            return None
        return unpack_pavement_head(path.read_bytes(), self.name)

    def _optional(self, name: str) -> Path | None:
        return self.path / name if (self.path / name).is_file() else None

    def require(self, job: Job) -> None:
        if job not in self.info.supports:
            able = [name for name in bundled_names() if job in find_model(name).info.supports]
            why = self.info.eager_only or f"use {', '.join(able)}, or a model made from one"
            raise UsageError(f"{self.name} cannot be {_DONE[job]}: {why}")

    def misfit(self) -> OddroadError:
        return OddroadError(f"model {self.name}: its weights and graph do not fit the settings in its {INFO}")

    def prefilter(self) -> "ModelFolder | None":
        """The model that it declares as such, with what this one knows of its camera."""
        if self.info.prefilter is None:
            return None
        small = find_model(self.info.prefilter.model)
        settings = with_counts(small.info.settings, {NORMAL: self.weights[NORMAL]})
        return _ForCamera(small.path, small.info.model_copy(update={"settings": settings}), camera=self)

    def write_derived(
        self,
        path: Path,
        graph: Graph,
        weights: Arrays,
        extras: Mapping[str, bytes],
        data: str,
        **changes: Any,
    ) -> None:
        """A model made from this one, with `data` of the user's. All that is not given stays as it is here.

        The folder holds all of its weights, so that it outlasts this one.
        """
        changed = {
            name
            for name, new in weights.items()
            if not np.array_equal(halved(new), self.weights.get(name, []))
        }
        inherited = {
            "training_data": tuple(dict.fromkeys([*self.info.training_data, data])),
            # The prefilter can share a memory of what is normal, but knows nothing of what else was taught.
            "prefilter": self.info.prefilter if changed <= {NORMAL} else None,
            "settings": with_counts(self.info.settings, weights),
            "figures": {},
            "shared": {},
        }
        info = self.info.model_copy(update=inherited | changes)
        write_model(path, info, self.weights | weights, graph, self.extras | dict(extras))


@dataclass(frozen=True, kw_only=True)
class _ForCamera(ModelFolder):
    camera: ModelFolder

    @cached_property
    def weights(self) -> Arrays:
        return ModelFolder(self.path, self.info).weights | {NORMAL: self.camera.weights[NORMAL]}

    @property
    def ignore_mask(self) -> Path | None:
        return self.camera.ignore_mask

    @property
    def lessons(self) -> Lessons | None:
        return self.camera.lessons


def write_model(
    path: Path, info: ModelInfo, weights: Arrays, graph: Graph | None, extras: Mapping[str, bytes]
) -> ModelFolder:
    files = {WEIGHTS: packed_weights(weights), GRAPH: graph.packed() if graph else None, **extras}
    for name in (WEIGHTS, GRAPH, *EXTRAS):
        if content := files.get(name):
            with atomic_path(path / name) as scratch:
                scratch.write_bytes(content)
        else:
            (path / name).unlink(missing_ok=True)
    info.write(path)
    return ModelFolder(path, info)


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{INFO}"))


def find_model(model: str | Path) -> ModelFolder:
    """A bare name means the bundled model; write ./NAME for a folder of the same name."""
    path = BUNDLED / model if isinstance(model, str) and model in bundled_names() else Path(model).resolve()
    if not (path / INFO).is_file():
        raise UsageError(f"{model} is neither a folder with {INFO} nor one of: {', '.join(bundled_names())}")
    return ModelFolder(path, *parse_info((path / INFO).read_bytes(), path / INFO, path))
