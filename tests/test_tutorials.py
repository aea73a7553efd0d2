import re

import pytest
from tutorials import PAGES, followed

import oddroad
from oddroad.events.folder import ScanFolder


@pytest.mark.slow
def test_the_tutorials_do_what_they_say(tmp_path):
    pages = {page.stem: followed(page, tmp_path) for page in PAGES}

    found = tmp_path / "oddroad-demo/found"
    events = ScanFolder.open(found).events
    assert {"animal", "debris", "roadworks"} <= {event.kind for event in events}
    assert sorted(event.verdict[0] for event in events) == list("aaaddrr")
    taught = oddroad.load(tmp_path / "taught")
    for event in events:
        x0, y0, x1, y1 = event.box
        is_found = any(one.mask[y0:y1, x0:x1].any() for one in taught(found / event.image).objects)
        assert is_found == (event.verdict != "rejected")

    assert re.search(r"^\w+ \d+ is [\d.]+ m ahead$", pages["robot"], re.MULTILINE)
    assert len(list(tmp_path.glob("outputs/anomaly_p/my_method-score/*/*.hdf5"))) == 3
