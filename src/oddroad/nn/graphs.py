"""Making a method's graph."""

import re
from typing import Any

import torch
from torch import nn

from oddroad.models.graphs import PACKAGE, About, Borrowed, Graph, NoGraph, code_digest
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Network
from oddroad.nn.methods.inpainter.method import FilterNetworks, InpainterTraining
from oddroad.nn.tracing.nodes import Untraceable
from oddroad.nn.tracing.recorder import trace
from oddroad.nn.weights import pretrained_parts
from oddroad.runtimes.binding import as_model

_IMPORT = re.compile(r"from oddroad\.(nn\.(?:methods|networks)\.[\w.]+|models\.memory) import")


def source_code(module: nn.Module) -> dict[str, str]:
    """The digests of the file that defines a module, and of the networks' files that it draws on."""
    waiting, code = [type(module).__module__.removeprefix("oddroad.")], {}
    while waiting:
        name = f"{waiting.pop().replace('.', '/')}.py"
        if name not in code and (PACKAGE / name).is_file() and name != "nn/methods/external.py":
            code[name] = code_digest(name)
            waiting += _IMPORT.findall((PACKAGE / name).read_text("utf-8"))
    return dict(sorted(code.items()))


def make_graph(method_name: str, settings: dict[str, Any]) -> Graph:
    """It reads no weights. A tuned backbone has the plain one's graph, since its difference is added in binding."""
    untuned = {"segmenter": settings["segmenter"] | {"tuning_rank": 0}} if "segmenter" in settings else {}
    with torch.random.fork_rng(devices=[]):
        method = build_method(method_name, settings | untuned, f"a model of the method {method_name}")
        weighted = FilterNetworks(method) if isinstance(method, InpainterTraining) else method
    weighted.eval().requires_grad_(False)
    module: nn.Module
    free: tuple[int, ...]
    if weighted is method:
        inputs = {"frames": torch.zeros(2, 112, 168, 3, dtype=torch.uint8)}
        module, free, prefix = Network(method, for_graph=True), (0, 1, 2), "method."
    else:
        inputs = {"image": torch.zeros(1, 3, 56, 84), "hole": torch.zeros(1, 1, 56, 84)}
        module, free, prefix = weighted, (2, 3), ""
    try:
        model = as_model(trace(module, inputs, free, prefix))
    except Untraceable as error:
        raise NoGraph(
            f"the method {method_name} has no graph: nn/tracing/calls.py cannot translate {error}"
        ) from None
    about = About(
        method=method_name,
        settings=settings,
        inputs=tuple(inputs),
        outputs=tuple(value.name for value in model.graph.output),
        borrowed={
            f"{name}.": Borrowed(kind=part.kind, source=part.source)
            for name, part in pretrained_parts(weighted).items()
            if not part.fine_tuned
        },
        code=source_code(method),
    )
    return Graph(about, model.SerializeToString())
