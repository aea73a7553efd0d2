"""Several reports as one comparison: for a terminal, as Markdown and as JSON."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from oddroad.core.names import printable
from oddroad.evaluation.measuring.report import Report, json_values
from oddroad.evaluation.reporting.tables import TITLES, figure, number, text_table

_LEGEND = "Rates are in %, with 95 % intervals over frames. Mean F1 is at the oracle threshold."
_OBJECTS_LEGEND = (
    "Objects are those on the path, at the model's own threshold. Unjudged ones lie on ignored pixels."
)
_HEADLINE = ("ap", "fpr95", "mean_f1")
_HEADINGS = [TITLES[name] for name in _HEADLINE]
_OBJECTS = {
    "Found": "on_path_recall",
    "False a frame": "false_on_path_per_frame",
    "Unjudged": "unjudged_on_path_per_frame",
}
_PAIRED_LEGEND = "Differences are in points, with paired intervals. * marks one that leaves out 0."


def comparison_tables(reports: Sequence[Report]) -> Group:
    parts: list[RenderableType] = []
    for fullest, group in by_dataset(reports):
        rows = (
            (_model(report, fullest), *_headline(report, "\n"), _seconds(report), _weights(report)[:8])
            for report in group
        )
        table = text_table(("Model", *_HEADINGS, "s/frame", "Weights"), *rows)
        parts += [Text(printable(fullest.dataset), "bold"), Text(_conditions(fullest)), table, ""]
        if differences := _differences(fullest, group, "\n"):
            parts += [text_table(*differences), _PAIRED_LEGEND, ""]
    return Group(*parts, _LEGEND)


def comparison_markdown(reports: Sequence[Report]) -> str:
    lines = []
    for fullest, group in by_dataset(reports):
        lines += [f"### {_markdown_text(fullest.dataset)}", "", f"{_conditions(fullest)}.", ""]
        lines.append(_markdown_row("Model", *_HEADINGS, *_OBJECTS, "s a frame", "Runtime", "Weights"))
        lines.append(_markdown_row("---", *["--:"] * 7, "---", "---"))
        for report in group:
            objects = report.shipped and report.shipped.objects
            decisions = (figure(objects, name)[0] if objects else "–" for name in _OBJECTS.values())
            cells = *decisions, _seconds(report), report.provenance.runtime or "–", _weights(report)[:16]
            lines.append(_markdown_row(_model(report, fullest), *_headline(report, " "), *cells))
        lines.append("")
        if differences := [_markdown_row(*row) for row in _differences(fullest, group, " ")]:
            lines += [
                differences[0],
                _markdown_row("---", *["--:"] * 3),
                *differences[1:],
                "",
                _PAIRED_LEGEND,
                "",
            ]
    return "\n".join([*lines, _LEGEND, _OBJECTS_LEGEND, ""])


def comparison_json(reports: Sequence[Report]) -> list[dict[str, Any]]:
    rows = [report.as_json() for report in reports]
    for place, report in enumerate(reports):
        for baseline in filter(report.is_paired_with, reports[:place]):
            figures, intervals = report.less(baseline)
            difference = {"baseline": baseline.provenance.model, **figures, "intervals": intervals}
            rows[place].setdefault("differences", []).append(json_values(difference))
    return rows


def by_dataset(reports: Sequence[Report]) -> Iterator[tuple[Report, list[Report]]]:
    """Each set's reports, after the first of them that was measured on the most frames."""
    for dataset in dict.fromkeys(report.dataset for report in reports):
        group = [report for report in reports if report.dataset == dataset]
        yield max(group, key=lambda report: report.frames), group


def data_note(report: Report) -> str:
    return f"{report.frames} frames, data {report.data_fingerprint}, protocol {report.protocol}"


def _differences(baseline: Report, group: Sequence[Report], separator: str) -> list[list[str]]:
    """A heading and a row for each other model, if any is paired with the baseline."""
    rows = []
    for report in group:
        if report is not baseline and report.is_paired_with(baseline):
            figures, intervals = report.less(baseline)
            cells = (_difference(name, figures[name], intervals.get(name), separator) for name in _HEADLINE)
            rows.append([report.provenance.model, *cells])
    return rows and [[f"Less {baseline.provenance.model}", *_HEADINGS], *rows]


def _difference(name: str, value: float, interval: tuple[float, float] | None, separator: str) -> str:
    if interval is None:
        return number(value, name, "+")
    mark = "" if interval[0] <= 0 <= interval[1] else "*"
    return f"{number(value, name, '+')}{mark}{separator}({' to '.join(number(end, name, '+') for end in interval)})"


def _conditions(report: Report) -> str:
    return f"{data_note(report)}, {report.track} track"


def _model(report: Report, fullest: Report) -> str:
    """Marks a row that was measured on other frames than its table's heading names."""
    return report.provenance.model + (
        "" if report.is_paired_with(fullest) else f" (only {report.frames} frames)"
    )


def _headline(report: Report, separator: str) -> list[str]:
    figures = (
        figure(report.pixels, "ap"),
        figure(report.pixels, "fpr95"),
        figure(report.components, "mean_f1"),
    )
    return [f"{value}{separator}({interval})" if interval else value for value, interval in figures]


def _seconds(report: Report) -> str:
    return "–" if report.seconds_per_frame is None else f"{report.seconds_per_frame:.3f}"


def _weights(report: Report) -> str:
    return report.provenance.weights_hash or report.provenance.scores_hash or "–"


def _markdown_row(*cells: str) -> str:
    return f"| {' | '.join(map(_markdown_text, cells))} |"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$]", r"\\\g<0>", printable(text))
