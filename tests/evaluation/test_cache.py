import os

import numpy as np
import pytest
from evaluation.scenes import objects_of

from oddroad.core.result import Result
from oddroad.evaluation.cache import ResultCache


def random_result(seed):
    random = np.random.default_rng(seed)
    shape = (1, 1) if seed == 0 else tuple(random.integers(1, 30, 2).tolist())
    drivable = random.random(shape) > 0.5
    any_bits = random.integers(0, 2**32, shape, np.uint32).view(np.float32)
    return Result(any_bits, drivable, objects_of(random.random(shape) > 0.7, drivable))


@pytest.mark.parametrize("seed", range(8))
def test_a_result_comes_back_bit_for_bit(tmp_path, seed):
    result = random_result(seed)
    ResultCache(tmp_path).put("key", result, 0.25)
    cached, seconds = ResultCache(tmp_path).get("key")
    assert (cached.score.tobytes(), seconds) == (result.score.tobytes(), 0.25)
    assert np.array_equal(cached.drivable, result.drivable)
    for ours, theirs in zip(cached.objects, result.objects, strict=True):
        assert (ours.box, ours.score, ours.on_path) == (theirs.box, theirs.score, theirs.on_path)
        assert np.array_equal(ours.mask, theirs.mask)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:-30] + bytes(30)]
)
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    cache = ResultCache(tmp_path)
    cache.put("key", random_result(1), 1)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("key") is None


def test_the_entry_used_longest_ago_goes_first(tmp_path):
    cache = ResultCache(tmp_path)
    for age, key in enumerate("abc"):
        cache.put(key, random_result(1), 1)
        (path,) = tmp_path.glob(f"{key}.*")
        os.utime(path, (age, age))
    cache.get("a")
    trimmed = ResultCache(tmp_path, limit_bytes=2 * path.stat().st_size)
    assert [key for key in "abc" if trimmed.get(key)] == ["a", "c"]
