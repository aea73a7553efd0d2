"""The files of a comparison."""

import json
from collections.abc import Sequence
from pathlib import Path

from oddroad.core.files import write_text
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.evaluation.report import Report
from oddroad.evaluation.reporting.comparison import comparison_csv, comparison_markdown
from oddroad.evaluation.reporting.comparison_grid import Tile, score_tile, truth_tile, write_grid
from oddroad.evaluation.reporting.curves import write_compared_curves
from oddroad.evaluation.sources import ScoreSource

FILE_NAMES = ("table.md", "table.csv", "results.json", "curves.png", "grid.png")


class ComparisonFolder:
    def __init__(self, folder: Path, pictures: int) -> None:
        """`pictures` is the number of frames of each data set in the grid."""
        folder.mkdir(parents=True, exist_ok=True)
        self._markdown, self._csv, self._json, self._curves, self._grid = (
            folder / name for name in FILE_NAMES
        )
        self._pictures = pictures
        self._reports: list[Report] = []
        self._truth: dict[str, Tile] = {}
        self._scores: dict[str, dict[str, Tile]] = {}

    def add(self, report: Report, benchmark: Benchmark, source: ScoreSource) -> None:
        """Rewrites the tables at once, so that a run that is stopped leaves what it has finished."""
        self._reports.append(report)
        write_text(self._markdown, comparison_markdown(self._reports))
        write_text(self._csv, comparison_csv(self._reports))
        write_text(self._json, json.dumps([one.as_json() for one in self._reports], indent=2) + "\n")

        failed = {failure.frame for failure in report.failures}
        tiles = self._scores.setdefault(report.provenance.model, {})
        for sample in _spread(benchmark.samples, self._pictures):
            if sample.name in failed:
                continue
            column, labels = f"{benchmark.name}: {sample.name}", sample.labels()
            tiles[column] = score_tile(source.predict(sample, labels).score, labels, report.pixels.threshold)
            if column not in self._truth:
                self._truth[column] = truth_tile(sample.image(), labels)

    def draw(self) -> None:
        write_compared_curves(self._curves, self._reports)
        if self._truth:
            write_grid(self._grid, list(self._truth), [("labels", self._truth), *self._scores.items()])


def _spread(samples: Sequence[BenchmarkSample], count: int) -> list[BenchmarkSample]:
    """Evenly spaced frames, not the best ones."""
    count = min(count, len(samples))
    return [samples[(2 * place + 1) * len(samples) // (2 * count)] for place in range(count)]
