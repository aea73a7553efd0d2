"""The page on which a scan's events are reviewed, as a file that stands alone and as the server sends it."""

import base64
import dataclasses
from collections.abc import Mapping, Sequence
from importlib import resources
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.kinds import KINDS
from oddroad.core.names import strict_json
from oddroad.events.embeddings import BYTE_SCALE, as_bytes
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.kept import no_longer_found
from oddroad.events.verdicts import OPINION, Verdict
from oddroad.review.lookalikes import FIRST_KINDS, RELATED, SAME, kinship
from oddroad.review.teaching import WEIGHTS, Examples
from oddroad.writers.output import OutputFolder

REPORT = "report.html"
# The first events' pictures travel inside the page, so that it can be passed on alone and still be small.
_EMBEDDED_FRAMES, _EMBEDDED_CLOSE_UPS = 100, 500
_SCRIPTS = (
    *("dom", "text", "scan", "opinions", "browser_store", "server_store", "teaching", "queue", "suggestions"),
    *("pictures", "cards", "sheet", "timeline", "stage", "editor", "kinds", "filters"),
    *("words", "search", "summary", "review", "controls", "main"),
)
_TOO_LONG_FOR_JAVASCRIPT = ("stamp_ns", "log_ns")
# The script looks a verdict's pull up by likeness, so that the ranking's formula is written only in Python.
_KINSHIPS = kinship(np.linspace(0, 1, 1001, dtype=np.float32)).astype(np.float64)


class Page:
    """The events that are shown, and all that the page's script is given about them."""

    def __init__(self, scan: ScanFolder, limit: int | None = None) -> None:
        """Beyond the first `limit` events, only those of which something was said are shown."""
        self._scan, self._log = scan, scan.log
        listed = [
            event
            for at, event in enumerate(scan.events)
            if limit is None or at < limit or scan.log.of(event.id)
        ]
        self.events = listed + no_longer_found(scan)
        ids = [event.id for event in self.events]
        self._vectors = scan.embeddings.stacked(ids)
        self._vector_bytes = as_bytes(self._vectors)
        fields = [
            field.name for field in dataclasses.fields(Event) if field.name not in (*OPINION, "model_box")
        ]
        columns = {name: _column(self.events, name) for name in fields}
        merits = [round(scan.embeddings.merits.get(name, 0), 6) for name in ids]
        self._table = _script_text({"columns": columns, "merits": merits})

    def examples(self) -> Examples:
        return Examples.of(
            [self._scan.with_opinion(event) for event in self.events],
            self._vectors,
            self._scan.embeddings.space,
            self._log,
        )

    def vectors(self, examples: Examples) -> bytes:
        return self._vector_bytes + as_bytes(examples.absent_vectors)

    def render(self, examples: Examples, **extra: Any) -> str:
        data = {
            "summary": _without_paths(self._scan.summary),
            "kinds": list(dict.fromkeys((*FIRST_KINDS, *KINDS))),
            "suggest_from": (RELATED + SAME) / 2,
            "opinions": [
                opinion_row(event.id, verdict) for event in self.events if (verdict := self._log.of(event.id))
            ],
            "teaching": {
                "pulls": {name: (weight * _KINSHIPS).round(3).tolist() for name, weight in WEIGHTS.items()},
                "size": self._vectors.shape[1],
                "scale": BYTE_SCALE,
                "sent": len(self.events),
                "absent": [
                    verdict.model_dump(include={"verdict", "label", "kind"}) for verdict in examples.absent
                ],
                "nearest": {
                    name: _pulled(rows, likeness) for name, (rows, likeness) in examples.nearest.items()
                },
            },
        }
        files = resources.files(__package__)
        return Template((files / "page.html").read_text("utf-8")).substitute(
            style=(files / "page.css").read_text("utf-8"),
            script="\n".join((files / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
            data=_script_text(data | extra),
            table=self._table,
        )


def write_report(output: OutputFolder, scan: ScanFolder) -> None:
    log, page = scan.log, Page(scan, scan.summary["settings"].get("top"))
    examples = page.examples()
    names = [event.overlay for event in page.events[:_EMBEDDED_FRAMES]]
    names += [event.crop for event in page.events[:_EMBEDDED_CLOSE_UPS]]
    embedded = {
        name: "data:image/jpeg;base64," + base64.b64encode(path.read_bytes()).decode()
        for name in names
        if (path := scan.file(name))
    }
    known = [name for thing in log.latest for name in log.ids_of(thing)]
    vectors = base64.b64encode(page.vectors(examples)).decode()
    text = page.render(examples, embedded=embedded, vectors=vectors, known=known)
    output.write_text(REPORT, text)


def opinion_row(event_id: str, verdict: Verdict) -> dict[str, Any]:
    return {"id": event_id, **verdict.model_dump(mode="json", include={*OPINION, "changed"})}


def _pulled(teachers: NDArray[np.intp], likeness: NDArray[np.float32]) -> list[tuple[int, int, float]]:
    """The row, teacher and likeness of each event that a verdict moves."""
    rows = np.flatnonzero(likeness > RELATED).tolist()
    return [(row, int(teachers[row]), round(float(likeness[row]), 3)) for row in rows]


def _column(events: Sequence[Event], name: str) -> dict[str, list[Any]]:
    """Values that recur, such as a recording's name, are given once, with each event's place among them."""
    values = [getattr(event, name) for event in events]
    if name in _TOO_LONG_FOR_JAVASCRIPT:
        values = [value if value is None else str(value) for value in values]
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    if len(places) > len(values) / 10:
        return {"values": values}
    return {"values": list(places), "places": [places[value] for value in values] if len(places) > 1 else []}


def _without_paths(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The page may be passed on, so it names files only as the user did."""
    recordings = [{**entry, "path": None} for entry in summary.get("recordings", ())]
    return {**summary, "recordings": recordings, "model": {**summary.get("model", {}), "source": None}}


def _script_text(value: Any) -> str:
    """JSON that cannot end its script element."""
    return strict_json(value).replace("<", "\\u003c")
