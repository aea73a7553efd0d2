import os

import numpy as np
import pytest

from oddroad.core import cache
from oddroad.core.cache import Cache, identity
from oddroad.core.decision import Decision
from oddroad.core.errors import UsageError


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE", str(tmp_path))
    monkeypatch.setenv("ODDROAD_CACHE_GB", "0.00001")
    return tmp_path


@pytest.mark.posix
def test_identity_goes_by_content_alone(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "frame").write_text("same")
    (tmp_path / "b/.DS_Store").write_text("passed over")
    (tmp_path / "link").symlink_to(tmp_path / "b")
    assert identity(tmp_path / "a") == identity(tmp_path / "b") == identity(tmp_path / "link")
    (tmp_path / "b/frame").write_text("else")
    assert identity(tmp_path / "a") != identity(tmp_path / "link")


def test_different_things_have_different_identities():
    things = [
        1,
        "1",
        b"1",
        1.0,
        None,
        [[1], 2],
        [[1, 2]],
        ["ab", ""],
        ["a", "b"],
        {"a": 1},
        {"a": 2},
    ]
    things += [np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), Decision(), Decision(spread=2)]
    assert len(set(map(identity, things))) == len(things)
    assert identity({"a": 1, "b": 2}) == identity({"b": 2, "a": 1})


def test_what_has_no_known_content_is_refused():
    with pytest.raises(TypeError, match="object"):
        identity([object()])


def test_all_kinds_share_one_bound_and_the_least_recently_used_go(root):
    (root / "results").mkdir()
    (root / "results/notes.txt").write_bytes(bytes(50_000))
    old, new = Cache("results"), Cache("crops")
    for number in range(3):
        old.put(identity(number), bytes(3000))
    for path in root.rglob("*.entry"):
        os.utime(path, (1, 1))
    assert old.get(identity(1))
    for number in range(5):
        new.put(identity(number), bytes(3000))
    assert [bool(old.get(identity(number))) for number in range(3)] == [False, True, False]
    assert new.get(identity(0))
    assert sum(path.stat().st_size for path in root.rglob("*.entry")) <= 10_000
    assert (root / "results/notes.txt").exists()


def test_a_read_only_cache_is_read_and_not_written(root, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    Cache("graphs").put(identity(0), b"warm")
    for name in ("FileLock", "atomic_path", "os.utime"):
        monkeypatch.setattr(f"{cache.__name__}.{name}", refuse)
    assert [Cache("graphs").get_or_make(identity(n), lambda: b"made") for n in range(2)] == [b"warm", b"made"]
    assert Cache("graphs").get(identity(1)) is None


def test_a_wrong_bound_is_named(monkeypatch):
    monkeypatch.setenv("ODDROAD_CACHE_GB", "much")
    with pytest.raises(UsageError, match="gigabytes"):
        Cache("graphs")
