"""Making a method's graph, and checking it."""

from typing import Any

import numpy as np
import torch

from oddroad.core.errors import first_line
from oddroad.media.scene import draw_scene
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import About, Borrowed, Graph, graph_settings
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Network
from oddroad.nn.tracing.recorder import trace
from oddroad.nn.weights import load_method, pretrained_parts
from oddroad.runtimes.binding import as_model, bind
from oddroad.runtimes.fitting import fit_frame
from oddroad.runtimes.onnx_file import open_session

TOLERANCE = 0.01
"""The mean difference between a graph's score and its method's, as a share of the score's deviation."""


def make_graph(method_name: str, settings: dict[str, Any]) -> Graph | None:
    """None for a part that never runs by itself. It reads no weights, and may raise `Untraceable`."""
    settings = graph_settings(settings)
    # A tuned backbone has the plain one's graph, since its difference is added in binding.
    untuned = {"segmenter": settings["segmenter"] | {"tuning_rank": 0}} if "segmenter" in settings else {}
    with torch.random.fork_rng(devices=[]):
        run = build_method(
            method_name, settings | untuned, f"a model of the method {method_name}"
        ).graph_run()
    if run is None:
        return None
    graph = trace(run.module.eval().requires_grad_(False), run.inputs, run.free_axes, run.prefix)
    about = About(
        method=method_name,
        settings=settings,
        inputs=tuple(run.inputs),
        outputs=tuple(value.name for value in graph.output),
        borrowed={
            f"{name}.".removeprefix(run.prefix): Borrowed(kind=part.kind, source=part.source)
            for name, part in pretrained_parts(run.module).items()
            if not part.fine_tuned
        },
    )
    return Graph(about, as_model(graph).SerializeToString())


@torch.no_grad()
def graph_fault(graph: Graph, folder: ModelFolder) -> str | None:
    """How the graph departs from the eager run, at the model's own size and upright at a small one."""
    network, scene = Network(load_method(folder), for_graph=True), draw_scene()[0]
    frames = [fit_frame(scene, folder.info.pixels)[None], fit_frame(scene.swapaxes(0, 1), 25_000)[None]]
    model = bind(graph, folder, ["score"]).SerializeToString()
    try:
        session = open_session(model)
        scores = [session.run(None, {"frames": frame})[0] for frame in frames]
    except Exception as error:  # ONNX Runtime's error classes have no base of their own
        return f"its graph fails at another size: {first_line(error)}"
    for frame, score in zip(frames, scores, strict=True):
        expected = network(torch.from_numpy(frame))["score"].numpy()
        if (
            score.shape != expected.shape
            or np.abs(score - expected).mean() > TOLERANCE * expected.std() + 1e-5
        ):
            return (
                f"at {frame.shape[2]}×{frame.shape[1]} its graph differs from forward, "
                "as when that uses int(), len() or a branch on a size"
            )
    return None
