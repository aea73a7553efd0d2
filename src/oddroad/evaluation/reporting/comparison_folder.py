"""The files of a comparison.

- `table.md` and `table.csv` have a row for each model and set, and `differences.csv` one for each pair of
  models.
- `frames.csv` has each frame's true, found, missed, false and unjudged objects. For a function or saved scores,
  those are the regions at `--threshold` or else at the oracle threshold, which flatters them.
- `results.json` lists `evaluate`'s objects, each with its `differences` from the earlier ones.
- `curves.png`, `grid.png` and `worst.png` show the curves, evenly spaced frames and each model's worst. They
  need the `plots` extra.

The tables are rewritten after every row, so a stopped run leaves what it finished.
"""

from oddroad.core.errors import installed, needs_extra
from oddroad.core.names import strict_json
from oddroad.datasets.benchmarks.benchmark import Benchmark
from oddroad.evaluation.measuring.report import Report
from oddroad.evaluation.reporting.comparison import comparison_json, comparison_markdown
from oddroad.evaluation.reporting.spreadsheets import differences_csv, frames_csv, table_csv
from oddroad.evaluation.sources.source import ScoreSource
from oddroad.writers.output import OutputFolder

FILE_NAMES = (
    "table.md", "table.csv", "frames.csv", "differences.csv", "results.json", "curves.png", "grid.png", "worst.png",
)  # fmt: skip


class ComparisonFolder:
    def __init__(self, output: OutputFolder, pictures: int, worst: int) -> None:
        """Without matplotlib it gets the tables alone."""
        self._output, self._pictures = output, None
        self._reports: list[Report] = []
        if installed("matplotlib"):
            from oddroad.evaluation.reporting.comparison_pictures import ComparisonPictures

            self._pictures = ComparisonPictures(output, pictures, worst)

    def add(self, report: Report, benchmark: Benchmark, source: ScoreSource) -> None:
        """Rewrites the tables at once, so that a run that is stopped leaves what it has finished."""
        self._reports.append(report)
        results = comparison_json(self._reports)
        self._output.write_text("table.md", comparison_markdown(self._reports))
        self._output.write_text("table.csv", table_csv(results))
        self._output.write_text("frames.csv", frames_csv(self._reports))
        self._output.write_text("differences.csv", differences_csv(results))
        self._output.write_text("results.json", strict_json(results, indent=2) + "\n")
        if self._pictures:
            self._pictures.add(report, benchmark, source)

    def draw(self) -> str:
        """Gives the line that says what the folder holds."""
        if not self._pictures:
            return f"Tables are in {self._output.path}. {needs_extra('Drawing curves and frames', 'plots')}"
        self._pictures.draw(self._reports)
        return f"Tables and pictures are in {self._output.path}"
