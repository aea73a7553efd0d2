"""The page in headless Chromium, standing alone and served."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from magenta import read_lines
from media.synthetic import cut, drive, scene, write_foxglove, write_sequence, write_video
from playwright.sync_api import expect, sync_playwright
from review.fleet import CONE, DOG, SKIP, accepted, first, kind_of, record, scanned, thing

from oddroad.events.verdicts import VerdictLog

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
expect.set_options(timeout=15_000)

TOPIC = "/a</script><img src=x onerror=alert(1)>{{7*7}}"
FILE = "<b onclick='x'>&amp; #50%.mcap"
# The ranking: the skip, the dog, the thing of 12, the cones. The last two are seen together.
THINGS = [thing(SKIP, 0), thing(DOG, 4), thing(CONE, 8), thing(CONE, 12, left=4), thing(12, 12, left=80)]
CURRENT = "article[aria-current=true]"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Playwright turns off background networking itself; this also leaves no name to look up.
        arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def tab(browser):
    """Opens an address, or a file, in a new tab of one profile."""
    context, faults = browser.new_context(), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = ("file:", "data:", "blob:", "http://127.0.0.1:")
    context.on("request", lambda request: request.url.startswith(own) or faults.append(request))

    def opened(address):
        page = context.new_page()
        page.goto(address if isinstance(address, str) else address.as_uri())
        expect(page.locator("#tally")).to_contain_text("event")
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    scanned(record(folder / ("long-" * 20) / "front.mp4", THINGS), folder / "out", clips=2)
    return folder


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original / "out", tmp_path / "out")


@contextmanager
def served(folder):
    with subprocess.Popen(
        [sys.executable, "-m", "oddroad", "review", folder], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tally(page, text):
    expect(page.locator("#tally")).to_have_text(text)


def test_the_page_alone_shows_pictures_explains_gaps_and_keeps_names_as_text(tab, tmp_path):
    write_foxglove(tmp_path / FILE, {TOPIC: drive(3, [thing(DOG, 1)])})
    (tmp_path / "<i>broken.bag").write_text("rubbish")
    [event] = scanned(tmp_path, tmp_path / "out")
    page = tab(shutil.copy(tmp_path / "out" / "report.html", tmp_path / "alone.html"))
    expect(page.locator("#origin")).to_contain_text(f"{FILE}  {TOPIC}")
    expect(page.locator("#facts")).to_contain_text("pictured at 0:01.0, frame 10")
    expect(page.locator("#frame figcaption")).to_contain_text("Keep report.html in its folder")
    for picture in ("#frame img", "#crop img", "article img"):
        expect(page.locator(picture)).not_to_have_js_property("naturalWidth", 0)
    page.click("text=1 problem")
    expect(page.locator("#problems")).to_contain_text("<i>broken.bag")
    press(page, "Escape", "l", *"dog", "Enter", "a")
    with page.expect_download() as download:
        press(page, "e")
    [line] = read_lines(download.value.path())
    assert line == {**event, "verdict": "accepted", "label": "dog", "judged": line["judged"]}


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
    expect(page.locator("#summary")).to_contain_text(
        f"0:{start:02.0f} scanned in 1 recording · 0:{end - start:02.0f} not read"
    )
    drawn, whole = (
        page.locator(f"#timelines {part}").bounding_box()["width"] for part in ("path.unread", "svg")
    )
    assert drawn / whole == pytest.approx(1 - start / 60, abs=0.02)


def test_a_narrow_window_shows_the_selected_event_and_the_end_of_its_name(tab, out):
    page = tab(out / "report.html")
    page.set_viewport_size({"width": 420, "height": 740})
    page.click("#show-filters")
    press(page, "j", "j")
    for part in ("#frame", "#actions", CURRENT):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    name, room = (page.locator(f"{CURRENT} {part}").bounding_box() for part in ("bdi", ".source"))
    assert name["x"] < room["x"]
    assert name["x"] + name["width"] == pytest.approx(room["x"] + room["width"], abs=1)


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
        press(one, "a")
        expect(one.locator("#saved")).to_have_text("2 not saved")
        expect(one.locator("article[data-verdict=accepted]")).to_have_count(1)
    log = VerdictLog(out)
    saved = {kind_of(event): verdict.verdict for event in events if (verdict := log.of(event["id"]))}
    assert saved == {SKIP: "rejected", DOG: "accepted", 12: "rejected"}
    with served(out) as (address, server):
        tally(tab(address), "5 events · 1 accepted · 2 rejected · 2 open")
        server.terminate()
        assert server.wait() == 0
    assert accepted(out) == [DOG]
    assert first(read_lines(out / "events.jsonl"), DOG)["note"] == "far"
