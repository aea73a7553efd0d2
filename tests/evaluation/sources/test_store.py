import numpy as np
import pytest
from evaluation.scenes import objects_of

from oddroad.evaluation.sources.prediction import Prediction


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(6))
def test_a_prediction_comes_back_bit_for_bit(seed, dtype):
    random = np.random.default_rng(seed)
    shape = (1, 1) if seed == 0 else tuple(random.integers(1, 30, 2).tolist())
    any_bits = np.frombuffer(random.bytes(shape[0] * shape[1] * dtype().itemsize), dtype).reshape(shape)
    objects = objects_of(random.random(shape) > 0.7, random.random(shape) > 0.5)
    stored = Prediction.from_bytes(Prediction(any_bits, objects, 0.25).to_bytes())
    assert (stored.score.tobytes(), stored.score.dtype, stored.seconds) == (any_bits.tobytes(), dtype, 0.25)
    for ours, theirs in zip(stored.objects, objects, strict=True):
        assert (ours.box, ours.score, ours.on_path) == (theirs.box, theirs.score, theirs.on_path)
        assert np.array_equal(ours.mask, theirs.mask)


def test_a_damaged_entry_is_computed_again(command, road, scorers, tmp_path):
    command("evaluate", road)
    entry = next((tmp_path / "cache/results").glob("*.entry"))
    entry.write_bytes(entry.read_bytes()[:-9])
    assert command("evaluate", road).status == 0
    assert [scorer.calls for scorer in scorers] == [3, 1]


def test_a_cache_that_cannot_be_written_scores_no_frame_twice(command, road, scorers, tmp_path):
    (tmp_path / "cache").write_text("a file, in which nothing can be made")
    assert (command("evaluate", road).status, scorers[0].calls) == (0, 3)
