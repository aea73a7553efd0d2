"""The page on which a scan's events are reviewed."""

import base64
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from oddroad.core.files import short_digest, write_text

# The first events' pictures travel inside the page, so that it can be passed on alone and still be small.
_EMBEDDED_EVENTS = 100


def write_report(path: Path, summary: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
    """`summary` is as in `scan.json`, and `events` as in `events.jsonl`, best first."""
    import jinja2

    files = resources.files(__name__)
    embedded = {
        name: "data:image/jpeg;base64," + base64.b64encode((path.parent / name).read_bytes()).decode()
        for event in events[:_EMBEDDED_EVENTS]
        for name in (event["crop"], event["overlay"])
        if name
    }
    environment = jinja2.Environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # Timestamps in nanoseconds are too long for JavaScript's numbers, so events cross as their JSON text.
    page = environment.from_string((files / "page.html").read_text("utf-8")).render(
        style=(files / "page.css").read_text("utf-8"),
        script=(files / "page.js").read_text("utf-8"),
        data={
            "summary": summary,
            "lines": [json.dumps(event) for event in events],
            "embedded": embedded,
            "key": short_digest(summary["model"], summary["settings"]),
        },
    )
    write_text(path, page)
