"""Kinds on the page: filters, the grid, suggested labels, the summary and the search by words."""

import json
import threading
from dataclasses import replace

import pytest
from magenta import read_lines
from playwright.sync_api import expect
from review.browsing import CURRENT, exported, press, tally
from review.fleet import CONE, DOG, SKIP, KindDetector, record, scanned, thing
from review.test_find import Shapes
from werkzeug.serving import make_server

from oddroad.core.kinds import KINDS
from oddroad.nn import siglip
from oddroad.review.server import make_app
from oddroad.review.session import ReviewSession

pytestmark = pytest.mark.slow

BARRIER, ODD = 32, 12
NAMED = {CONE: "roadworks", BARRIER: "roadworks", DOG: "animal", SKIP: "furniture"}


class NamingDetector(KindDetector):
    def __call__(self, image):
        result = super().__call__(image)
        return replace(result, objects=[self._named(found) for found in result.objects])

    def _named(self, found):
        kind = NAMED.get(found.box[2] - found.box[0])
        return replace(found, kind_chances=kind and tuple(float(kind == one) for one in KINDS))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The roadworks have the best score. The cards: the unnamed, two dogs, the skip, the roadworks."""
    folder = tmp_path_factory.mktemp("kinds")
    record(folder / "logs/a.mp4", [thing(BARRIER, 0), thing(CONE, 4), thing(DOG, 8), thing(CONE, 12)], 15)
    record(folder / "logs/b.mp4", [thing(SKIP, 0), thing(DOG, 4), thing(ODD, 8)], 11)
    scanned(folder / "logs", folder / "out", NamingDetector())
    return folder


@pytest.fixture
def address(out, monkeypatch):
    """Of a server in this process, whose SigLIP is a stand-in that is not yet downloaded."""
    loaded = []
    monkeypatch.setattr(siglip, "require_extra", lambda: None)
    monkeypatch.setattr(siglip, "cached_folder", lambda: bool(loaded))
    monkeypatch.setattr(siglip, "Siglip", lambda notify: loaded.append(1) or Shapes())
    server = make_server("127.0.0.1", 0, make_app(ReviewSession(out, print), "t"), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/?token=t"
    server.shutdown()


def test_kinds_are_ranked_counted_filtered_and_set_aside_without_a_verdict(tab, out):
    page = tab(out / "report.html")
    cards = page.locator("article .kind")
    expect(cards).to_have_text(["", "animal", "furniture", "roadworks"])
    expect(page.locator(".chip button:first-child")).to_have_text(
        ["All 7", "Animals 2", "Unnamed 1", "Roadworks 3", "Furniture 1"]
    )
    page.click("article >> text=3 events")
    press(page, "x")
    tally(page, "4 of 7 events · 0 accepted · 0 rejected · 4 open")
    press(page, "z")
    expect(page.locator(f"{CURRENT} .kind")).to_have_text("roadworks")
    page.click("[aria-label='Set furniture aside']")
    page.reload()
    expect(cards).to_have_text(["", "animal", "roadworks"])
    press(page, "1", "2")
    expect(cards).to_have_text(["", "animal"])
    press(page, "0", "/", *"animals")
    expect(cards).to_have_text(["animal"])


def test_the_grid_judges_what_is_picked(tab, out):
    page = tab(out / "report.html")
    press(page, "g", "r", "Space", "ArrowRight", "Space", "a")
    tally(page, "7 events · 2 accepted · 1 rejected · 4 open")
    page.locator(".tile").nth(4).click()
    page.locator(".tile").nth(6).click(modifiers=["Shift"])
    page.click("text=Dismiss 3")
    press(page, "s", "r")
    assert sorted((line["kind"] or "", line["verdict"]) for line in read_lines(exported(page))) == [
        ("", "rejected"),
        *[("animal", "accepted")] * 2,
        ("furniture", "rejected"),
        *[("roadworks", "dismissed")] * 3,
    ]


def test_a_label_is_suggested_by_the_kind_and_then_by_a_labelled_lookalike(tab, out):
    page = tab(out / "report.html")
    page.check("[name=singly]")
    press(page, "1")
    expect(page.locator("#suggestion")).to_have_text("animal?")
    press(page, "l", *"fox", "Enter", "a")
    expect(page.locator("#suggestion")).to_have_text("fox?")
    expect(page.locator("#label")).to_have_value("")
    press(page, "y")
    assert [line["label"] for line in read_lines(exported(page))] == ["fox", "fox"]


def test_the_summary_counts_kinds_by_day_and_recording(tab, out, request):
    events = read_lines(out / "events.jsonl")
    for event in events:
        event["utc"] = f"2026-12-0{1 + event['source'].endswith('b.mp4')}T10:00:00Z"
    (out / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    page = tab(request.getfixturevalue("address"))
    press(page, "i")
    rows = [row.split() for row in page.locator("#summary tr").all_inner_texts()]
    first, second = ["0:15", "4", "1", "–", "3", "–"], ["0:11", "3", "1", "1", "–", "1"]
    assert rows[1:4] == [
        ["2026-12-01", *first],
        ["2026-12-02", *second],
        ["All", "0:26", "7", "2", "1", "3", "1"],
    ]
    assert [row[-6:] for row in rows[5:]] == [first, second]
    page.click("tr:has-text('2026-12-02') button >> nth=1")
    tally(page, "1 of 7 events · 0 accepted · 0 rejected · 1 open")


def test_a_search_of_the_pictures_asks_before_it_downloads(tab, address):
    page = tab(address)
    assert page.request.get(address.replace("/?", "/api/matches?words=skip&scan=&")).status == 400
    press(page, "/", *"a big skip", "Enter")
    expect(page.locator("#indexing")).to_contain_text("one download of 1.5 GB")
    assert not siglip.cached_folder()
    page.click("text=Download 1.5 GB")
    expect(page.locator("#query")).to_contain_text("Best matches for “a big skip” first.")
    expect(page.locator(f"{CURRENT} .kind")).to_have_text("furniture")
    expect(page.locator("#suggestion")).to_have_text("big skip?")
    page.fill("[name=words]", "cone")
    page.click("#search-pictures")
    expect(page.locator(f"{CURRENT} .kind")).to_have_text("roadworks")
