"""The page on which a scan's events are reviewed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def write_report(path: Path, summary: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
    from oddroad.core.files import write_text
    from oddroad.scanning.report.page import Page
    from oddroad.scanning.review.findings import UNKNOWN, Findings
    from oddroad.scanning.verdicts import VerdictLog

    page = Page(
        Findings(path.parent, summary, [{**UNKNOWN, **event} for event in events]), VerdictLog(path.parent)
    )
    write_text(path, page.render(page.lessons(), vectors="", known=[]))
