"""Turns what a user said, on the page or in a list, into lines of the log."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from oddroad.events.embeddings import Embeddings, as_text
from oddroad.events.findings import EventRecord, Findings, flagged_in_coco
from oddroad.events.kept import KEPT, Kept, event_of
from oddroad.events.sightings import SampledFrame
from oddroad.events.verdicts import ACCEPTED, OPINION, Opinion, Verdict, VerdictLog, now, thing_of
from oddroad.writers.output import OutputFolder


class Scribe:
    """Writes one batch of lines, within `VerdictLog.adding`."""

    def __init__(self, log: VerdictLog, lines: list[Verdict], embeddings: Embeddings) -> None:
        self._log, self._lines, self._embeddings = log, lines, embeddings
        self._spoken_for: set[tuple[str | None, str | None]] = set()
        self._now = now()

    def said_on_page(self, event: EventRecord, opinion: Opinion) -> None:
        before = self._log.of(event["id"])
        said = {name: getattr(opinion, name) for name in OPINION if name in opinion.model_fields_set}
        self._add(event, before, {**said, "by": "page", "judged": self._now})

    def found_again(self, event: EventRecord, before: Verdict) -> None:
        self._add(event, before, {"by": "scan", "judged": before.judged})

    def listed(self, event: EventRecord, line: Verdict) -> None:
        """A list is passed again with every scan, so it must not undo what was said after it."""
        before = self._log.of(event["id"])
        said = line.opinion()
        if (
            line.judged is None
        ):  # written by a script or by release 0.1: it can give an opinion, but clear none
            said = {name: value for name, value in said.items() if value is not None}
        if before is None:
            is_news = any(said.values())
        elif line.judged is None:
            is_news = not said.items() <= (self._log.last_listed(before.thing or "") or {}).items()
        else:
            is_later = before.judged is None or line.judged >= before.judged
            is_news = is_later and said != before.opinion()
        if is_news:
            self._add(event, before, {**said, "by": "list", "judged": line.judged or self._now})

    def _add(self, event: EventRecord, before: Verdict | None, said: Mapping[str, Any]) -> None:
        earlier = {**before.opinion(), "thing": before.thing} if before else dict.fromkeys(OPINION)
        values = {**event, **earlier, **said}
        speaker = event["group"] or event["id"], values["verdict"]
        if speaker not in self._spoken_for and (vector := self._embeddings.of(event["id"])) is not None:
            values |= {"embedding": as_text(vector), "space": self._embeddings.space}
            self._spoken_for.add(speaker)
        self._lines.append(Verdict.model_validate(values))


def last_words(listed: Iterable[Verdict]) -> list[Verdict]:
    """The last line for each id."""
    return list({line.id: line for line in listed}.values())


def adopt_accepted(output: OutputFolder, log: VerdictLog, findings: Findings) -> None:
    """Release 0.1 kept no verdicts: all that it knew of them is its `accepted/`."""
    adopted = list(_accepted_by_release_0_1(findings, log))
    if not adopted:
        return
    for event, frame, picture in adopted:
        thing = thing_of(event["id"])
        if event["id"] not in findings.by_id or not findings.file(event["image"]):
            output.write_bytes(image := f"{KEPT}/{thing}-image.jpg", picture.read_bytes())
            Kept(thing, event | {"image": image}, [frame], picture.name).write(output)
    with log.adding() as lines:
        # With no time of their own, these yield to any list.
        lines += [Verdict.model_validate({**event, "verdict": ACCEPTED}) for event, _, _ in adopted]


def _accepted_by_release_0_1(
    findings: Findings, log: VerdictLog
) -> Iterator[tuple[EventRecord, SampledFrame, Path]]:
    if log.latest:
        return
    seen = set()
    for image in flagged_in_coco(findings.folder / ACCEPTED / "coco.json").values():
        picture = findings.file(f"{ACCEPTED}/frames/{image.record.get('file_name')}")
        for item in image.items:
            event = findings.by_id.get(item.event or "")
            if item.event is None or item.event in seen or picture is None:
                continue
            if event is not None and event["time"] != image.time:  # seen in another event's best frame
                continue
            seen.add(item.event)
            times = dict.fromkeys(("start", "end"), image.time)
            place = {**image.record, **times, **vars(item), "id": item.event}
            event = event or event_of(Verdict.model_validate(place))
            yield event, SampledFrame.of_event(event, image.items), picture
