"""What the commands that take a reviewed scan share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from oddroad.cli.console import say
from oddroad.core.errors import UsageError
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.detector import DetectorOptions
from oddroad.writers.jobs import holds_results

if TYPE_CHECKING:
    from oddroad.evaluation.measuring.verdicts import VerdictReport
    from oddroad.events.folder import ScanFolder
    from oddroad.events.judged import Judged

Reviewed = Annotated[
    Path | None, Option(help="For a scan: a list of verdicts that report.html exported, to save in it first.")
]


def are_scans(paths: Sequence[Path], reviewed: Path | None) -> bool:
    """Refuses a mixture."""
    scans = [path for path in paths if holds_results(path, "scan")]
    if 0 < len(scans) < len(paths):
        raise UsageError(f"{scans[0]} is a scan, which goes only with other scans")
    if reviewed and len(scans) != 1:
        raise UsageError("--reviewed goes with one scan's folder")
    return bool(scans)


def refuse_for_scans(**given: Any) -> None:
    for name in (name for name, value in given.items() if value):
        raise UsageError(f"a scan takes no --{name.replace('_', '-')}")


def open_reviewed(folder: Path, reviewed: Path | None) -> tuple["ScanFolder", list["Judged"]]:
    from oddroad.events.folder import ScanFolder
    from oddroad.events.judged import judged_things

    scan = ScanFolder.open(folder)
    problems = list(scan.log.damage)
    if reviewed:
        from oddroad.events.judging import record
        from oddroad.events.verdicts import read_reviewed
        from oddroad.handover.publish import publish

        problems += (*record(scan, read_reviewed(reviewed)).described(), *publish(scan.path))
        scan.refresh()
    for line in problems:
        say(line)
    if not (judged := judged_things(scan)):
        raise UsageError(
            f"{folder} is a scan with no verdicts: judge its events with oddroad review, "
            "or give the list that report.html exported with --reviewed"
        )
    return scan, judged


def measure_scans(
    scans: Sequence[tuple["ScanFolder", list["Judged"]]], options: DetectorOptions, title: str | None = None
) -> list["VerdictReport"]:
    from oddroad.evaluation.measuring.verdicts import measure_verdicts
    from oddroad.evaluation.sources.opening import names_model
    from oddroad.evaluation.sources.source import model_provenance

    if not names_model(options.model):
        raise UsageError(
            f"{options.model} is none of oddroad's models, and only those are measured on a scan"
        )
    detector = replace(options, at_once=MOST_AT_ONCE).load()
    provenance = model_provenance(detector, options)
    provenance = replace(provenance, model=title or provenance.model)
    return [measure_verdicts(scan, judged, detector, provenance) for scan, judged in scans]
