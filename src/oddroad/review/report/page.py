"""The page on which a scan's events are reviewed, as a file that stands alone and as the server sends it."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from importlib import resources
from pathlib import PurePosixPath
from string import Template
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.kinds import KINDS
from oddroad.core.masks import Box
from oddroad.core.names import strict_json
from oddroad.events.crops import CONTEXT, LEAST_CROP, SIDE
from oddroad.events.drawn import DrawnNames, as_listed
from oddroad.events.embeddings import BYTE_SCALE, as_bytes
from oddroad.events.event import Drawn, Event
from oddroad.events.folder import COCO, ScanFolder
from oddroad.events.kept import no_longer_found
from oddroad.events.migration import coco_frames
from oddroad.events.verdicts import OPINION, Verdict
from oddroad.review.lookalikes import FIRST_KINDS, RELATED, SAME, kinship
from oddroad.review.teaching import WEIGHTS, Examples
from oddroad.writers.output import OutputFolder

REPORT = "report.html"
# The first events' pictures travel inside the page, so that it can be passed on alone and still be small.
_EMBEDDED_FRAMES, _EMBEDDED_CLOSE_UPS = 100, 500
_SCRIPTS = (
    *(
        "dom",
        "text",
        "boxes",
        "scan",
        "opinions",
        "browser_store",
        "server_store",
        "teaching",
        "queue",
        "suggestions",
    ),
    *("pictures", "cards", "sheet", "timeline", "stage", "zoom", "drawing", "editor", "kinds", "filters"),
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
        self.events = listed + [as_listed(scan, one) if one.added else one for one in no_longer_found(scan)]
        ids = [event.id for event in self.events]
        self._vectors = scan.embeddings.stacked(ids)
        self._vector_bytes = as_bytes(self._vectors)
        names = [field.name for field in fields(Event) if field.name not in OPINION]
        columns = {name: _column(self.events, name) for name in names}
        merits = [round(scan.embeddings.merits.get(name, 0), 6) for name in ids]
        self._table = _script_text({"columns": columns, "merits": merits, "beside": _shared_frames(scan)})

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
        said = {event.id: verdict for event in self.events if (verdict := self._log.of(event.id))}
        said |= {
            one.id: one for one in self._log.latest.values() if one.added
        }  # also since the table was made
        data = {
            "summary": _without_paths(self._scan.summary),
            "kinds": list(dict.fromkeys((*FIRST_KINDS, *KINDS))),
            "suggest_from": (RELATED + SAME) / 2,
            "close_up": {"side": SIDE, "context": CONTEXT, "least": LEAST_CROP},
            "opinions": [opinion_row(name, verdict) for name, verdict in said.items()],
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
    names += [event.crop for event in page.events if event.added][:_EMBEDDED_CLOSE_UPS]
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
    """With all that a page needs which has never seen its drawn box, or its added thing."""
    row = {"id": event_id, **verdict.model_dump(mode="json", include={*OPINION, "changed"})}
    if drawn := verdict.drawn:
        row |= {"drawn": _for_script(drawn), "topic": verdict.topic}
        row["picture"] = DrawnNames.of(drawn, verdict.topic).image
    if verdict.added and (event := verdict.event()):
        row["added"] = _for_script(replace(event, verdict=None, drawn=None))
    return row


def _for_script(record: Drawn | Event) -> dict[str, Any]:
    values = vars(record)
    return values | {name: str(values[name]) for name in _TOO_LONG_FOR_JAVASCRIPT if values[name] is not None}


def _shared_frames(scan: ScanFolder) -> dict[str, list[tuple[str, Box]]]:
    """By their pictures, the best frames with several events, and each one's box there.

    From `coco.json`, since `sightings.jsonl` has every other frame too, and is slow to read.
    """
    images = {PurePosixPath(event.image).name: event.image for event in scan.events if event.image}
    return {
        images[image["file_name"]]: [(item["event"], item["box"]) for item in frame["flagged"]]
        for frame, image in coco_frames(scan.path / COCO)
        if len(frame["flagged"]) > 1 and image.get("file_name") in images
    }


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
