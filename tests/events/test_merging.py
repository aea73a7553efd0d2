"""Lists of several reviewers, and the page's own verdicts, come together with nothing lost."""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from review.fleet import DOG, accepted, record, scanned, thing

from oddroad.events import judging
from oddroad.events.embeddings import Embeddings
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.verdicts import Verdict, VerdictLog, read_reviewed

EVENTS = [
    Event(id=name, source="a.mp4", recording="r", time=5, box=(0, 0, 4, 4), width=8, height=8)
    for name in "ab"
]
OWNERS = {"verdict": "accepted", "label": "dog", "note": "mine"}
NOTHING = dict.fromkeys(OWNERS)


def at(seconds):
    return (datetime(2100, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def open_scan(folder):
    return ScanFolder(
        folder, {"recordings": []}, EVENTS, Embeddings(), VerdictLog(folder), folder / "none", ""
    )


def merge(folder, *lines):
    (folder / "list").write_text("".join(json.dumps({"id": "a", **NOTHING, **line}) + "\n" for line in lines))
    return list(judging.record(open_scan(folder), read_reviewed(folder / "list")).described())


def say(folder, **opinion):
    judging.record(open_scan(folder), [Verdict(id="a", by="page", **opinion)])


def held(folder):
    return {event.id: {name: getattr(event, name) for name in OWNERS} for event in open_scan(folder).events}


@pytest.mark.parametrize("form", [{"changed": {"note": at(0)}, "was": {"note": None}}, {"judged": at(0)}, {}])
def test_a_colleagues_note_changes_only_the_note(tmp_path, form):
    say(tmp_path, verdict="accepted", label="dog")
    assert merge(tmp_path, {"note": "theirs", **form}) == ["took from the reviewed list: 1 note"]
    assert held(tmp_path)["a"] == OWNERS | {"note": "theirs"}
    assert merge(tmp_path, {"note": "theirs", **form}) == ["took from the reviewed list: nothing new"]


@pytest.mark.parametrize("form", [{"changed": {}}, {}])
def test_a_verdict_that_was_undone_changes_nothing(tmp_path, form):
    say(tmp_path, **OWNERS)
    merge(tmp_path, {"judged": at(0), **form})
    assert held(tmp_path)["a"] == OWNERS


def test_what_a_colleague_was_only_shown_undoes_nothing(tmp_path):
    say(tmp_path, verdict="accepted")
    say(tmp_path, verdict="dismissed")
    said = merge(tmp_path, {"verdict": "accepted", "note": "theirs", "judged": at(0)})
    assert held(tmp_path)["a"] == {"verdict": "dismissed", "label": None, "note": "theirs"}
    assert said[1:] == [
        "conflict in the verdict of a.mp4 at 5.0 s (a): 'dismissed' stays, against the list's 'accepted'"
    ]


def test_a_conflict_is_named_and_a_knowing_correction_is_none(tmp_path):
    say(tmp_path, **OWNERS)
    changed, was = dict.fromkeys(OWNERS, at(0)), {"verdict": None, "label": "dog", "note": "mine"}
    assert merge(tmp_path, {"verdict": "rejected", "label": "fox", "changed": changed, "was": was}) == [
        "took from the reviewed list: 1 verdict, 1 label, 1 note",
        "conflict in the verdict of a.mp4 at 5.0 s (a): the list's 'rejected' replaces 'accepted'",
    ]
    say(tmp_path, verdict="accepted")  # though the colleague's clock is years ahead
    merge(tmp_path, {"verdict": "rejected", "label": "fox", "changed": changed, "was": was})
    assert held(tmp_path)["a"] == {"verdict": "accepted", "label": "fox", "note": None}


VALUES = {
    "verdict": [None, "accepted", "rejected", "dismissed"],
    "label": [None, "x", "y"],
    "note": [None, "z"],
}
TIMES = st.integers(0, 3).map(at)
LINES = st.fixed_dictionaries(
    {
        "id": st.sampled_from("ab"),
        "judged": TIMES,
        **{name: st.sampled_from(one) for name, one in VALUES.items()},
    },
    optional={"changed": st.dictionaries(st.sampled_from(list(VALUES)), TIMES)},
)


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(LINES, max_size=3), max_size=4), st.randoms(use_true_random=False))
def test_lists_merge_to_the_latest_changes_in_any_order_and_any_number_of_times(lists, random):
    latest = {}
    for line in (line for one in lists for line in one):
        for name, time in line.get(
            "changed", {name: line["judged"] for name in VALUES if line[name]}
        ).items():
            latest[line["id"], name] = max(latest.get((line["id"], name), ("", "")), (time, line[name] or ""))
    expected = {id: {name: latest.get((id, name), (0, 0))[1] or None for name in VALUES} for id in "ab"}
    for order in (lists, random.sample(2 * lists, 2 * len(lists))):
        with tempfile.TemporaryDirectory() as folder:
            for lines in order:
                merge(Path(folder), *lines)
            assert held(Path(folder)) == expected


@pytest.mark.parametrize(
    "saved",
    [
        bytes.rstrip,
        lambda log: b"\xef\xbb\xbf" + log,
        lambda log: log.decode().encode("utf-16"),
        lambda log: log.replace(b"\n", b"\r\n").rstrip(),
    ],
)
def test_the_log_is_read_as_an_editor_saves_it(tmp_path, saved):
    say(tmp_path, verdict="accepted")
    say(tmp_path, label="dog")
    watching, log = VerdictLog(tmp_path), tmp_path / "verdicts.jsonl"
    log.write_bytes(saved(log.read_bytes()))
    assert held(tmp_path)["a"] == OWNERS | {"note": None}
    assert [line.label for line in read_reviewed(log)] == ["dog"]
    say(tmp_path, note="mine")
    watching.refresh()
    for reader in (watching, VerdictLog(tmp_path)):
        assert (reader.of("a").model_dump(include=set(OWNERS)), len(reader.history), reader.damage) == (
            OWNERS,
            3,
            [],
        )


def test_the_log_of_a_copy_that_was_scanned_again_lands_on_its_things(tmp_path):
    say(tmp_path, verdict="accepted")
    line = {"id": "later", "thing": VerdictLog(tmp_path).of("a").thing, "changed": {"label": at(0)}}
    assert merge(tmp_path, line | {"label": "dog"}) == ["took from the reviewed list: 1 label"]


@pytest.mark.slow
@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_verdict_from_a_tab_of_an_earlier_scan_lands_on_the_thing(tmp_path, is_restarted):
    video, out = record(tmp_path / "a.mp4", [thing(DOG, 1.1)]), tmp_path / "out"
    [old] = scanned(video, out)
    scan = ScanFolder.open(out)
    [new] = scanned(video, out, rate=5.0)
    line = Verdict.model_validate(old | OWNERS | {"by": "page"})
    stray = Verdict(id="unknown", verdict="rejected", by="page")
    assert judging.record(ScanFolder.open(out) if is_restarted else scan, [stray, line]).unplaced == [stray]
    [event] = (scan := ScanFolder.open(out)).events
    assert (event.id, event.label) == (new["id"], "dog")
    assert scan.log.ids_of(scan.log.of(event.id).thing) == [old["id"], new["id"]]
    scanned(video, out, rate=5.0)
    assert accepted(out) == [DOG]
