"""What follows from verdicts is written, or said to be missing and tried again."""

import errno
import threading
from pathlib import Path

import pytest
from review.fleet import DOG, accepted, record, scanned, thing

from oddroad.events import judging
from oddroad.events.folder import ScanFolder
from oddroad.events.verdicts import Verdict
from oddroad.handover import publish
from oddroad.handover.publish import Publisher

pytestmark = pytest.mark.slow


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "_PAUSE_SECONDS", 0.01)
    [event] = scanned(record(tmp_path / "a.mp4", [thing(DOG, 0)]), tmp_path / "out")
    judging.record(
        ScanFolder.open(tmp_path / "out"), [Verdict(id=event["id"], verdict="accepted", by="page")]
    )
    return tmp_path / "out"


def refuse_the_table(monkeypatch, error):
    replace = Path.replace

    def refusing(path, target):
        if Path(target).name == "events.csv":
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    return lambda: monkeypatch.setattr(Path, "replace", replace)


@pytest.mark.parametrize(
    "error", [PermissionError(errno.EACCES, "In use"), OSError(errno.ENOSPC, "No space")]
)
def test_a_locked_table_or_a_full_disk_is_named_and_tried_again(out, monkeypatch, error):
    mend, said, is_done = refuse_the_table(monkeypatch, error), [], threading.Event()

    def notify(message):
        said.append(message)
        mend() if error.strerror in message else is_done.set()

    with Publisher(ScanFolder.open(out), notify) as publisher:
        assert is_done.wait(60)
    assert error.strerror in said[0] and f"{out / 'accepted'} is up to date" in said[1]
    assert (accepted(out), publisher.problems) == ([DOG], [])
    assert (out / "accepted" / "events.csv").is_file()


def test_an_interruption_is_named_and_the_next_review_completes_the_work(out, monkeypatch):
    monkeypatch.setattr(publish, "_PAUSE_SECONDS", 600)
    mend, said = refuse_the_table(monkeypatch, KeyboardInterrupt()), []
    with pytest.raises(KeyboardInterrupt), Publisher(ScanFolder.open(out), said.append):
        pass
    assert f"writing {out / 'accepted'}" in said[0] and "is not up to date" in said[1]
    mend()

    def closed_terminal(message):
        raise OSError(errno.EIO, "Input/output error")

    with Publisher(ScanFolder.open(out), closed_terminal):
        pass
    assert (out / "accepted" / "events.csv").is_file()
