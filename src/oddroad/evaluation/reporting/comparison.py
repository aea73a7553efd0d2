"""Several reports as one comparison: for a terminal, as Markdown and as JSON."""

import math
import re
from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from oddroad.core.names import printable
from oddroad.evaluation.measuring.differences import Difference, differences
from oddroad.evaluation.measuring.report import Report, without_nan
from oddroad.evaluation.reporting.tables import TITLES, Metrics, figure, text_table

_LEGEND = "Rates are in %, with 95 % intervals over frames. Mean F1 is at the oracle threshold."
_OBJECTS_LEGEND = (
    "Objects are those on the path, at the model's own threshold. Unjudged ones lie on ignored pixels."
)
_HEADLINE = ("ap", "fpr95", "mean_f1")
_PAIRED_LEGEND = "Differences are in points, with paired intervals. * marks one that leaves out 0."


def comparison_tables(reports: Sequence[Report]) -> Group:
    parts: list[RenderableType] = []
    for dataset, group in _by_dataset(reports).items():
        table = text_table("Model", "AP", "FPR95", "Mean F1", "s/frame", "Weights")
        for report in group:
            model = Text(printable(report.provenance.model + _shortfall(report, group)))
            table.add_row(model, *_headline(report, "\n"), _seconds(report), _weights(report)[:8])
        parts += [Text(printable(dataset), "bold"), Text(_conditions(group)), table, ""]
        if rows := _against_the_first(group, "\n"):
            table = text_table(*map(printable, rows[0]))
            for row in rows[1:]:
                table.add_row(Text(printable(row[0])), *row[1:])
            parts += [table, _PAIRED_LEGEND, ""]
    return Group(*parts, _LEGEND)


def comparison_markdown(reports: Sequence[Report]) -> str:
    headings = (
        "AP",
        "FPR95",
        "Mean F1",
        "Found",
        "False a frame",
        "Unjudged",
        "s a frame",
        "Runtime",
        "Weights",
    )
    lines = []
    for dataset, group in _by_dataset(reports).items():
        lines += [f"### {_markdown_text(dataset)}", "", f"{_conditions(group)}.", ""]
        lines += [_markdown_row("Model", *headings), _markdown_row("---", *["--:"] * 7, "---", "---")]
        for report in group:
            objects = report.shipped and report.shipped.objects
            decisions = [
                figure(objects, name)[0] if objects else "–"
                for name in ("on_path_recall", "false_on_path_per_frame", "unjudged_on_path_per_frame")
            ]
            model = _markdown_text(report.provenance.model) + _shortfall(report, group)
            origin = map(_markdown_text, (report.provenance.runtime or "–", _weights(report)[:16]))
            lines.append(_markdown_row(model, *_headline(report), *decisions, _seconds(report), *origin))
        lines.append("")
        if rows := _against_the_first(group, " "):
            heading, *cells = (
                _markdown_row(_markdown_text(row[0]), *row[1:]).replace("* (", "\\* (") for row in rows
            )
            lines += [heading, _markdown_row("---", *["--:"] * 3), *cells, "", _PAIRED_LEGEND, ""]
    return "\n".join([*lines, _LEGEND, _OBJECTS_LEGEND, ""])


def comparison_json(reports: Sequence[Report]) -> list[dict[str, Any]]:
    rows = [report.as_json() for report in reports]
    for place, report in enumerate(reports):
        if found := differences(report, reports[:place]):
            rows[place]["differences"] = without_nan(
                [{"baseline": one.baseline, **one.figures, "intervals": one.intervals} for one in found]
            )
    return rows


def _against_the_first(group: Sequence[Report], separator: str) -> list[list[str]]:
    """A heading and a row for each other model. The baseline is the first that was measured on the most frames."""
    baseline = _fullest(group)
    found = [one for report in group if report is not baseline for one in differences(report, [baseline])]
    rows = [[one.model, *(_difference_text(one, name, separator) for name in _HEADLINE)] for one in found]
    return rows and [[f"Less {baseline.provenance.model}", *(TITLES[name] for name in _HEADLINE)], *rows]


def _difference_text(difference: Difference, name: str, separator: str) -> str:
    def signed(value: float) -> str:
        return "–" if math.isnan(value) else f"{100 * value:+.{2 if name == 'fpr95' else 1}f}"

    if name not in difference.intervals:
        return signed(difference.figures[name])
    low, high = difference.intervals[name]
    mark = "" if low <= 0 <= high else "*"
    return f"{signed(difference.figures[name])}{mark}{separator}({signed(low)} to {signed(high)})"


def _by_dataset(reports: Sequence[Report]) -> dict[str, list[Report]]:
    groups: dict[str, list[Report]] = {}
    for report in reports:
        groups.setdefault(report.dataset, []).append(report)
    return groups


def _fullest(group: Sequence[Report]) -> Report:
    return max(group, key=lambda report: report.frames)


def _conditions(group: Sequence[Report]) -> str:
    report = _fullest(group)
    data = f"{report.frames} frames, data {report.data_fingerprint}"
    return f"{data}, protocol {report.protocol}, {report.track} track"


def _shortfall(report: Report, group: Sequence[Report]) -> str:
    """Marks a row that was measured on other frames than its table's heading names."""
    same = report.data_fingerprint == _fullest(group).data_fingerprint
    return "" if same else f" (only {report.frames} frames)"


def _with_interval(metrics: Metrics, name: str, separator: str) -> str:
    value, interval = figure(metrics, name)
    return f"{value}{separator}({interval})" if interval else value


def _headline(report: Report, separator: str = " ") -> list[str]:
    pixels = [_with_interval(report.pixels, name, separator) for name in ("ap", "fpr95")]
    return [*pixels, _with_interval(report.components, "mean_f1", separator)]


def _seconds(report: Report) -> str:
    return "–" if report.seconds_per_frame is None else f"{report.seconds_per_frame:.3f}"


def _weights(report: Report) -> str:
    return report.provenance.weights_hash or report.provenance.scores_hash or "–"


def _markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", printable(text))
