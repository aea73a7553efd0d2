"""A model's graph, cut at named values into parts that OpenVINO runs."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from oddroad.core.cache import identity
from oddroad.core.side_by_side import outcomes
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import Graph
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import weights_identity
from oddroad.runtimes.engine import Engine, is_single_precision
from oddroad.runtimes.precision import cpu_quantisation

if TYPE_CHECKING:
    import onnx


class GraphParts:
    def __init__(self, graph: Graph, folder: ModelFolder, threads: int | None = None) -> None:
        self.graph, self.threads, self.folder = graph, threads, folder
        self.quantisation = cpu_quantisation() if folder.int8_ranges and not is_single_precision() else None
        self.identity = identity(graph.identity, weights_identity(folder), self.quantisation)

    def open(self, outputs: Sequence[str], given: Collection[str] = (), at_once: int = 1) -> Engine:
        """See `bind`."""

        def model() -> "onnx.ModelProto":
            from oddroad.runtimes.binding import bind

            return bind(self.graph, self.folder, outputs, given, quantisation=self.quantisation)

        return Engine(identity(self.identity, outputs, given), model, self.threads, at_once=at_once)


class Scoring:
    """Gives `outputs`, among them the score and the layout.

    A refiner is a part of its own. So it costs nothing while no peak is uncertain, and loads beside the rest.
    """

    def __init__(
        self, parts: GraphParts, outputs: Sequence[str], given: Collection[str] = (), at_once: int = 1
    ) -> None:
        cuts = [(outputs, given)]
        self._cut = cut = parts.folder.info.cut_points.refiner
        if cut:
            before = [cut.score, cut.count, *(name for name in outputs if name != "score")]
            cuts = [(before, given), (["score"], [cut.score, "layout"])]
        loaders = min(len(cuts), parts.threads or len(cuts))
        self._engines = outcomes(lambda ends: parts.open(*ends, at_once), cuts, loaders)
        self.at_once = self._engines[0].at_once

    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._engines[0](inputs)
        if self._cut is None:
            return outputs
        if outputs[self._cut.count]:
            return outputs | self._engines[1](inputs | outputs)
        return outputs | {"score": outputs[self._cut.score][:, 0]}
