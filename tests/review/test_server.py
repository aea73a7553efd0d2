"""Who the server answers, what it serves, and a search by picture."""

import io
import json
import os

import numpy as np
import pytest
from detecting.command import run
from media.synthetic import scene
from PIL import Image
from review.fleet import CONE, DOG, KindDetector, first, record, scanned, thing

from oddroad.events.embeddings import from_text
from oddroad.events.verdicts import VerdictLog
from oddroad.review.query import PictureQuery
from oddroad.review.server import make_app
from oddroad.review.session import ReviewSession


@pytest.fixture
def events(tmp_path):
    return scanned(record(tmp_path / "a.mp4", [thing(DOG, 0), thing(CONE, 4)]), tmp_path / "out")


def client(folder, detector=None):
    return make_app(
        ReviewSession(folder, print), "t", PictureQuery(lambda _: detector or KindDetector())
    ).test_client()


def test_every_address_needs_the_token_and_this_machines_name(tmp_path, events):
    server, said = client(tmp_path / "out"), {"opinions": [{"id": events[0]["id"], "verdict": "accepted"}]}
    for address in ("/", "/api/verdicts", "/api/vectors", f"/{events[0]['image']}"):
        with server.get(f"{address}?token=t", headers={"Host": "127.0.0.1:9000"}) as answer:
            assert answer.status_code == 200
        assert [server.get(address + query).status_code for query in ("", "?token=é")] == [403, 403]
        assert server.get(f"{address}?token=t", headers={"Host": "localhost.example"}).status_code == 400
    assert server.post("/api/verdicts", json=said).status_code == 403
    assert not (tmp_path / "out" / "verdicts.jsonl").exists()


def test_only_the_events_pictures_within_the_folder_are_served(tmp_path, events):
    out = tmp_path / "out"
    for path in (tmp_path / "private.jpg", out / "frames" / "private.jpg"):
        path.write_text("private")
    (out / events[0]["crop"]).unlink()
    (out / events[0]["crop"]).symlink_to(tmp_path / "private.jpg")
    named = {
        **events[0],
        "image": "../private.jpg",
        "overlay": str(tmp_path / "private.jpg"),
        "clip": "scan.json",
    }
    (out / "events.jsonl").write_text(json.dumps(named))
    server = client(out)
    for name in (
        "../private.jpg",
        "%2e%2e/private.jpg",
        "frames/private.jpg",
        "scan.json",
        named["crop"],
        named["overlay"],
    ):
        assert server.get(f"/{name}?token=t", follow_redirects=True).status_code in (400, 404)


@pytest.mark.parametrize("bad", [{"id": "unknown"}, {"verdict": "maybe"}, {"label": "x" * 999}, {"box": [1]}])
def test_a_refused_verdict_is_named_and_the_others_are_saved(tmp_path, events, bad):
    good, other = ({"id": event["id"], "verdict": "accepted"} for event in events)
    answer = client(tmp_path / "out").post("/api/verdicts?token=t", json={"opinions": [other | bad, good]})
    assert list(answer.json["refused"]) == ["0"]
    assert [verdict.id for verdict in VerdictLog(tmp_path / "out").latest.values()] == [good["id"]]


def test_a_read_only_folder_is_shown_and_left_as_it_is(tmp_path, events, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}

    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    before, server = files(), client(tmp_path / "out")
    assert events[0]["id"] in server.get("/?token=t").text
    assert "read-only" in server.get("/api/verdicts?token=t").json["problems"][0]
    said = {"opinions": [{"id": events[0]["id"], "verdict": "accepted"}]}
    assert "read-only" in server.post("/api/verdicts?token=t", json=said).json["error"]
    assert files() == before


def test_a_scan_may_run_while_the_page_is_open(tmp_path, events):
    server = client(tmp_path / "out")
    before = server.get("/api/verdicts?token=t").json["scan"]
    scanned(tmp_path / "a.mp4", tmp_path / "out", KindDetector(trim=2))
    said = {"opinions": [first(events, DOG) | {"verdict": "accepted"}]}
    assert server.post("/api/verdicts?token=t", json=said).json["scan"] != before
    assert (
        first(scanned(tmp_path / "a.mp4", tmp_path / "out", KindDetector(trim=2)), DOG)["verdict"]
        == "accepted"
    )


def test_a_picture_is_embedded_by_the_scans_model(tmp_path, events):
    Image.fromarray(scene((50, 10, 50 + DOG, 22))).save(picture := io.BytesIO(), "png")

    def ask(content, detector=None):
        return client(tmp_path / "out", detector).post("/api/embedding?token=t", data=content).json

    assert np.argmax(from_text(ask(picture.getvalue())["vector"], 96)) == 3 * DOG // 12
    assert "the picture" in ask(b"rubbish")["error"]
    assert "has changed since the scan" in ask(picture.getvalue(), KindDetector(trim=1))["error"]


def test_a_folder_without_a_scan_is_refused_and_left_alone(tmp_path, capsys):
    done = run(capsys, "review", tmp_path)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "has no finished scan" in done.err
