"""A model folder, run by OpenVINO on the CPU."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oddroad.core.scorer import Rgb, Scores, Stages
from oddroad.models.folder import ModelFolder
from oddroad.models.graphs import STAGE, Graph
from oddroad.models.tensors import Arrays
from oddroad.runtimes.base import RESULTS, FolderScorer, scores_from, stages_from
from oddroad.runtimes.engine import Engine, float_format
from oddroad.runtimes.graph_parts import GraphParts, Scoring
from oddroad.runtimes.segments import false_segments
from oddroad.runtimes.user_networks import OnnxInpainter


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
        self._parts, self._inpainter = GraphParts(graph, folder, threads), inpainter
        self.runtime_name = f"openvino {'int8+' if self._parts.quantisation else ''}{float_format()}"
        self._cuts = cuts = folder.info.cut_points
        self._given = [cuts.inpainter.filled] if inpainter and cuts.inpainter else []
        outputs = [name for name in graph.about.outputs if name in (*RESULTS, cuts.segment_logits)]
        self._results = Scoring(self._parts, outputs, self._given, at_once)
        self.at_once = self._results.at_once
        if self.lessons:
            self._tokens  # noqa: B018  Loaded now, or the first doubtful frame of a live source would wait.

    @cached_property
    def _holes(self) -> Engine:
        assert self._cuts.inpainter
        return self._parts.open([self._cuts.inpainter.image, self._cuts.inpainter.hole])

    @cached_property
    def _tokens(self) -> Engine:
        return self._parts.open(["tokens"], at_once=self.at_once)

    @cached_property
    def _stages(self) -> Engine:
        return self._parts.open([name for name in self._titled if name not in self._given], self._given)

    @property
    def _titled(self) -> list[str]:
        return [name for name in self._parts.graph.about.outputs if name.startswith(STAGE)]

    def _inputs(self, frame: Rgb) -> Arrays:
        inputs: Arrays = {"frames": self.fitted(frame)[None]}
        if self._inpainter and (cut := self._cuts.inpainter):
            found = self._holes(inputs)
            inputs[cut.filled] = self._inpainter(found[cut.image], found[cut.hole])
        return inputs

    def _scores(self, frame: Rgb) -> Scores:
        inputs = self._inputs(frame)
        outputs = self._results(inputs)
        if logits := self._cuts.segment_logits:
            fitted = (self.folder.weights[name].astype(np.float32) for name in ("standard", "regression"))
            outputs["score"] -= false_segments(outputs[logits], self.info.settings["level"], *fitted)
        return scores_from(outputs, inputs["frames"].shape[1:3])[0]

    def batch(self, frames: Sequence[Rgb]) -> list[Scores]:
        return [self._scores(frame) for frame in frames]

    def tokens(self, frame: Rgb) -> NDArray[np.float32] | None:
        if "tokens" not in self._parts.graph.about.outputs:
            return None
        return np.asarray(self._tokens({"frames": self.fitted(frame)[None]})["tokens"][0], np.float32)

    def explain(self, frame: Rgb) -> Stages:
        inputs = self._inputs(frame)
        values = inputs | self._stages(inputs)
        return stages_from({name: values[name] for name in self._titled})
