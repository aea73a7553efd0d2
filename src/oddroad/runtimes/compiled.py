"""A model folder, run by OpenVINO on the CPU."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from oddroad.core.cache import identity
from oddroad.core.scorer import Rgb, Scores, Stages
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import STAGE, Graph
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import RESULTS, FolderScorer, scores_from, stages_from, weights_identity
from oddroad.runtimes.engine import Engine, float_format
from oddroad.runtimes.int8 import Rounding
from oddroad.runtimes.own_networks import OnnxInpainter
from oddroad.runtimes.precision import quickest_rounding
from oddroad.runtimes.segments import SEGMENT_LOGITS, false_segments

if TYPE_CHECKING:
    import onnx

INPAINTING = f"{STAGE}inpainting"


def rounding_for(folder: ModelFolder) -> Rounding | None:
    return quickest_rounding() if folder.int8_ranges else None


def open_engine(
    graph: Graph,
    folder: ModelFolder,
    outputs: Sequence[str],
    given: Collection[str] = (),
    threads: int | None = None,
    at_once: int = 1,
) -> Engine:
    """See `bind`."""
    rounding = rounding_for(folder)

    def model() -> "onnx.ModelProto":
        from oddroad.runtimes.binding import bind
        from oddroad.runtimes.nodes import branched

        return branched(bind(graph, folder, outputs, given, rounding=rounding))

    return Engine(
        identity(graph.identity, weights_identity(folder), outputs, given, rounding),
        model,
        threads,
        at_once=at_once,
    )


class CompiledScorer(FolderScorer):
    def __init__(
        self,
        folder: ModelFolder,
        graph: Graph,
        threads: int | None,
        inpainter: OnnxInpainter | None = None,
        at_once: int = 1,
    ) -> None:
        super().__init__(folder)
        self._graph, self._threads, self._inpainter = graph, threads, inpainter
        self.runtime_name = f"openvino {'int8+' if rounding_for(folder) else ''}{float_format()}"
        self._given = [INPAINTING] if inpainter else []
        self._results = self._open(
            [name for name in graph.about.outputs if name in (*RESULTS, SEGMENT_LOGITS)], at_once
        )
        self.at_once = self._results.at_once

    def _open(self, outputs: Sequence[str], at_once: int = 1) -> Engine:
        return open_engine(self._graph, self.folder, outputs, self._given, self._threads, at_once)

    @cached_property
    def _holes(self) -> Engine:
        return open_engine(self._graph, self.folder, ["to_inpaint", "hole"], threads=self._threads)

    @cached_property
    def _stages(self) -> Engine:
        return self._open([name for name in self._titled if name not in self._given])

    @property
    def _titled(self) -> list[str]:
        return [name for name in self._graph.about.outputs if name.startswith(STAGE)]

    def _inputs(self, frame: Rgb) -> Arrays:
        inputs: Arrays = {"frames": self.fitted(frame)[None]}
        if self._inpainter:
            found = self._holes(inputs)
            inputs[INPAINTING] = self._inpainter(found["to_inpaint"], found["hole"])
        return inputs

    def _scores(self, frame: Rgb) -> Scores:
        inputs = self._inputs(frame)
        outputs = self._results(inputs)
        if SEGMENT_LOGITS in outputs:
            fitted = (self.folder.weights[name].astype(np.float32) for name in ("standard", "regression"))
            outputs["score"] -= false_segments(outputs[SEGMENT_LOGITS], self.info.settings["level"], *fitted)
        return scores_from(outputs, inputs["frames"].shape[1:3])[0]

    def batch(self, frames: Sequence[Rgb]) -> list[Scores]:
        return [self._scores(frame) for frame in frames]

    def explain(self, frame: Rgb) -> Stages:
        inputs = self._inputs(frame)
        values = inputs | self._stages(inputs)
        return stages_from({name: values[name] for name in self._titled})
