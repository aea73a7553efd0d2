"""A model's graph, cut at named values into parts that OpenVINO runs."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from oddroad.core.cache import identity
from oddroad.core.side_by_side import outcomes
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import DOUBTS, UNREFINED, Graph
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import weights_identity
from oddroad.runtimes.engine import Engine
from oddroad.runtimes.precision import quickest_quantisation

if TYPE_CHECKING:
    import onnx


class GraphParts:
    def __init__(self, graph: Graph, folder: ModelFolder, threads: int | None = None) -> None:
        self.graph, self.threads, self._folder = graph, threads, folder
        self.quantisation = quickest_quantisation() if folder.int8_ranges else None
        self.identity = identity(graph.identity, weights_identity(folder), self.quantisation)

    def open(self, outputs: Sequence[str], given: Collection[str] = (), at_once: int = 1) -> Engine:
        """See `bind`."""

        def model() -> "onnx.ModelProto":
            from oddroad.runtimes.binding import bind

            return bind(self.graph, self._folder, outputs, given, quantisation=self.quantisation)

        return Engine(identity(self.identity, outputs, given), model, self.threads, at_once=at_once)


class Scoring:
    """Gives `outputs`, among them the score and the layout.

    Close-ups are a part of their own. So they cost nothing while nothing is in doubt, and load beside the rest.
    """

    def __init__(
        self, parts: GraphParts, outputs: Sequence[str], given: Collection[str] = (), at_once: int = 1
    ) -> None:
        cuts = [(outputs, given)]
        if DOUBTS in parts.graph.about.outputs:
            passes = [UNREFINED, DOUBTS, *(name for name in outputs if name != "score")]
            cuts = [(passes, given), (["score"], [UNREFINED, "layout"])]
        loaders = min(len(cuts), parts.threads or len(cuts))
        self._passes, *rest = outcomes(lambda cut: parts.open(*cut, at_once), cuts, loaders)
        self._close_ups = rest[0] if rest else None
        self.at_once = self._passes.at_once

    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._passes(inputs)
        if self._close_ups is None:
            return outputs
        if outputs[DOUBTS]:
            return outputs | self._close_ups(inputs | outputs)
        return outputs | {"score": outputs[UNREFINED][:, 0]}
