"""Recipes: TOML files that say everything a training run depends on."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from oddroad.core.errors import UsageError
from oddroad.core.schema import Published, Schema
from oddroad.models.info import Resizing
from oddroad.training.data.crops import CropSet, Source
from oddroad.training.schedule import Schedule


class Recipe(Schema):
    """The top level of a recipe. `extends` names a file, relative to this one, that it is merged over."""

    method: str
    """A name in `oddroad.nn.methods.METHODS`."""
    description: str = ""
    terms: str = "Those of its training data."
    seed: int = 0
    data: Path = Path()
    """The folder that holds the data sets, relative to the working directory."""
    pixels: PositiveInt = 504 * 896
    """Frames are scaled to about this area for inference."""
    resizing: Resizing = "smooth"
    """`smooth` is antialiased. `quick` halves the frame, and then samples it bilinearly."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The fields of that method's `Settings`."""
    parts: dict[str, str] = Field(default_factory=dict)
    """Parts copied from other models before training: the part's name, and a model's name or folder."""
    weights: str | None = None
    """A model whose weights are taken, as far as the settings use them. Any training starts from them."""
    teacher: str | None = None
    """A model whose scores are learnt beside the labels, on the crops that are `distilled`."""
    companion: str | None = None
    outliner: Published | None = None
    """This and the last are declared in `model.json` as they are."""
    crops: tuple[CropSet, ...] = Field(min_length=1)
    validation: tuple[CropSet, ...] = ()
    """Crops that choose the checkpoint."""
    fitting: tuple[CropSet, ...] = ()
    """For what is fitted after training. Without them, the validation crops serve, or else the training crops."""
    train: Schedule
    outline: float | None = None
    """The score at which objects are outlined, in place of the method's."""
    clean: tuple[Source, ...] = ()
    """Frames without anomalies, on which the threshold is set."""
    false_alarms: PositiveFloat = 0.1
    """On-path objects a clean frame, at the shipped threshold."""
    lowest_threshold: float | None = None
    """Clean frames set none below this, however quiet they happen to be."""
    hold_out: float = Field(0.2, ge=0, lt=1)
    """Without clean frames, this share at the end of each source is kept out of training.

    The threshold then gives the best F1 over the outliers in it, labelled or else pasted. With none, it is 0.
    """
    int8: float = Field(0, ge=0, le=1)
    """The share of a DINOv2 backbone's linear layers, by work, that the compiled runtime runs in 8 bits."""

    @model_validator(mode="after")
    def _check_views(self) -> "Recipe":
        if self.train.window and (self.train.small_view or self.teacher):
            raise ValueError("train.window goes with neither train.small_view nor a teacher")
        if self.train.small_view and not self.train.cache:
            raise ValueError("train.small_view needs train.cache")
        return self

    @property
    def only_takes_weights(self) -> bool:
        return bool(self.weights) and not self.train.steps


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def _resolve(table: dict[str, Any], folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    for key in ("crops", "validation", "fitting"):
        if isinstance(table.get(key), list):
            entries = [entry if isinstance(entry, dict) else {"extends": entry} for entry in table[key]]
            table[key] = [_resolve(entry, folder, chain) for entry in entries]
    if "extends" not in table:
        return table
    return _merge(read_table(folder / str(table.pop("extends")), chain), table)


def read_table(path: Path, chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A TOML file merged over the file that it `extends`. A crop set may be just a file's name."""
    if path.resolve() in chain:
        raise UsageError(f"{path} extends itself")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: cannot read the recipe: {error}") from None
    return _resolve(table, path.parent, (*chain, path.resolve()))


def read_recipe(path: Path, changes: dict[str, Any] | None = None) -> Recipe:
    return Recipe.parse(_merge(read_table(path), changes or {}), path, UsageError)
