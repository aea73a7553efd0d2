"""The files of a comparison."""

from collections.abc import Sequence

from oddroad.core.names import strict_json
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.evaluation.report import Report
from oddroad.evaluation.reporting.comparison import comparison_json, comparison_markdown
from oddroad.evaluation.reporting.comparison_grid import Tile, score_tile, truth_tile, write_grid
from oddroad.evaluation.reporting.curves import write_compared_curves
from oddroad.evaluation.reporting.spreadsheets import differences_csv, frames_csv, table_csv
from oddroad.evaluation.reporting.worst_frames import WorstRow, worst_row, write_worst_frames
from oddroad.evaluation.sources import ScoreSource
from oddroad.writers.output import OutputFolder

_TABLES = {
    "table.md": comparison_markdown,
    "table.csv": table_csv,
    "frames.csv": frames_csv,
    "differences.csv": differences_csv,
    "results.json": lambda reports: strict_json(comparison_json(reports), indent=2) + "\n",
}
FILE_NAMES = (*_TABLES, "curves.png", "grid.png", "worst.png")


class ComparisonFolder:
    def __init__(self, output: OutputFolder, pictures: int, worst: int) -> None:
        """`pictures` and `worst` are the numbers of frames of each data set in the two grids."""
        self._output, self._pictures, self._worst = output, pictures, worst
        self._reports: list[Report] = []
        self._truth: dict[str, Tile] = {}
        self._scores: dict[str, dict[str, Tile]] = {}
        self._worst_rows: dict[str, list[WorstRow]] = {}

    def add(self, report: Report, benchmark: Benchmark, source: ScoreSource) -> None:
        """Rewrites the tables at once, so that a run that is stopped leaves what it has finished."""
        self._reports.append(report)
        for name, text_of in _TABLES.items():
            self._output.write_text(name, text_of(self._reports))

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

    def draw(self) -> None:
        with self._output.writing("curves.png") as path:
            write_compared_curves(path, self._reports)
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
