"""The model folder: a description, weights and a graph."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import write_text
from oddroad.core.schema import Published, Schema
from oddroad.models.tensors import Arrays, read_tensors, serialised

FORMAT = 2
BUNDLED = Path(__file__).parent / "bundled"
INFO, WEIGHTS = "model.json", "weights.safetensors"
INT8_RANGES, IGNORE_MASK = "int8.safetensors", "ignore.png"
GRAPH = "graph.zip"
FILES = (INFO, WEIGHTS, GRAPH, INT8_RANGES, IGNORE_MASK)
Resizing = Literal["smooth", "quick"]


class SharedPart(Schema):
    model: str
    weights_hash: str


class ModelInfo(Schema):
    format: Literal[1, 2] = 2
    method: str
    description: str = ""
    scope: Literal["scene", "road", "part"]
    settings: dict[str, Any]
    backbones: tuple[Published, ...]
    pixels: PositiveInt
    resizing: Resizing = "smooth"
    decision: Decision = Decision()
    training_data: tuple[str, ...]
    terms: str
    figures: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """By data set, AP and FPR95 as fractions."""
    recipe: dict[str, Any] = Field(default_factory=dict)
    shared: dict[str, SharedPart] = Field(default_factory=dict)
    """By the start of their names, the tensors that another bundled model stores for this one."""

    def write(self, folder: Path) -> None:
        write_text(folder / INFO, self.model_dump_json(indent=1) + "\n")


def parse_info(text: str | bytes, origin: object) -> ModelInfo:
    try:
        values = json.loads(text)
    except ValueError as error:
        raise OddroadError(f"{origin} is damaged: {error}") from None
    if isinstance(values, dict) and values.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise OddroadError(
            f"{origin} has format {values['format']}, and this oddroad reads up to {FORMAT}: upgrade it"
        )
    return ModelInfo.parse(values, origin)


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    info: ModelInfo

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

    def check_learns(self, how: Literal["adapted", "fine-tuned"]) -> None:
        """Only one method can learn from a user's own frames."""
        if self.info.method != "outlier-head":
            raise UsageError(
                f"{self.name} cannot be {how}: use default, medium, fast or a model made from them"
            )

    def misfit(self) -> OddroadError:
        return OddroadError(f"model {self.name}: its weights do not fit the settings in its {INFO}")

    @property
    def int8_ranges(self) -> Path | None:
        return self._optional(INT8_RANGES)

    @property
    def ignore_mask(self) -> Path | None:
        return self._optional(IGNORE_MASK)

    def _optional(self, name: str) -> Path | None:
        return self.path / name if (self.path / name).is_file() else None


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{INFO}"))


def find_model(model: str | Path) -> ModelFolder:
    """A bare name means the bundled model; write ./NAME for a folder of the same name."""
    path = BUNDLED / model if isinstance(model, str) and model in bundled_names() else Path(model).resolve()
    if not (path / INFO).is_file():
        raise UsageError(f"{model} is neither a folder with {INFO} nor one of: {', '.join(bundled_names())}")
    return ModelFolder(path, parse_info((path / INFO).read_bytes(), path / INFO))
