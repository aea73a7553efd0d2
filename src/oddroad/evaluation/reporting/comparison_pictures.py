"""The pictures of a comparison, which need matplotlib."""

from collections.abc import Sequence

from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.evaluation.measuring.report import Report
from oddroad.evaluation.reporting.comparison_grid import Tile, score_tile, truth_tile, write_grid
from oddroad.evaluation.reporting.curves import write_compared_curves
from oddroad.evaluation.reporting.worst_frames import WorstRow, worst_row, write_worst_frames
from oddroad.evaluation.sources.source import ScoreSource
from oddroad.writers.output import OutputFolder


class ComparisonPictures:
    def __init__(self, output: OutputFolder, pictures: int, worst: int) -> None:
        """`pictures` and `worst` are the numbers of frames of each data set in the two grids."""
        self._output, self._pictures, self._worst = output, pictures, worst
        self._truth: dict[str, Tile] = {}
        self._scores: dict[str, dict[str, Tile]] = {}
        self._worst_rows: dict[str, list[WorstRow]] = {}

    def add(self, report: Report, benchmark: Benchmark, source: ScoreSource) -> None:
        tiles = self._scores.setdefault(report.provenance.model, {})
        for sample in _spread(benchmark.samples, self._pictures):
            if sample.name not in report.by_frame:
                continue
            column, labels = f"{benchmark.name}: {sample.name}", sample.labels()
            tiles[column] = score_tile(source.predict(sample, labels).score, labels, report.pixels.threshold)
            if column not in self._truth:
                self._truth[column] = truth_tile(sample, labels)
        if self._worst:
            row = worst_row(report, benchmark, source, self._worst)
            self._worst_rows.setdefault(report.dataset, []).append(row)

    def draw(self, reports: Sequence[Report]) -> None:
        with self._output.writing("curves.png") as path:
            write_compared_curves(path, reports)
        if self._truth:
            with self._output.writing("grid.png") as path:
                write_grid(path, list(self._truth), [("labels", self._truth), *self._scores.items()])
        if self._worst_rows:
            with self._output.writing("worst.png") as path:
                write_worst_frames(path, [row for rows in self._worst_rows.values() for row in rows])


def _spread(samples: Sequence[BenchmarkSample], count: int) -> list[BenchmarkSample]:
    """Evenly spaced frames, not the best ones."""
    count = min(count, len(samples))
    return [samples[(2 * place + 1) * len(samples) // (2 * count)] for place in range(count)]
