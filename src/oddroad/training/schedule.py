"""A recipe's `train` table."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from oddroad.core.schema import Schema


class Schedule(Schema):
    steps: NonNegativeInt
    batch: PositiveInt = 8
    """For each process."""
    optimiser: Literal["adamw", "sgd", "muon"] = "adamw"
    rate: PositiveFloat = 2e-3
    betas: tuple[float, float] = (0.9, 0.99)
    """For SGD the first is the momentum."""
    weight_decay: NonNegativeFloat = 0.01
    decay: Literal["cosine", "poly", "linear-half", "plateau"] = "cosine"
    warmup: float = Field(default=0.04, ge=0, lt=1)
    clip: NonNegativeFloat = 1.0
    """The largest norm of the gradient; 0 for any."""
    window: tuple[PositiveInt, PositiveInt] | None = None
    """Train on random windows of this height and width within the crops."""
    small_view: tuple[PositiveInt, PositiveInt] | None = None
    """The backbone also sees each crop shrunk to this height and width, as a global pass sees a frame."""
    cache: bool = True
    """Keep each crop and its tokens on the disk. Otherwise they are made on the fly."""
    workers: NonNegativeInt = 0
    """Processes that read and make crops, beside each one that trains."""
    validate_every: PositiveInt = 200
