"""`model.json`: all that the rest of the package may know of a model."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from oddroad.core.decision import Decision
from oddroad.core.files import write_text
from oddroad.core.schema import Published, Schema

FORMAT, INFO = 3, "model.json"
Resizing = Literal["smooth", "quick"]
Job = Literal["export", "adapt", "finetune"]


class MemoryCut(Schema):
    """What comes before the camera's memory, which `adapt` computes once a frame."""

    views: dict[str, str]
    """Each pass's tokens, and its score."""
    others: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [*self.views, *self.views.values(), *self.others]


class RefinerCut(Schema):
    """What follows needs only the frame, this score and the layout, and changes nothing if `count` is 0."""

    score: str
    count: str


class InpainterCut(Schema):
    """A user's inpainter goes between the first two and the third."""

    image: str
    hole: str
    filled: str


class CutPoints(Schema):
    """The names of the graph's outputs at which it can be cut into parts."""

    memory: MemoryCut | None = None
    refiner: RefinerCut | None = None
    inpainter: InpainterCut | None = None
    segment_logits: str | None = None
    """The graph ends here, and leaves its false segments for the runtime to drop."""


class Prefilter(Schema):
    """A cheaper model that tells `scan` which frames are worth this one's time."""

    model: str
    second_pixels: PositiveInt
    """It sees every second sample at this size. Two sizes miss different things, so no more is lost."""
    false_alarms: PositiveFloat
    """On-path objects a clean frame at which it is set."""
    threshold: float
    """This model's, for which that was measured. A lower one lowers the prefilter's as far."""


class SharedPart(Schema):
    model: str
    weights_hash: str


class ModelInfo(Schema):
    format: Literal[3] = 3
    method: str
    description: str = ""
    scope: Literal["scene", "road", "part"]
    """A part detects nothing, and serves other models."""
    settings: dict[str, Any]
    backbones: tuple[Published, ...]
    pixels: PositiveInt
    """Frames are scaled to about this area."""
    resizing: Resizing = "smooth"
    supports: tuple[Job, ...] = ()
    """The commands that work on it."""
    eager_only: str | None = None
    """Why it has no graph."""
    cut_points: CutPoints = CutPoints()
    """Where its graph can be cut."""
    prefilter: Prefilter | None = None
    companion: str | None = None
    """A model that sees each frame too. It has a share in the score, and gives the embeddings and kinds."""
    outliner: Published | None = None
    """SAM 2.1 tiny, which outlines each suspect region so that things are scored whole. It needs PyTorch."""
    decision: Decision = Decision()
    """Its threshold and its false-alarm curve."""
    training_data: tuple[str, ...]
    """The layouts of the data sets that it learnt from."""
    terms: str
    figures: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """By data set, AP and FPR95 as fractions."""
    recipe: dict[str, Any] = Field(default_factory=dict)
    shared: dict[str, SharedPart] = Field(default_factory=dict)
    """By the start of their names, the tensors that another bundled model stores for this one."""

    def write(self, folder: Path) -> None:
        write_text(folder / INFO, self.model_dump_json(indent=1) + "\n")
