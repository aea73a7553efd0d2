"""A comparison as CSV. Rates are fractions."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oddroad.core.names import no_formula, printable
from oddroad.evaluation.measuring.report import COMPONENT_FIGURES, PIXEL_FIGURES, Report

_FIGURES = (*PIXEL_FIGURES, *COMPONENT_FIGURES)
_WITH_INTERVALS = tuple(name + end for name in _FIGURES for end in ("", "_low", "_high"))
_TABLE = (
    "model", "dataset", "frames", "protocol", "track", "seconds_per_frame", "threshold", *_WITH_INTERVALS,
    *(f"shipped_{name}" for name in ("threshold", *COMPONENT_FIGURES)),
    "false_per_frame", "false_on_path_per_frame", "recall", "on_path_recall",
    "failed", "weights_hash", "runtime", "data_fingerprint", "unjudged_on_path_per_frame", "scores_hash",
)  # fmt: skip
_BY_FRAME = (
    "dataset", "frame", "model", "true_objects", "found", "missed", "false", "found_on_path", "false_on_path",
    "unjudged", "unjudged_on_path", "threshold", "threshold_kind", "failure",
)  # fmt: skip

_Row = dict[str, Any]


def table_csv(results: Sequence[_Row]) -> str:
    """A row for each model and data set of a comparison's JSON."""
    rows = []
    for result in results:
        shipped = result["shipped"] or {}
        row = (shipped.get("objects") or {}) | _with_intervals(result) | {"failed": len(result["failed"])}
        rows.append(row | {f"shipped_{name}": value for name, value in shipped.items()})
    return _csv(_TABLE, rows)


def differences_csv(results: Sequence[_Row]) -> str:
    """A row for each pair of models and data set."""
    rows = (_with_intervals(result | one) for result in results for one in result.get("differences", ()))
    return _csv(("dataset", "model", "baseline", *_WITH_INTERVALS), rows)


def frames_csv(reports: Sequence[Report]) -> str:
    """A row for each frame and model."""
    return _csv(_BY_FRAME, (row for report in reports for row in _frame_rows(report)))


def _frame_rows(report: Report) -> Iterator[_Row]:
    subject, shipped = {"dataset": report.dataset, "model": report.provenance.model}, report.shipped
    decision: _Row = {
        "threshold": (shipped or report.pixels).threshold,
        "threshold_kind": "own" if shipped else "oracle",
    }
    if not (shipped and shipped.objects):  # scores alone tell nothing of the path
        decision |= dict.fromkeys(("found_on_path", "false_on_path", "unjudged", "unjudged_on_path"))
    for frame, counts in report.by_frame.items():
        yield subject | vars(counts) | decision | {"frame": frame, "missed": counts.missed}
    for failure in report.failed:
        yield subject | {"frame": failure.frame, "failure": failure.reason}


def _with_intervals(row: _Row) -> _Row:
    values = (value for name in _FIGURES for value in (row[name], *row["intervals"].get(name, (None, None))))
    return row | dict(zip(_WITH_INTERVALS, values, strict=True))


def _csv(columns: Sequence[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for cells in (map(row.get, columns) for row in rows):
        writer.writerow(no_formula(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
