"""Formats 1 and 2 declared nothing. This declares what their releases knew of each method by its name."""

import hashlib
from pathlib import Path
from typing import Any

from oddroad.models.graphs import Graph, graph_settings, read_graph
from oddroad.models.info import FORMAT
from oddroad.models.tensors import read_tensors, serialised

ADAPTED_GRAPH = Path(__file__).parent / "bundled/outlier-head-of-format-1.zip"
"""Format 1 stored no graph. This is the one of the models that its release could adapt."""
DEFAULT_HEADS, DEFAULT_PIXELS = "1a760dd0bd33380b", 1430016
DEFAULT_PREFILTER = {"model": "medium", "second_pixels": 450_000, "false_alarms": 0.25, "threshold": 1.2}


def migrate(values: dict[str, Any], folder: Path | None) -> dict[str, Any]:
    """`folder` is None for the description inside an exported file."""
    method, settings = values["method"], values["settings"]
    cut_points: dict[str, Any] = {}
    supports, eager_only, prefilter = ["export"], None, None
    if method == "outlier-head":
        supports += ["adapt", "finetune"]
        views, others = {"tokens": "plain_score"}, ["plain_layout"]
        if settings["second_look"]:
            views, others = views | {"far_tokens": "plain_far_score"}, [*others, "far_corner"]
        cut_points["memory"] = {"views": views, "others": others}
        if settings.get("close_ups"):
            cut_points["refiner"] = {"score": "unjudged_score", "count": "doubts"}
        if folder and _is_default(values, folder):
            prefilter = DEFAULT_PREFILTER
    elif method == "meta-classifier":
        supports, cut_points["segment_logits"] = [], "segment_logits"
    elif method in ("dacup", "road-inpainting") and settings["inpainter"]:
        cut_points["inpainter"] = {"image": "to_inpaint", "hole": "hole", "filled": "stage/inpainting"}

    if values["scope"] == "part":
        supports = []
    elif method == "odin":
        eager_only = "it takes a gradient with respect to the image"
    elif settings.get("segmenter", {}).get("kind") == "external":
        eager_only = "its segmenter is your own, which runs as you gave it"
    elif folder and values.get("format") != 1 and not (folder / "graph.zip").exists():
        eager_only = "none was stored when it was trained"
    return values | {
        "format": FORMAT,
        "supports": [] if eager_only else supports,
        "eager_only": eager_only,
        "cut_points": cut_points,
        "prefilter": prefilter,
    }


def _is_default(values: dict[str, Any], folder: Path) -> bool:
    """But for what it remembers as normal."""
    if values["pixels"] != DEFAULT_PIXELS or values["settings"]["surface_prototypes"]:
        return False
    heads = read_tensors(
        folder / "weights.safetensors", "copy the model again", lambda name: name.startswith("head")
    )
    return hashlib.sha256(serialised(heads)).hexdigest().startswith(DEFAULT_HEADS)


def graph_of_format_1(method: str, settings: dict[str, Any]) -> Graph | None:
    graph = read_graph(ADAPTED_GRAPH)
    return graph if (graph.about.method, graph.about.settings) == (method, graph_settings(settings)) else None
