import numpy as np
import pytest

from oddroad.runtimes.quantisation import quantise_layer


@pytest.mark.parametrize("seed", range(5))
def test_no_two_neighbouring_products_overflow_16_bits(seed):
    rng = np.random.default_rng(seed)
    weight = (rng.standard_t(3, (16, 32)) + seed).astype(np.float32)
    ranges = np.stack([-rng.random(32), rng.random(32), np.zeros(32)]).astype(np.float32)
    levels = quantise_layer(weight, np.zeros(16, np.float32), ranges).weight.astype(int)
    for sign in (1, -1):
        most = 255 * (sign * levels).clip(min=0).reshape(16, 16, 2).sum(2)
        assert most.max() <= np.iinfo(np.int16).max
    assert np.abs(levels).max(1).min() >= 63
