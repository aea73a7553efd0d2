"""A comparison as CSV. Rates are fractions."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from oddroad.core.names import no_formula, printable
from oddroad.evaluation.measuring.differences import differences
from oddroad.evaluation.measuring.report import COMPONENT_FIGURES, PIXEL_FIGURES, Report

_FIGURES = (*PIXEL_FIGURES, *COMPONENT_FIGURES)
_FACTS = ("model", "dataset", "frames", "protocol", "track", "seconds_per_frame", "threshold")
_ORIGIN = ("weights_hash", "runtime", "data_fingerprint")
_OBJECTS = ("false_per_frame", "false_on_path_per_frame", "recall", "on_path_recall")
_BY_FRAME = (
    "dataset", "frame", "model", "true_objects", "found", "missed", "false", "found_on_path", "false_on_path",
    "unjudged", "unjudged_on_path", "threshold", "threshold_kind", "failure",
)  # fmt: skip
_WITH_INTERVALS = tuple(name + end for name in _FIGURES for end in ("", "_low", "_high"))

_Row = dict[str, Any]


def table_csv(reports: Sequence[Report]) -> str:
    """A row for each model and data set."""
    rows = [_table_row(report) for report in reports]
    return _csv(list(rows[0]), rows)


def frames_csv(reports: Sequence[Report]) -> str:
    """A row for each frame and model."""
    return _csv(_BY_FRAME, [row for report in reports for row in _frame_rows(report)])


def differences_csv(reports: Sequence[Report]) -> str:
    """A row for each pair of models and data set."""
    rows = [
        {"dataset": one.dataset, "model": one.model, "baseline": one.baseline}
        | _with_intervals(one.figures, one.intervals)
        for place, report in enumerate(reports)
        for one in differences(report, reports[:place])
    ]
    return _csv(("dataset", "model", "baseline", *_WITH_INTERVALS), rows)


def _table_row(report: Report) -> _Row:
    fields = report.as_json()
    shipped = fields["shipped"] or {}
    objects = shipped.get("objects") or {}
    row = {name: fields[name] for name in _FACTS} | _with_intervals(fields, fields["intervals"])
    row |= {f"shipped_{name}": shipped.get(name) for name in ("threshold", *COMPONENT_FIGURES)}
    row |= {name: objects.get(name) for name in _OBJECTS}
    row |= {"failed": len(report.failures)} | {name: fields[name] for name in _ORIGIN}
    row["unjudged_on_path_per_frame"] = objects.get("unjudged_on_path_per_frame")
    return row | {"scores_hash": fields["scores_hash"]}


def _frame_rows(report: Report) -> Iterator[_Row]:
    subject = {"dataset": report.dataset, "model": report.provenance.model}
    decision = {
        "threshold": report.deciding_threshold,
        "threshold_kind": "own" if report.shipped else "oracle",
    }
    has_path = report.shipped and report.shipped.objects
    unknown = (
        {} if has_path else dict.fromkeys(("found_on_path", "false_on_path", "unjudged", "unjudged_on_path"))
    )
    for frame, counts in report.by_frame.items():
        yield subject | decision | asdict(counts) | unknown | {"frame": frame, "missed": counts.missed}
    for failure in report.failures:
        yield subject | {"frame": failure.frame, "failure": failure.reason}


def _with_intervals(figures: _Row, intervals: _Row) -> _Row:
    values = (value for name in _FIGURES for value in (figures[name], *intervals.get(name, (None, None))))
    return dict(zip(_WITH_INTERVALS, values, strict=True))


def _csv(columns: Sequence[str], rows: Sequence[_Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return None if isinstance(value, float) and math.isnan(value) else value
    return no_formula(printable(value))
