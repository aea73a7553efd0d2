"""Several reports as one comparison: for a terminal, as Markdown and as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from oddroad.core.names import printable
from oddroad.evaluation.report import Report
from oddroad.evaluation.reporting.tables import TITLES, Metrics, figure, text_table

_LEGEND = "Rates are in %, with 95 % intervals over frames. Mean F1 is at the oracle threshold."
_OBJECTS_LEGEND = "Found and false objects are those on the path, at the model's own threshold."
_CSV_FACTS = ("model", "dataset", "frames", "protocol", "track", "seconds_per_frame", "threshold")
_CSV_ORIGIN = ("weights_hash", "runtime", "data_fingerprint")
_CSV_OBJECTS = ("false_per_frame", "false_on_path_per_frame", "recall", "on_path_recall")


def comparison_tables(reports: Sequence[Report]) -> Group:
    parts: list[RenderableType] = []
    for dataset, group in _by_dataset(reports).items():
        table = text_table("Model", "AP", "FPR95", "Mean F1", "s/frame", "Weights")
        for report in group:
            model = Text(printable(report.provenance.model + _shortfall(report, group)))
            table.add_row(model, *_headline(report, "\n"), _seconds(report), _weights(report)[:8])
        parts += [Text(printable(dataset), "bold"), Text(_conditions(group)), table, ""]
    return Group(*parts, _LEGEND)


def comparison_markdown(reports: Sequence[Report]) -> str:
    headings = "AP", "FPR95", "Mean F1", "Found", "False a frame", "s a frame", "Runtime", "Weights"
    lines = []
    for dataset, group in _by_dataset(reports).items():
        lines += [f"### {_markdown_text(dataset)}", "", f"{_conditions(group)}.", ""]
        lines += [_markdown_row("Model", *headings), _markdown_row("---", *["--:"] * 6, "---", "---")]
        for report in group:
            objects = report.shipped and report.shipped.objects
            decisions = [
                figure(objects, name)[0] if objects else "–"
                for name in ("on_path_recall", "false_on_path_per_frame")
            ]
            model = _markdown_text(report.provenance.model) + _shortfall(report, group)
            origin = map(_markdown_text, (report.provenance.runtime or "–", _weights(report)[:16]))
            lines.append(_markdown_row(model, *_headline(report), *decisions, _seconds(report), *origin))
        lines.append("")
    return "\n".join([*lines, _LEGEND, _OBJECTS_LEGEND, ""])


def comparison_csv(reports: Sequence[Report]) -> str:
    """A row a model and data set. Rates are fractions."""
    rows = [_csv_row(report) for report in reports]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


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


def _csv_row(report: Report) -> dict[str, Any]:
    fields = report.as_json()
    shipped = fields["shipped"] or {}
    row = {name: fields[name] for name in _CSV_FACTS}
    for name in TITLES:
        row[name] = fields[name]
        row[f"{name}_low"], row[f"{name}_high"] = fields["intervals"].get(name, (None, None))
    row |= {f"shipped_{name}": shipped.get(name) for name in ("threshold", "siou", "ppv", "mean_f1")}
    row |= {name: (shipped.get("objects") or {}).get(name) for name in _CSV_OBJECTS}
    row |= {"failed": len(report.failures)} | {name: fields[name] for name in _CSV_ORIGIN}
    row["unjudged_on_path_per_frame"] = (shipped.get("objects") or {}).get("unjudged_on_path_per_frame")
    return {
        name: _spreadsheet_text(value) if isinstance(value, str) else value for name, value in row.items()
    }


def _spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
