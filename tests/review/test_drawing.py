"""Correcting a box and adding a missed thing on the page, from the pointer to the folder."""

import json
import shutil

import pytest
from magenta import read_lines
from playwright.sync_api import expect
from review.browsing import CURRENT, exported, press, saved, served, tally
from review.fleet import CONE, DOG, KindDetector, drawn, judge, listing, record, scanned, thing

from oddroad.events.folder import ScanFolder
from oddroad.events.judged import judged_things

FRAME, MODELS, WHOLE, MISSED = (96, 64), (30, 48, 46, 56), (30, 44, 46, 56), (70, 44, 78, 56)


def scan_into(folder, logs, **options):
    """The model cuts four rows off the dog, and misses the cone beside it."""
    return scanned(logs, folder, KindDetector(trim=4, misses=(CONE,)), **options)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    video = record(tmp_path_factory.mktemp("drawing") / "a.mp4", [thing(DOG, 0.4), thing(CONE, 0.4, left=70)])
    scan_into(video.parent / "out", video)
    return video


@pytest.fixture
def out(logs, tmp_path):
    return shutil.copytree(logs.parent / "out", tmp_path / "out")


def at(page, x, y):
    """Where a point of the frame is in the window, by the picture's own place."""
    area = page.locator("#frame img").bounding_box()
    scale = min(area["width"] / FRAME[0], area["height"] / FRAME[1])
    return {
        "x": area["x"] + area["width"] / 2 + (x - FRAME[0] / 2) * scale,
        "y": area["y"] + area["height"] / 2 + (y - FRAME[1] / 2) * scale,
    }


def drag(page, x0, y0, x1, y1):
    page.mouse.move(**at(page, x0, y0))
    page.mouse.down()
    page.mouse.move(**at(page, x1, y1))
    page.mouse.up()


def touch(page, *moments):
    """Each moment has a point for each finger."""
    session = page.context.new_cdp_session(page)
    kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
    for kind, points in zip(kinds, [*moments, []], strict=True):
        fingers = [point | {"id": finger} for finger, point in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def boxes(folder):
    return sorted((one.box, one.is_added, one.event.label) for one in judged_things(ScanFolder.open(folder)))


def shows(page, box):
    """While drawing, the box in view has no margin."""
    x0, y0, x1, y1 = box
    for name, value in {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}.items():
        expect(page.locator("#marks rect")).to_have_attribute(name, str(value))


def test_the_mouse_corrects_adds_and_undoes_and_another_tab_follows(tab, logs, out):
    with served(out) as (address, _):
        page, other = tab(address), tab(address)
        press(other, "b")
        press(page, "b")
        drag(page, 38, 48, 38, 44)  # the top edge
        shows(other, WHOLE)
        drag(page, 24, 40, 50, 58)  # a new box
        shows(other, (24, 40, 50, 58))
        page.click("#model-box")
        shows(other, MODELS)
        press(page, "z", "z", "t")
        drag(page, 10, 10, 10.1, 10.1)  # a click that slips
        drag(page, 78, 56, 70, 44)
        press(page, "l", "c", "Enter")
        drag(page, 80, 20, 120, -10)  # out of the frame
        tally(other, "3 events · 2 accepted · 0 rejected · 1 open")
        saved(page)
        assert boxes(out) == [(MISSED, True, "c"), ((80, 0, 96, 20), True, None)]
        press(page, "z", "Escape")
        expect(page.locator(f"{CURRENT} .rank")).to_have_text("#1")
        press(page, "a")
        saved(page)
        tally(other, "2 events · 2 accepted · 0 rejected · 0 open")
        assert boxes(out) == [(WHOLE, False, None), (MISSED, True, "c")]

        other.reload()
        other.locator("article", has_text="Added").click()
        press(other, "r")
        expect(other.locator("#done")).to_have_text("Removed the added thing")
        tally(page, "1 event · 1 accepted · 0 rejected · 0 open")
        press(other, "z")
        tally(page, "2 events · 2 accepted · 0 rejected · 0 open")

    [event, added] = scan_into(out, logs, rate=3.0)
    assert (event["time"], event["drawn"]["time"], added["added"]) == (0.4, 0.5, True)
    with served(out) as (address, _):
        page = tab(address)
        expect(page.locator("#facts")).to_contain_text("box corrected · pictured at 0:00.5")
        page.wait_for_function("document.querySelector('#frame img').naturalWidth")
        assert "kept/drawn/" in page.locator("#frame img").get_attribute("src")
        expect(page.locator("#marks .others")).to_have_attribute("d", "M70 44H78V56H70z")


def test_fingers_zoom_and_draw_on_a_phone(browser, out):
    with browser.new_context(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto((out / "report.html").as_uri())
        page.tap("#add")
        width = page.locator("#frame img").bounding_box()["width"]
        touch(page, [at(page, 70, 50), at(page, 80, 50)], [at(page, 64, 48), at(page, 84, 48)])
        assert page.locator("#frame img").bounding_box()["width"] == pytest.approx(2 * width, rel=0.02)
        tally(page, "1 event · 0 accepted · 0 rejected · 1 open")
        touch(page, [at(page, 66, 40)], [at(page, 78, 56)])
        touch(page, [at(page, 65, 39)], [at(page, 69, 43)])  # beside the corner
        shows(page, MISSED)
        page.tap("#undo-box")
        shows(page, (66, 40, 78, 56))
        page.tap("#undo-box")
        tally(page, "1 event · 0 accepted · 0 rejected · 1 open")
        page.tap("#drawing-done")
        page.tap("#export")
        expect(page.locator("#done")).to_have_text("Nothing has been judged yet.")


def test_a_colleague_draws_on_the_small_pictures_of_the_report_alone(tab, logs, out, tmp_path):
    alone = tmp_path / "alone.html"
    shutil.copyfile(out / "report.html", alone)
    page, other = tab(alone), tab(alone)
    expect(page.locator("#lacking")).to_contain_text("The full frame is not here")
    assert page.locator("#frame img").evaluate("image => image.naturalWidth") != FRAME[0]
    press(page, "b")
    drag(page, 38, 48, 38, 44)
    press(page, "t")
    drag(page, *MISSED)
    press(page, "Escape", "a")
    tally(other, "2 events · 2 accepted · 0 rejected · 0 open")
    other.reload()
    tally(other, "2 events · 2 accepted · 0 rejected · 0 open")
    messages, listed = [], exported(other)
    for _ in range(2):  # meanwhile the folder has another rate, and the frame has to be read again
        scan_into(out, logs, rate=3.0)
        scan_into(out, logs, rate=3.0, reviewed=listed, notify=messages.append)
    assert [line for line in messages if "list" in line] == [
        "took from the reviewed list: 2 verdicts, 2 drawn boxes",
        "took from the reviewed list: nothing new",
    ]
    assert boxes(out) == [(WHOLE, False, None), (MISSED, True, None)]
    coco = json.loads((out / "accepted/coco.json").read_text())
    assert [one["bbox"] for one in coco["annotations"]] == [[30, 44, 16, 12], [70, 44, 8, 12]]
    assert [one["time"] for one in coco["images"]] == [0.5]
    page = tab(out / "report.html")
    tally(page, "2 events · 2 accepted · 0 rejected · 0 open")
    assert len(read_lines(exported(page))) == 2


def test_a_list_is_taken_in_without_a_scan_and_its_later_box_holds(out, tmp_path, capfd):
    [event] = read_lines(out / "events.jsonl")
    judge(out, event, verdict="accepted", drawn=drawn(event, MISSED))
    theirs = event | {"drawn": drawn(event, WHOLE), "changed": {"drawn": "2100-01-01T00:00:00Z"}}
    with served(out, "--reviewed", listing(tmp_path / "list", (theirs, None))):
        assert boxes(out) == [(WHOLE, False, None)]
    assert "the list's [30, 44, 46, 56] replaces [70, 44, 78, 56]" in capfd.readouterr().err
