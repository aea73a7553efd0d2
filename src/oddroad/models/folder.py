"""The model folder: `model.json` and `weights.safetensors`. Reading its description needs no torch."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from oddroad.core.decision import Decision
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest, short_digest, write_text
from oddroad.core.schema import Published, Schema

FORMAT = 1
BUNDLED = Path(__file__).parent / "bundled"
INFO, WEIGHTS = "model.json", "weights.safetensors"
INT8_RANGES, IGNORE_MASK = "int8.safetensors", "ignore.png"


class ModelInfo(Schema):
    format: Literal[1] = 1
    method: str
    description: str = ""
    scope: Literal["scene", "road", "part"]
    settings: dict[str, Any]
    backbones: tuple[Published, ...]
    pixels: PositiveInt
    decision: Decision = Decision()
    training_data: tuple[str, ...]
    terms: str
    figures: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """By data set, AP and FPR95 as fractions."""
    recipe: dict[str, Any] = Field(default_factory=dict)

    def write(self, folder: Path) -> None:
        write_text(folder / INFO, self.model_dump_json(indent=1) + "\n")


def parse_info(text: str | bytes, origin: object) -> ModelInfo:
    try:
        values = json.loads(text)
    except ValueError as error:
        raise OddroadError(f"{origin} is damaged: {error}") from None
    if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
        raise OddroadError(
            f"{origin} has format {values['format']}, and this oddroad reads {FORMAT}: upgrade it"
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
    def weights_hash(self) -> str:
        if not (self.path / WEIGHTS).is_file():
            raise OddroadError(f"model {self.name}: {WEIGHTS} is missing; copy or install the model again")
        return file_digest(self.path / WEIGHTS)[:16]

    @property
    def graph_key(self) -> str:
        """Changes with anything that changes the network's output."""
        ranges = self.int8_ranges and file_digest(self.int8_ranges)
        return short_digest(
            self.weights_hash, self.info.model_dump_json(include={"method", "settings"}), ranges
        )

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
