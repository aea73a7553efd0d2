"""Models against a scan's verdicts, as tables for a terminal."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from oddroad.core.names import counted, printable
from oddroad.evaluation.measuring.verdicts import RATES, SHARES, VerdictReport
from oddroad.evaluation.reporting.tables import number, text_table, with_facts

_TITLES = {
    "accepted_kept": "Accepted, kept",
    "added_found": "Added, found",
    "dismissed_kept": "Dismissed, kept",
    "rejected_dropped": "False alarms, dropped",
    "new_per_frame": "New, unjudged, a frame",
    "new_on_path_per_frame": "Of those, on the path",
}


def differences(report: VerdictReport, earlier: Sequence[VerdictReport]) -> list[dict[str, Any]]:
    """From each earlier model that was measured on the very same verdicts."""
    return [report.less(one) for one in earlier if one.data_fingerprint == report.data_fingerprint]


def verdict_tables(reports: Sequence[VerdictReport]) -> Group:
    """A table for each, with its difference from the first model on the same scan."""
    parts: list[RenderableType] = []
    for place, report in enumerate(reports):
        less = next(iter(differences(report, reports[:place])), None)
        headings = ["Verdicts", "Events", "%", "Interval"]
        headings += [f"Less {less['baseline']}", "Interval"] if less else []
        rows = (row + _change(less, name) for name, row in _rows(report))
        facts = {"Threshold": f"{report.threshold:.4g}; the scan's was {report.scan_threshold:.4g}"}
        parts += [""] * bool(parts)
        parts.append(with_facts(report, "a reviewed scan", facts, text_table(headings, *rows)))
        parts += (Text(printable(line)) for line in _caveats(report))
    return Group(*parts)


def _span(interval: Sequence[float] | None, name: str, sign: str = "") -> str:
    """Where every resample agrees, there were too few events to tell."""
    if not interval or interval[0] == interval[1]:
        return ""
    return (" to " if sign else "–").join(number(end, name, sign) for end in interval)


def _rows(report: VerdictReport) -> Iterator[tuple[str, list[str]]]:
    for name in SHARES:
        if (share := report.shares[name]).of:
            figures = number(share.count / share.of), _span(share.interval, name)
            yield name, [_TITLES[name], f"{share.count} of {share.of}", *figures]
    for name in RATES:
        yield (
            name,
            [_TITLES[name], number(getattr(report, name), name), "", _span(report.intervals.get(name), name)],
        )


def _change(less: dict[str, Any] | None, name: str) -> list[str]:
    if less is None:
        return []
    value = math.nan if less[name] is None else less[name]
    return [number(value, name, "+"), _span(less["intervals"].get(name), name, "+")]


def _caveats(report: VerdictReport) -> Iterator[str]:
    model, events = report.provenance.model, counted(len(report.events), "event")
    if report.taught_events:
        yield (
            f"{model} was taught on {report.taught_events} of these {events}, which flatters it: "
            "measure it on a scan of other recordings."
        )
    if report.taught_recordings:
        yield (
            f"{report.taught_recordings} of these {events} are in recordings on which {model} was taught, "
            "which flatters it."
        )
    if report.fine_tuned:
        yield f"{model} was fine-tuned: if that was on frames of these recordings, these figures flatter it."
