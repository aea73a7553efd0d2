"""The report in headless Chromium."""

import json
import shutil

import pytest
from detect.fake import MagentaDetector, read_lines
from media.synthetic import drive, write_foxglove
from playwright.sync_api import expect, sync_playwright

from oddroad.scanning.job import scan
from oddroad.scanning.report import write_report
from oddroad.scanning.runner import LocalRunner

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

TOPIC = "/a</script><img src=x onerror=alert(1)>{{7*7}}"
FILE = "<b onclick='x'>&amp; #50%.mcap"
THINGS = [(0, 1, (40, 40, 56, 52)), (4, 5, (10, 44, 20, 54)), (8, 9, (4, 4, 14, 12))]


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_foxglove(folder / FILE, {TOPIC: drive(10, THINGS)})
    (folder / "<i>broken.bag").write_text("rubbish")
    scan([folder], folder / "out", LocalRunner(MagentaDetector))
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Playwright turns off background networking itself; this also leaves no name to look up.
        arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def page(browser):
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request),
    )
    yield page
    context.close()
    assert faults == []


def test_the_page_alone_shows_pictures_and_keeps_names_as_text(page, scanned, tmp_path):
    page.goto(shutil.copy(scanned / "report.html", tmp_path / "alone.html").as_uri())
    expect(page.locator("article .rank")).to_have_text(["#1", "#2", "#3"])
    assert page.locator(".timeline .name").text_content().endswith(f"{FILE}  {TOPIC}")
    assert page.locator("article .source").first.text_content().endswith(f"{FILE}  {TOPIC}")
    expect(page.locator("#problems li")).to_contain_text("<i>broken.bag: not a ROS 1 bag")
    for name, width in [("crop", 240), ("overlay", 560)]:
        expect(page.locator(f"article .{name}").first).to_have_js_property("naturalWidth", width)


def test_a_keyboard_review_is_remembered_and_exported(page, scanned):
    page.goto((scanned / "report.html").as_uri())
    for key in ("a", "a", "r", "ArrowLeft", "u", "Control+a"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#tally")).to_have_text("3 events · 1 accepted · 1 rejected")
    with page.expect_download() as download:
        page.keyboard.press("e")
    first, _, third = read_lines(scanned / "events.jsonl")
    assert read_lines(download.value.path()) == [
        {**first, "verdict": "accepted"},
        {**third, "verdict": "rejected"},
    ]


def test_filters_timeline_and_full_frame(page, scanned):
    page.goto((scanned / "report.html").as_uri())
    ranks = page.locator("article .rank")
    page.get_by_role("button", name="Accept").nth(1).click()
    page.select_option("#verdict", "open")
    expect(ranks).to_have_text(["#1", "#3"])
    page.select_option("#place", "on")
    expect(ranks).to_have_text(["#1"])
    page.fill("#score", "99")
    expect(ranks).to_have_count(0)
    timeline = page.locator(".timeline svg")
    timeline.click(position={"x": 0.85 * timeline.bounding_box()["width"], "y": 9})
    expect(page.locator("article[aria-current=true] .time")).to_have_text("0:08.0 – 0:08.5")
    page.keyboard.press("f")
    expect(page.locator("#viewer[open] img")).to_have_js_property("naturalWidth", 96)


def test_five_thousand_events_stay_a_small_page(page, scanned):
    summary, [event, *_] = (
        json.loads((scanned / "scan.json").read_text()),
        read_lines(scanned / "events.jsonl"),
    )
    events = [{**event, "id": str(n), "rank": n + 1, "on_path": n < 4000} for n in range(5000)]
    write_report(scanned / "large.html", {**summary, "events": 5000}, events)
    page.goto((scanned / "large.html").as_uri())
    assert page.locator("*").count() < 1000
    page.select_option("#place", "off")
    page.click("#next")
    page.keyboard.press("k")
    expect(page.locator("article[aria-current=true] .rank")).to_have_text("#4048")
    expect(page.locator("#page")).to_have_text("1–48 of 1000")
