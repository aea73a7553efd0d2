"""The pictures of a comparison, which need matplotlib."""

from collections.abc import Sequence

from oddroad.core.names import printable
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample
from oddroad.evaluation.measuring.benchmark import decided_objects
from oddroad.evaluation.measuring.report import Report
from oddroad.evaluation.metrics.objects import match_objects
from oddroad.evaluation.reporting import tiles
from oddroad.evaluation.reporting.curves import write_compared_curves
from oddroad.evaluation.sources.source import ScoreSource
from oddroad.writers.output import OutputFolder


class ComparisonPictures:
    def __init__(self, output: OutputFolder, pictures: int, worst: int) -> None:
        """`pictures` and `worst` are the numbers of frames of each data set in the two grids."""
        self._output, self._pictures, self._worst = output, pictures, worst
        self._truth: dict[str, tiles.Tile] = {}
        self._scores: dict[str, dict[str, tiles.Tile]] = {}
        self._worst_rows: dict[str, list[tiles.Row]] = {}

    def add(self, report: Report, benchmark: Benchmark, source: ScoreSource) -> None:
        scores = self._scores.setdefault(report.provenance.model, {})
        for sample in _spread(benchmark.samples, self._pictures):
            if sample.name not in report.by_frame:
                continue
            column, labels = f"{benchmark.name}: {sample.name}", sample.labels()
            scores[column] = tiles.score_tile(
                source.predict(sample, labels).score, labels, report.pixels.threshold
            )
            if column not in self._truth:
                self._truth[column] = tiles.truth_tile(sample, labels)
        if self._worst:
            row = _worst_row(report, benchmark, source, self._worst)
            self._worst_rows.setdefault(report.dataset, []).append(row)

    def draw(self, reports: Sequence[Report]) -> None:
        with self._output.writing("curves.png") as path:
            write_compared_curves(path, reports)
        if self._truth:
            labelled = [(_shortened(column, 50), tile) for column, tile in self._truth.items()]
            rows = [
                (model, [("", row.get(name)) for name in self._truth]) for model, row in self._scores.items()
            ]
            with self._output.writing("grid.png") as path:
                tiles.write_sheet(path, [("labels", labelled), *rows], tiles.OUTLINES)
        if self._worst_rows:
            with self._output.writing("worst.png") as path:
                tiles.write_sheet(
                    path, [row for rows in self._worst_rows.values() for row in rows], tiles.BOXES
                )


def _worst_row(report: Report, benchmark: Benchmark, source: ScoreSource, count: int) -> tiles.Row:
    """By missed and false objects together. Among equals, by missed ones."""
    counts, samples, row = report.by_frame, {sample.name: sample for sample in benchmark.samples}, []
    worst = sorted(counts, key=lambda name: (-counts[name].missed - counts[name].false, -counts[name].missed))
    for name in worst[:count]:
        labels = (samples[name].component_labels or samples[name].labels)()
        prediction = source.predict(samples[name], labels)
        objects = decided_objects(
            prediction, labels, source.threshold, report.pixels.threshold, report.protocol, report.track
        )
        tile = tiles.mistakes_tile(samples[name], labels, match_objects(objects, labels, report.track))
        row.append(
            (f"{_shortened(name, 26)}: {counts[name].missed} missed, {counts[name].false} false", tile)
        )
    return f"{report.provenance.model} on {report.dataset}", row


def _shortened(name: str, letters: int) -> str:
    name = printable(name)
    return name if len(name) <= letters else f"{name[: letters // 2 - 1]}…{name[-(letters // 2) :]}"


def _spread(samples: Sequence[BenchmarkSample], count: int) -> list[BenchmarkSample]:
    """Evenly spaced frames, not the best ones."""
    count = min(count, len(samples))
    return [samples[(2 * place + 1) * len(samples) // (2 * count)] for place in range(count)]
