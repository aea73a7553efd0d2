"""What the page shows, and what a key or a click judges."""

import json
import shutil

import numpy as np
import pytest
from magenta import read_lines
from media.synthetic import cut, drive, scene, write_foxglove, write_sequence, write_video
from playwright.sync_api import expect
from review.browsing import CURRENT, exported, press, tally
from review.fleet import CONE, DOG, accepted, record, scanned, thing

pytestmark = pytest.mark.slow

TOPIC = "/a</script><img src=x onerror=alert(1)>{{7*7}}"
FILE = "<b onclick='x'>&amp; #50%.mcap"
CUT_OFF = """() => Array.from({ length: 300 }, (_, step) => 700 + 0.7 * step).filter((width) => {
  document.body.style.cssText = `width: ${width}px; height: 900px`;
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  const tiles = document.getElementById("tiles");
  return tiles.lastChild.getBoundingClientRect().bottom > tiles.getBoundingClientRect().bottom;
})"""


def test_the_page_alone_shows_pictures_explains_gaps_and_keeps_names_as_text(tab, tmp_path):
    write_foxglove(tmp_path / FILE, {TOPIC: drive(3, [thing(DOG, 1)])})
    (tmp_path / "<i>broken.bag").write_text("rubbish")
    [event] = scanned(tmp_path, tmp_path / "out")
    page = tab(shutil.copy(tmp_path / "out" / "report.html", tmp_path / "alone.html"))
    expect(page.locator("#origin")).to_contain_text(f"{FILE}  {TOPIC}")
    expect(page.locator("#facts")).to_contain_text("pictured at 0:01.0, frame 10")
    expect(page.locator("#lacking")).to_contain_text("Keep report.html in its folder")
    for picture in ("#frame img", "#crop img", "article img"):
        expect(page.locator(picture)).not_to_have_js_property("naturalWidth", 0)
    page.click("text=1 problem")
    expect(page.locator("#problems")).to_contain_text("<i>broken.bag")
    press(page, "Escape", "l", *"dog", "Enter", "a")
    with page.expect_download() as download:
        press(page, "e")
    [line] = read_lines(download.value.path())
    changes = {"judged": line["judged"], "changed": line["changed"], "was": {"verdict": None, "label": None}}
    assert line == {**event, "verdict": "accepted", "label": "dog", **changes}


def test_a_key_judges_only_the_event_in_view(tab, out):
    page = tab(out / "report.html")
    press(page, "a", "a")
    page.reload()
    expect(page.locator(f"{CURRENT} .rank")).to_have_text("#3")
    page.focus("[name=place]")
    press(page, "r", "Escape")
    page.locator("article").nth(1).focus()
    expect(page.locator("#facts")).to_contain_text("#4")
    for _ in range(3):
        page.keyboard.down("r")
    page.keyboard.up("r")
    tally(page, "5 events · 2 accepted · 2 rejected · 1 open")
    press(page, "z")
    page.dblclick("#actions [value=accepted]")
    tally(page, "5 events · 4 accepted · 0 rejected · 1 open")
    press(page, "a", "r", "r")
    tally(page, "5 events · 5 accepted · 0 rejected · 0 open")


def test_a_verdict_moves_lookalikes_at_once_and_says_why(tab, out):
    page = tab(out / "report.html")
    page.check("[name=singly]")
    ranks = page.locator("article .rank")
    page.locator("article").nth(3).click()
    press(page, "a")
    expect(page.locator("#why")).to_have_text("Raised: 100 % like accepted #4")
    page.reload()
    expect(ranks).to_have_text(["#5", "#1", "#2", "#3", "#4"])
    page.locator("article").nth(4).click()
    press(page, "r", "m")
    expect(ranks).to_have_text(["#4", "#5", "#1", "#2", "#3"])
    press(page, "m")
    expect(ranks).to_have_text(["#1", "#2", "#3", "#5", "#4"])
    expect(page.locator("article .why").nth(3)).to_have_text("Lowered: 100 % like rejected #4")
    page.locator("article").nth(4).click()
    press(page, "d")
    expect(page.locator("article", has_text="#5")).to_contain_text("Lowered: 100 % like dismissed #4")


def test_one_event_of_a_group_can_be_judged_alone(tab, out):
    page = tab(out / "report.html")
    page.click("text=2 alike")
    press(page, ".", "Shift+A", "r")
    expect(page.locator("article[data-verdict=accepted] .rank")).to_have_text("#5")
    expect(page.locator("article[data-verdict=rejected] .rank")).to_have_text("#4")


def test_tabs_agree_and_verdicts_outlast_a_lower_top(tab, original, out, tmp_path):
    one, two = tab(out / "report.html"), tab(out / "report.html")
    press(one, "r", "a")
    tally(two, "5 events · 1 accepted · 1 rejected · 3 open")
    logs = next(original.glob("long*"))
    scanned(logs, out, top=1)
    two.reload()
    tally(two, "2 events · 1 accepted · 1 rejected · 0 open")
    with two.expect_download() as download:
        press(two, "e")
    scanned(logs, out, top=1, reviewed=download.value.path())
    assert accepted(out) == [DOG]
    two.evaluate("localStorage.clear()")  # as on a colleague's machine
    two.reload()
    tally(two, "2 events · 1 accepted · 1 rejected · 0 open")


def test_filters_count_what_they_show_and_go_back(tab, out):
    page = tab(out / "report.html")
    press(page, "r")
    page.fill("[name=score]", "2.0")  # the dog's 1.96 reads 2.0
    tally(page, "2 of 5 events · 0 accepted · 1 rejected · 1 open")
    page.select_option("[name=review]", "open")
    tally(page, "1 of 5 events · 0 accepted · 0 rejected · 1 open")
    page.go_back()
    expect(page.locator("[name=review]")).to_have_value("")
    tally(page, "2 of 5 events · 0 accepted · 1 rejected · 1 open")


def test_the_timeline_reaches_every_event_even_where_they_overlap(tab, tmp_path):
    boxes = [
        (2 + 24 * (at % 4), 4 + 40 * (at // 4), 6 + 24 * (at % 4) + at // 2, 8 + 40 * (at // 4))
        for at in range(8)
    ]
    scanned(record(tmp_path / "a.mp4", [(1, 3, box) for box in boxes]), tmp_path / "out")
    page = tab(tmp_path / "out" / "report.html")
    timeline, clicked, stepped = page.locator("#own-timeline svg"), set(), set()
    expect(page.locator("#own-timeline .axis span")).to_have_text(["0:00", "0:01", "0:02", "0:03"])
    for lane in range(18):
        timeline.click(position={"x": 0.5 * timeline.bounding_box()["width"], "y": 6 + 10 * (lane // 3)})
        clicked.add(page.text_content("#facts"))
    for key in ["Home", *["ArrowRight"] * 7]:
        press(page, key)
        stepped.add(page.text_content("#facts"))
    assert len(clicked) == len(stepped) == 8


def test_photos_show_their_names_and_no_times(tab, tmp_path):
    scanned(write_sequence(tmp_path / "photos", [(0, scene((30, 44, 46, 56)))]), tmp_path / "out")
    page = tab(tmp_path / "out" / "report.html")
    expect(page.locator("#origin")).to_contain_text("frame0.png")
    assert "0:0" not in page.inner_text("body")


def test_what_could_not_be_read_is_drawn_and_not_counted_as_scanned(tab, tmp_path):
    video = write_video(
        tmp_path / "a.mp4", drive(60, [thing(DOG, 1, seconds=59)]), muxer={"movflags": "faststart"}
    )
    scanned(cut(video, 0.8), tmp_path / "out")
    [[start, end]] = json.loads((tmp_path / "out" / "scan.json").read_text())["recordings"][0]["unread"]
    page = tab(tmp_path / "out" / "report.html")
    page.click("text=1 problem")
    expect(page.locator("#totals")).to_contain_text(
        f"0:{start + 0.001:02.0f} scanned in 1 recording · 0:{end - start + 0.001:02.0f} not read"
    )
    drawn, whole = (
        page.locator(f"#timelines {part}").bounding_box()["width"] for part in ("path.unread", "svg")
    )
    assert drawn / whole == pytest.approx(1 - start / 60, abs=0.02)


def test_a_card_shows_the_end_of_a_name_and_a_narrow_window_the_selected_event(tab, out):
    page = tab(out / "report.html")
    name, room = (page.locator(f"{CURRENT} {part}").bounding_box() for part in ("bdi", ".source"))
    assert name["x"] < room["x"]
    assert name["x"] + name["width"] == pytest.approx(room["x"] + room["width"], abs=1)
    page.set_viewport_size({"width": 420, "height": 740})
    page.click("#show-filters")
    press(page, "j", "j")
    for part in ("#frame", "#actions", CURRENT):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_phone_shows_the_frame_large_and_uncovered_either_way_up(tab, out, tmp_path):
    page = tab(shutil.copy(out / "report.html", tmp_path / "alone.html"))
    expect(page.locator("#lacking")).to_contain_text("Keep report.html in its folder")
    for width, height in ((390, 740), (740, 360)):
        page.set_viewport_size({"width": width, "height": height})
        frame, text = (page.locator(part).bounding_box() for part in ("#frame", "#lacking"))
        assert frame["height"] > 200
        assert text["y"] >= frame["y"] + frame["height"] or text["x"] >= frame["x"] + frame["width"]
        expect(page.locator("#actions")).to_be_in_viewport(ratio=0.99)


def test_the_full_window_view_and_space_after_a_click_judge_nothing_unseen(tab, out):
    page = tab(out / "report.html")
    page.click("#actions [value=rejected]")
    press(page, "Space", "Enter")
    tally(page, "5 events · 0 accepted · 1 rejected · 4 open")
    page.click("text=2 alike")
    press(page, "f", "r")
    tally(page, "5 events · 0 accepted · 2 rejected · 3 open")


def test_a_key_judges_the_pictured_member_after_another_tab_did(tab, out):
    one, two = tab(out / "report.html"), tab(out / "report.html")
    for page in (one, two):
        page.click("text=2 alike")
    press(two, "Shift+A")
    tally(one, "5 events · 1 accepted · 0 rejected · 4 open")
    press(one, "r")
    assert [(line["rank"], line["verdict"]) for line in read_lines(exported(one))] == [(4, "rejected")]


def test_only_the_members_in_view_are_judged(tab, tmp_path):
    boxes = [(6 + 22 * at, 44, 6 + 22 * at + CONE, 56) for at in range(4)]
    photos = [(at, scene(*((x0, y0 - at, x1, y1 - at) for x0, y0, x1, y1 in boxes))) for at in range(8)]
    events = scanned(write_sequence(tmp_path / "photos", photos), tmp_path / "out")
    page = tab(tmp_path / "out" / "report.html")
    page.set_viewport_size({"width": 390, "height": 600})
    page.reload()  # else the tiles might be listed before they are fitted again
    expect(page.locator("#sheet-next")).to_be_enabled()
    tiles = page.locator(".tile").all()
    for tile in tiles:
        expect(tile).to_be_in_viewport(ratio=0.99)
    press(page, "r")
    tally(page, f"32 events · 0 accepted · {len(tiles)} rejected · {len(events) - len(tiles)} open")
    press(page, "g")
    assert page.evaluate(CUT_OFF) == []


def test_a_member_without_a_picture_is_not_judged_with_its_group(tab, out):
    report = out / "report.html"
    report.write_text(
        report.read_text()
        .replace(read_lines(out / "events.jsonl")[4]["crop"], "gone.jpg")
        .replace('"gone.jpg": "data', '"other": "data')
    )
    page = tab(report)
    page.click("text=2 alike")
    expect(page.locator(".tile.missing")).to_have_count(1)
    press(page, "r")
    tally(page, "5 events · 0 accepted · 1 rejected · 4 open")


def test_the_mouse_judges_one_member_and_clears_a_verdict(tab, out):
    page = tab(out / "report.html")
    page.click("text=2 alike")
    page.locator(".tile").nth(1).click()
    page.click("text=Only this one")
    page.click("#actions [value=accepted]")
    page.click("article[data-verdict=accepted]:has-text('#5')")
    page.click("#clear")
    tally(page, "5 events · 0 accepted · 0 rejected · 5 open")
    page.click("#undo")
    expect(page.locator("#done")).to_have_text("Undone: Cleared the verdict of #5")
    tally(page, "5 events · 1 accepted · 0 rejected · 4 open")


def test_undo_leaves_another_tabs_later_verdict(tab, out):
    one, two = tab(out / "report.html"), tab(out / "report.html")
    press(one, "r")
    tally(two, "5 events · 0 accepted · 1 rejected · 4 open")
    press(two, "a")
    tally(one, "5 events · 1 accepted · 0 rejected · 4 open")
    press(one, "z")
    expect(one.locator("#done")).to_contain_text("Not undone")
    tally(one, "5 events · 1 accepted · 0 rejected · 4 open")


def test_a_card_shows_a_label_only_for_the_events_that_have_it(tab, out):
    page = tab(out / "report.html")
    press(page, "l", *"cone", "Enter")
    page.click("text=2 alike")
    press(page, "Space", "l", *"CONE", "Enter", "Escape")
    expect(page.locator(f"{CURRENT} .label")).to_have_text("cone (1 of 2)")
    press(page, "l", *"Cone", "Enter", "a")
    assert [line["label"] for line in read_lines(exported(page))] == ["cone"] * 3


def test_a_note_leaves_a_mark_and_escape_takes_typing_back(tab, out):
    page = tab(out / "report.html")
    press(page, "n", *"far", "Enter", "n", *"near", "Escape")
    expect(page.locator("#note")).to_have_value("far")
    page.reload()
    expect(page.locator(f"{CURRENT} .why")).to_have_text("✎ far")


def test_more_like_this_returns_to_its_place_and_a_filter_shows_what_is_judged(tab, out):
    page = tab(out / "report.html")
    press(page, "j", "j", "m", "j", "m")
    expect(page.locator(f"{CURRENT} .rank")).to_have_text("#3")
    press(page, "a")
    page.select_option("[name=review]", "accepted")
    expect(page.locator("#facts")).to_contain_text("#3")
    page.fill("[name=words]", "sloth")
    expect(page.locator("#nothing h2")).to_have_text("No event matches “sloth”")
    page.click("text=Show all events")
    tally(page, "5 events · 1 accepted · 0 rejected · 4 open")


def test_a_scan_without_events_says_what_was_seen(tab, tmp_path):
    write_sequence(tmp_path / "clean", [(0, scene())])
    scanned(record(tmp_path / "clean" / "drive" / "a.mp4", [], 3).parent.parent, tmp_path / "out")
    expect(tab(tmp_path / "out" / "report.html").locator("#nothing")).to_contain_text(
        "Nothing odd was found 0:03 of video and 1 photo scanned in 2 recordings"
    )
    dark = [(time, np.zeros_like(frame)) for time, frame in drive(3, [])]
    scanned(write_video(tmp_path / "covered.mp4", dark), tmp_path / "blind")
    expect(tab(tmp_path / "blind" / "report.html").locator("#nothing")).to_contain_text(
        "Nothing could be seen 0:00 scanned in 1 recording · 0:03 blind"
    )


def test_a_look_in_the_full_window_keeps_the_picks_and_takes_no_search_for_verdicts(tab, out):
    page = tab(out / "report.html")
    press(page, "g", "ArrowRight", "Space", "ArrowRight", "Space", "ArrowRight", "f", "r")
    expect(page.locator("#facts")).to_contain_text("#5")
    press(page, "f", "a")
    tally(page, "5 events · 2 accepted · 1 rejected · 2 open")
    press(page, "f", "/", *"front", "Enter")
    expect(page.locator("[name=words]")).to_have_value("front")
    tally(page, "5 events · 2 accepted · 1 rejected · 2 open")
