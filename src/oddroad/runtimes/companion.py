"""The mean score of two models, whose mistakes differ. All else is the companion's, so embeddings stay comparable."""

from dataclasses import replace

from oddroad.core.masks import resized
from oddroad.core.scorer import Rgb, Scorer, Scores
from oddroad.runtimes.base import ModelScorer, ScorerAround, tokeniser_of


class WithCompanion(ScorerAround):
    def __init__(self, plain: ModelScorer, companion: ModelScorer) -> None:
        super().__init__(plain, companion.fingerprint)
        self._companion, self.kind_head = companion, companion.kind_head
        self.pavement_head = companion.pavement_head

    @property
    def tokeniser(self) -> Scorer:
        return tokeniser_of(self._companion)

    def changed(self, frame: Rgb, scores: Scores) -> Scores:
        other = self._companion(frame)
        return replace(other, score=(scores.score + resized(other.score, scores.score.shape)) / 2)
