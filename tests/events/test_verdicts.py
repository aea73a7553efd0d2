"""Verdicts outlast every change to a scan."""

import json
import shutil

import pytest
from magenta import read_lines
from media.synthetic import drive, scene, write_sequence, write_video
from PIL import Image
from review.fleet import (
    CONE,
    DOG,
    SKIP,
    KindDetector,
    accepted,
    first,
    judge,
    kind_of,
    listing,
    record,
    scanned,
    thing,
)

from oddroad.core.errors import UsageError
from oddroad.events.verdicts import Verdict, VerdictLog, read_reviewed

THINGS = [thing(SKIP, 1), thing(DOG, 5, left=4), thing(CONE, 5, left=80)]


@pytest.fixture
def logs(tmp_path):
    return record(tmp_path / "logs" / "a.mp4", THINGS).parent


@pytest.fixture
def out(tmp_path, logs):
    """The dog is accepted, and the skip rejected."""
    events = scanned(logs, tmp_path / "out")
    listing(tmp_path / "list", (first(events, DOG), "accepted"), (first(events, SKIP), "rejected"))
    scanned(logs, tmp_path / "out", reviewed=tmp_path / "list")
    return tmp_path / "out"


def verdicts(events):
    return {kind_of(event): event["verdict"] for event in events}


def as_release_0_1(event):
    return {name: value for name, value in event.items() if name != "recording"} | {"id": "old" + event["id"]}


JUDGED = {DOG: "accepted", SKIP: "rejected", CONE: None}
CHANGES = [{"rate": 3.0}, {"top": 1}, {"detector": KindDetector(trim=3)}, {"overwrite": True, "rate": 5.0}]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_verdicts_follow_their_things_through_a_change(out, logs, change):
    log, [picture] = (out / "verdicts.jsonl").read_bytes(), out.glob("accepted/frames/*")
    events = scanned(logs.rename(logs.with_name("moved")), out, **change)
    assert verdicts(events) == JUDGED
    assert accepted(out) == [DOG]
    assert picture.exists()
    assert (out / "verdicts.jsonl").read_bytes().startswith(log)
    annotation = json.loads((out / "accepted" / "coco.json").read_text())["annotations"][0]
    assert annotation["attributes"]["event"] == first(events, DOG)["id"]


def test_a_moving_thing_is_found_again_in_another_frame(tmp_path):
    footage = [(at / 10, scene((4 + 2 * at, 44, 20 + 2 * at, 56))) for at in range(30)]
    video = write_video(tmp_path / "a.mp4", footage, "libx264rgb")
    [event] = scanned(video, tmp_path / "out")
    late = {**event, "id": "another", "time": 2.3, "frame": 23, "box": [50, 44, 66, 56]}
    elsewhere = {**late, "id": "a third", "box": [4, 44, 20, 56]}
    [event] = scanned(video, tmp_path / "out", reviewed=listing(tmp_path / "l", (elsewhere, "rejected")))
    assert event["verdict"] is None
    [event] = scanned(video, tmp_path / "out", reviewed=listing(tmp_path / "l", (late, "accepted")))
    assert event["verdict"] == "accepted"


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.slow
def test_an_accepted_event_stays_when_its_log_is_archived(tmp_path, out, logs, overwrite):
    before = {path: path.read_bytes() for path in out.glob("accepted/**/*.*")}
    shutil.rmtree(logs)
    events = scanned(record(logs / "b.mp4", [thing(DOG, 5, left=4)]), out, overwrite=overwrite)
    assert {path: path.read_bytes() for path in out.glob("accepted/**/*.*")} == before
    assert [event["verdict"] for event in events if event["new"]] == [None]


@pytest.mark.slow
def test_an_accepted_event_that_a_model_misses_stays_until_it_is_rejected(out, logs):
    dog = first(read_lines(out / "events.jsonl"), DOG)
    assert DOG not in verdicts(scanned(logs, out, KindDetector(misses=[DOG])))
    assert accepted(out) == [DOG]
    judge(out, dog, verdict="rejected")
    assert accepted(out) == []
    assert sorted(path.name for path in out.glob("accepted/**/*.*")) == ["coco.json", "events.csv"]
    assert verdicts(scanned(logs, out))[DOG] == "rejected"


@pytest.mark.parametrize("detector", [KindDetector(trim=2), KindDetector(misses=[DOG])])
@pytest.mark.slow
def test_a_list_gives_a_new_folder_its_accepted_events(tmp_path, out, logs, detector):
    scanned(logs, tmp_path / "elsewhere", detector, reviewed=tmp_path / "list", rate=3.0)
    assert accepted(tmp_path / "elsewhere") == [DOG]


@pytest.mark.parametrize("form", [dict, as_release_0_1])
def test_another_scans_list_changes_nothing(tmp_path, out, logs, form):
    others = scanned(record(tmp_path / "other" / "b.mp4", THINGS, seconds=9), tmp_path / "other" / "out")
    before, said = {path: path.read_bytes() for path in out.glob("*.jsonl")}, []
    foreign = listing(tmp_path / "foreign", *((form(event), "rejected") for event in others))
    scanned(logs, out, reviewed=foreign, notify=said.append)
    assert {path: path.read_bytes() for path in out.glob("*.jsonl")} == before
    assert accepted(out) == [DOG]
    assert "the reviewed list has 3 verdicts for no event of this scan" in said


@pytest.mark.slow
def test_a_shorter_list_adds_and_an_old_list_undoes_nothing(tmp_path, out, logs):
    events = read_lines(out / "events.jsonl")
    short = listing(
        tmp_path / "short", ({"id": first(events, CONE)["id"]}, " Accepted"), (first(events, DOG), None)
    )
    scanned(logs, out, reviewed=short)
    assert accepted(out) == [CONE, DOG]
    judge(out, first(events, SKIP), verdict="accepted")
    stale = listing(
        tmp_path / "stale", ({**first(events, SKIP), "judged": "2020-01-01T00:00:00Z"}, "rejected")
    )
    for old in (tmp_path / "list", stale):
        scanned(logs, out, reviewed=old)
        assert accepted(out) == [CONE, DOG, SKIP]
    scanned(logs, out, reviewed=listing(tmp_path / "later", (first(events, DOG), "rejected")))
    assert accepted(out) == [CONE, SKIP]


def test_a_list_of_release_0_1_goes_by_the_files_name(tmp_path, out, logs):
    dog = as_release_0_1(first(read_lines(out / "events.jsonl"), DOG)) | {"source": "D:\\week1\\logs\\a.mp4"}
    record(logs / "b.mp4", THINGS, seconds=9)
    events = scanned(logs, tmp_path / "new", reviewed=listing(tmp_path / "old", (dog, "accepted")))
    assert [(kind_of(event), event["source"][-5:]) for event in events if event["verdict"]] == [
        (DOG, "a.mp4")
    ]


def test_a_photos_verdict_holds_when_its_folder_grows(tmp_path):
    photos = write_sequence(tmp_path / "photos", drive(0.2, [(0.1, 1, (30, 44, 46, 56))]))
    [event] = scanned(photos, tmp_path / "out")
    judge(tmp_path / "out", event, verdict="accepted", label="dog")
    Image.fromarray(scene((30, 44, 46, 56), level=70)).save(photos / "a.png")
    events = scanned(photos, tmp_path / "out", KindDetector(trim=2))
    assert {event["photo"]: event["label"] for event in events} == {"a.png": None, "frame1.png": "dog"}
    assert accepted(tmp_path / "out") == [DOG]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{half", "line 3: not JSON"),
        ('{"id": "a"}', "line 3: no verdict"),
        ('{"id": "a", "verdict": "maybe"}', "line 3: verdict: Input should be 'accepted'"),
        ('{"id": "a", "verdict": "accepted", "width": 9000000, "height": 9000000}', "line 3: width"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "list").write_text(
        f'{{"id": "a", "verdict": "accepted"}}\n\n{line}', "utf-8-sig", newline="\r\n"
    )
    with pytest.raises(UsageError, match=cause):
        read_reviewed(tmp_path / "list")


def test_the_log_goes_on_after_a_cut_at_any_byte(tmp_path):
    def add(name):
        with VerdictLog(tmp_path).adding() as lines:
            lines.append(Verdict(id=name, thing=name, verdict="accepted", note="é\n\u2028"))

    add("first")
    add("second")
    whole = (tmp_path / "verdicts.jsonl").read_bytes()
    for length in [*range(0, len(whole), 23), len(whole) - 1]:
        (tmp_path / "verdicts.jsonl").write_bytes(whole[:length])
        add("third")
        log = VerdictLog(tmp_path)
        assert log.of("third").note == "é"
        assert bool(log.of("first")) == (length >= whole.index(b"\n"))


def test_a_users_own_file_is_not_taken_for_the_log(tmp_path, logs):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "verdicts.jsonl").write_text('{"mine": 1}\n')
    with pytest.raises(UsageError, match="oddroad did not write it"):
        scanned(logs, tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("unwanted", ["rejected", "dismissed"])
def test_lookalikes_are_grouped_and_verdicts_teach_a_later_scan(tmp_path, unwanted):
    things = [thing(SKIP, 0), thing(SKIP, 4), thing(DOG, 8), thing(CONE, 12)]
    events = scanned(record(tmp_path / "week1.mp4", things), tmp_path / "out")
    assert sorted(map(kind_of, events[:3])) == [CONE, DOG, SKIP]
    assert len({event["group"] for event in events}) == 3
    assert not any(event["new"] for event in events)
    judge(tmp_path / "out", first(events, SKIP), verdict=unwanted)
    judge(tmp_path / "out", first(events, CONE), verdict="accepted")
    week2 = record(tmp_path / "week2.mp4", [thing(SKIP, 0), thing(12, 4), thing(CONE, 8)])
    for overwrite in (False, False, True):  # afresh, the judged events are gone and still teach
        events = [event for event in scanned(week2, tmp_path / "out", overwrite=overwrite) if event["new"]]
        assert [(kind_of(event), event["verdict"]) for event in events] == [
            (CONE, None),
            (12, None),
            (SKIP, None),
        ]
