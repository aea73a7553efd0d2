"""Nothing that is said on the page is lost: over reloads, restarts, later scans and other reviewers."""

import json
import shutil

import pytest
from magenta import read_lines
from playwright.sync_api import expect
from review.browsing import CURRENT, exported, press, said, saved, served, tally
from review.fleet import CONE, DOG, SKIP, accepted, first, kind_of, record, scanned, thing

from oddroad.events.folder import ScanFolder
from oddroad.events.verdicts import VerdictLog

pytestmark = pytest.mark.slow


class Mouse:
    """Text is put in without a key, as by pasting."""

    def __init__(self, page):
        self.page = page

    def judge(self, verdict):
        self.page.click(f"#actions [value={verdict}]")

    def write(self, field, text):
        self.page.click(f"#{field}")
        self.page.keyboard.insert_text(text)

    def export(self):
        return exported(self.page)


class Keys(Mouse):
    def judge(self, verdict):
        press(self.page, verdict[0])

    def write(self, field, text):
        press(self.page, field[0], *text, "Enter")

    def export(self):
        with self.page.expect_download() as download:
            press(self.page, "e")
        return download.value.path()


@pytest.mark.parametrize("hands", [Mouse, Keys])
def test_two_weeks_two_reviewers_and_a_restart_lose_nothing(hands, tab, out, tmp_path):
    colleague = hands(tab(shutil.copy(out / "report.html", tmp_path / "passed-on.html")))
    with served(out) as (address, _):
        page = tab(address)
        owner = hands(page)
        owner.write("label", "skip")
        owner.write("note", "full")
        owner.judge("accepted")
        saved(page)
    owner.write("label", "dog")
    owner.judge("accepted")
    tally(page, "5 events · 1 accepted · 0 rejected · 3 open · 1 not saved")
    with served(out) as (address, server):
        expect(page.locator("#alert")).to_contain_text("Open the address that it printed")
        tally(tab(address), "5 events · 2 accepted · 0 rejected · 3 open")
        owner.judge("rejected")
        saved(page)
        expect(page.locator("#frame img")).to_have_js_property("naturalWidth", 96)

        colleague.judge("rejected")
        colleague.page.click("#undo") if hands is Mouse else press(colleague.page, "z")
        colleague.page.click("article >> nth=1") if hands is Mouse else press(colleague.page, "j")
        colleague.write("note", "limps")
        week_2 = record(tmp_path / "week-2" / "front.mp4", [thing(CONE, 1), thing(32, 5)])
        scanned(week_2, out, reviewed=colleague.export())
        expect(page.locator("#alert")).to_contain_text("scanned again")
        page.reload()
        tally(page, "7 events · 2 accepted · 1 rejected · 4 open")
        expect(page.locator("#show-new")).to_have_text("2 new")
        expect(page.locator("article:has-text('3 alike') .new")).to_have_text("1 new")
        owner.judge("accepted")
        saved(page)
        server.terminate()
        assert server.wait() == 0
    events = read_lines(out / "events.jsonl")
    assert {
        kind_of(one): (one["verdict"], one["label"], one["note"]) for one in events if one["verdict"]
    } == {
        SKIP: ("accepted", "skip", "full"),
        DOG: ("accepted", "dog", "limps"),
        12: ("rejected", None, None),
        32: ("accepted", None, None),
    }
    assert accepted(out) == [DOG, SKIP, 32]


def test_typing_outlasts_a_reload_and_a_closed_tab(tab, out):
    with served(out) as (address, _):
        page = tab(address)
        press(page, "n", *"far")
        page.reload()
        expect(page.locator("#note")).to_have_value("far")
        press(page, "l", *"skip")
        page.close()
        saved(tab(address))
    assert said(out) == {1: (None, "skip", "far")}


def test_a_stopped_server_is_announced_in_the_full_window_and_a_reload_keeps_the_verdicts(tab, out):
    with served(out) as (address, _):
        page = tab(address)
    press(page, "f", "a")
    expect(page.locator("#alert")).to_contain_text("oddroad review has stopped")
    expect(page.locator("#alert")).to_be_in_viewport()
    with served(out) as (address, _):
        page.reload()
        expect(page.locator("body")).to_contain_text("Open the whole address")
        page.goto(address)
        saved(page)
    assert said(out) == {1: ("accepted", None, None)}


def test_a_verdict_from_before_a_scan_at_another_rate_lands_on_its_thing(tab, original, out):
    with served(out) as (address, _):
        page = tab(address)
        scanned(next(original.glob("long*")), out, rate=0.7, min_frames=1)
        fresh = tab(address)
        press(page, "j", "a")
        saved(page)
        expect(fresh.locator("#tally")).to_contain_text("1 accepted")
    scan = ScanFolder.open(out)
    assert [kind_of(vars(event)) for event in scan.events if event.verdict] == [DOG]
    assert len(scan.log.latest) == 1


def test_a_refused_change_blocks_no_other_and_can_be_exported(tab, out):
    with served(out) as (address, _):
        page = tab(address)
        time = "2026-01-01T00:00:00Z"
        stray = {"id": "unknown", "verdict": "accepted", "changed": {"verdict": time}, "was": {}}
        folder = json.loads(page.text_content("#data"))["server"]["folder"]
        page.evaluate(
            "(pair) => localStorage.setItem(...pair)", [f"oddroad:unsent:{folder}:unknown", json.dumps(stray)]
        )
        page.reload()
        expect(page.locator("#alert")).to_contain_text("1 change could not be saved")
        press(page, "r")
        expect(page.locator("article[data-verdict=rejected]")).to_have_count(1)
        assert [line["verdict"] for line in read_lines(exported(page))] == ["rejected", "accepted"]
        saved(page)


def test_an_export_names_only_what_was_changed(tab, out):
    page = tab(out / "report.html")
    press(page, "r", "z", "j", "r", "z", "n", *"far", "Enter")
    [line] = read_lines(exported(page))
    assert (line["rank"], list(line["changed"]), line["was"]) == (2, ["note"], {"note": None})


def test_what_release_0_2_kept_in_the_browser_is_shown(tab, out):
    page, event = tab(out / "report.html"), read_lines(out / "events.jsonl")[1]
    kept = {**event, "verdict": "accepted", "note": "far", "judged": "2026-01-01T00:00:00Z"}
    page.evaluate(
        "(pair) => localStorage.setItem(...pair)", [f"oddroad:event:{event['id']}", json.dumps(kept)]
    )
    page.reload()
    page.click("article[data-verdict=accepted]")
    expect(page.locator(f"{CURRENT} .why")).to_have_text("✎ far")


def test_the_server_saves_at_once_and_a_kill_loses_nothing_that_was_shown_as_saved(tab, out):
    events = read_lines(out / "events.jsonl")
    with served(out) as (address, server):
        one, two = tab(address), tab(address)
        expect(two.locator("#frame img")).to_have_js_property("naturalWidth", 96)
        two.wait_for_function("() => document.querySelector('video').currentTime > 0")
        press(one, "r", "n", *"far", "Enter", "a")
        tally(two, "5 events · 1 accepted · 1 rejected · 3 open")
        press(one, "r")
        expect(one.locator("article[data-verdict=rejected]")).to_have_count(2)
        server.kill()
        server.wait()
    log = VerdictLog(out)
    kept = {kind_of(event): verdict.verdict for event in events if (verdict := log.of(event["id"]))}
    assert kept == {SKIP: "rejected", DOG: "accepted", 12: "rejected"}
    with served(out) as (address, server):
        tally(tab(address), "5 events · 1 accepted · 2 rejected · 2 open")
        server.terminate()
        assert server.wait() == 0
    assert accepted(out) == [DOG]
    assert first(read_lines(out / "events.jsonl"), DOG)["note"] == "far"


def test_two_tabs_keep_each_others_changes_while_the_server_is_stopped(tab, out):
    with served(out) as (address, _):
        one, two = tab(address), tab(address)
    for page in (one, two):
        expect(page.locator("#saved")).to_have_text("Not connected")
    press(one, "l", *"skip", "Enter")
    expect(two.locator("#label")).to_have_value("skip")
    press(two, "a")
    one.close()
    two.close()
    with served(out) as (address, _):
        saved(tab(address))
    assert said(out) == {1: ("accepted", "skip", None)}
