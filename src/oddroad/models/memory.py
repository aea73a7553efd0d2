"""How an adapted model keeps what its camera sees all the time: as unit tokens, any number of them."""

from typing import Any

from oddroad.models.tensors import Arrays

NORMAL, SURFACES = "memory.normal", "memory.surfaces"
"""K×C, and 2×K×C: tokens of the drivable surface, then of everything else."""
COUNTS = {NORMAL: "normal_prototypes", SURFACES: "surface_prototypes"}
"""The settings that hold each K."""

# Cosines of DINOv2 tokens: different things stay below the first, one thing seen again passes the second.
UNLIKE, ALIKE = 0.7, 0.85


def with_counts(settings: dict[str, Any], weights: Arrays) -> dict[str, Any]:
    return settings | {count: weights[name].shape[-2] for name, count in COUNTS.items() if name in weights}
