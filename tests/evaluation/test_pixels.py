import io
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as reference

from oddroad.core.errors import OddroadError
from oddroad.evaluation import pixels
from oddroad.evaluation.metrics import bootstrap
from oddroad.evaluation.metrics.pools import ExactPool
from oddroad.evaluation.pixels import PixelTally, pixel_metrics

SCORES = {
    "distinct": lambda values: values.astype(np.float32),
    "tied": lambda values: values.round().astype(np.float32),
    "saturated": lambda values: values.clip(-0.5, 0.5).astype(np.float16),
    "binary": lambda values: values > 0.5,
    "constant": lambda values: np.zeros(values.shape, np.uint8),
    "huge": lambda values: (values * 1e30).astype(np.float32),
    "beyond single precision": lambda values: 1 + values * 1e-12,
}


def random_frames(seed, kind="distinct", count=6):
    random = np.random.default_rng(seed)
    frames = []
    for frame in range(count):
        share = [0.5, 0.0, 0.05, 0.8][frame % 4]
        labels = random.choice([0, 1, 255], random.integers(5, 30, 2), p=[0.9 - share, share, 0.1])
        frames.append((SCORES[kind](random.normal(size=labels.shape) + (labels == 1)), labels))
    return frames


def by_scikit_learn(frames):
    scores = np.concatenate([score[labels != 255].astype(np.float64) for score, labels in frames])
    truth = np.concatenate([labels[labels != 255] for _, labels in frames])
    fpr, tpr, _ = reference.roc_curve(truth, scores, drop_intermediate=False)
    precision, recall, _ = reference.precision_recall_curve(truth, scores)
    return {
        "ap": reference.average_precision_score(truth, scores),
        "fpr95": fpr[np.argmax(tpr >= 0.95)],
        "auroc": reference.auc(fpr, tpr),
        "best_f1": np.max(2 * precision * recall / np.maximum(precision + recall, 1e-30)),
    }


def figures(metrics):
    return {name: getattr(metrics, name) for name in ("ap", "fpr95", "auroc", "best_f1")}


@pytest.mark.parametrize(("protocol", "threshold"), [("exact", 0.6), ("smiyc", 0.600098)])
def test_worked_case(protocol, threshold):
    frame = np.arange(1, 10)[None] / 10, np.array([[0, 0, 0, 0, 0, 1, 1, 0, 1]])
    metrics = pixel_metrics([frame], protocol)
    assert figures(metrics) == pytest.approx(
        {"ap": 29 / 36, "fpr95": 1 / 6, "auroc": 8 / 9, "best_f1": 6 / 7}
    )
    assert metrics.threshold == pytest.approx(threshold, abs=1e-6)
    assert metrics.intervals == {}


@pytest.mark.parametrize("kind", SCORES)
def test_exact_agrees_with_scikit_learn(kind):
    frames = random_frames(0, kind)
    assert figures(pixel_metrics(iter(frames), resamples=0)) == pytest.approx(
        by_scikit_learn(frames), abs=1e-12
    )


@pytest.mark.parametrize("seed", range(12))
def test_slabs_of_any_size_give_the_same_result(seed):
    frames = random_frames(seed, ["distinct", "tied", "saturated"][seed % 3]) + random_frames(
        seed + 1, count=1
    )
    tally = PixelTally(
        ExactPool(io.BytesIO(), stride=1 + seed, fences_per_slab=1 + 5 * (seed % 4) + 30 // (1 + seed))
    )
    for frame, (score, labels) in enumerate(frames):
        tally.add(score.astype(np.float64 if frame == 2 else np.float32), labels)
    metrics = tally.metrics(resamples=0)
    assert figures(metrics) == pytest.approx(by_scikit_learn(frames), abs=1e-12)
    assert metrics.threshold == pixel_metrics(frames, resamples=0).threshold


@pytest.mark.parametrize("kind", ["distinct", "binary"])
@pytest.mark.slow
def test_memory_stays_far_below_the_size_of_the_scores(kind, tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, (400, 500), np.uint8)
    with (tmp_path / "scratch").open("w+b") as scratch:
        tally = PixelTally(ExactPool(scratch, fences_per_slab=128))
        tracemalloc.start()
        for _ in range(40):
            tally.add(SCORES[kind](random.random(labels.shape, np.float32)).astype(np.float32), labels)
        tally.metrics(resamples=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (tmp_path / "scratch").stat().st_size / 4


def test_spilling_to_disk_changes_nothing_and_leaves_nothing(monkeypatch, tmp_path):
    in_memory = pixel_metrics(random_frames(1), resamples=50)
    monkeypatch.setattr(pixels, "_SCORE_BYTES_IN_MEMORY", 2000)
    assert pixel_metrics(random_frames(1), resamples=50) == in_memory
    assert not list((tmp_path / "cache" / "scratch").iterdir())


@pytest.mark.parametrize("protocol", ["exact", "smiyc"])
def test_a_clean_frame_counts_its_negatives_and_an_ignored_one_nothing(protocol):
    perfect = np.array([[1.0, 0.0]]), np.array([[1, 0]])
    high = np.full((1, 3), 2.0)
    assert pixel_metrics([perfect, (high, np.full((1, 3), 255))], protocol).ap == 1
    assert pixel_metrics([perfect, (high, np.zeros((1, 3)))], protocol).ap == 1 / 4


def test_the_highest_of_equally_good_thresholds_is_taken():
    assert pixel_metrics([(np.array([[4, 3, 2, 1]]), np.array([[1, 0, 0, 1]]))]).threshold == 4


@pytest.mark.parametrize("kind", ["distinct", "tied"])
def test_intervals_agree_with_resampling_the_frames_themselves(kind):
    frames = random_frames(3, kind, count=8)
    draws = np.random.default_rng(0).multinomial(8, np.full(8, 1 / 8), size=20)
    resampled = [by_scikit_learn([frames[i] for i in np.repeat(np.arange(8), draw)]) for draw in draws]
    for name, interval in pixel_metrics(frames, resamples=20).intervals.items():
        assert interval == pytest.approx(
            np.quantile([one[name] for one in resampled], [0.025, 0.975]), abs=0.005
        )


def test_resamples_with_an_undefined_figure_are_left_out():
    tallies = np.array([[1.0, 2.0], [0.0, 0.0]])
    draws = bootstrap.resampled(tallies, lambda sums: {"share": bootstrap.ratio(*sums.T)})
    assert bootstrap.intervals(draws) == {"share": (0.5, 0.5)}


@pytest.mark.parametrize(
    ("score", "labels", "protocol", "message"),
    [
        ([[np.nan, 0]], [[1, 0]], "exact", "frame 0: 1 of the scores are NaN"),
        ([[np.inf, 0]], [[1, 0]], "exact", "infinite"),
        ([[1e6, 0]], [[1, 0]], "smiyc", "half precision"),
        ([[1, 0]], [[2, 0]], "exact", "labels must be"),
        ([[1, 0, 0]], [[1, 0]], "exact", "3×1 but the labels are 2×1"),
        ([[1, 0]], [[0, 0]], "exact", "no pixel is labelled an anomaly"),
        ([[1, 0]], [[1, 1]], "exact", "no pixel is labelled normal"),
    ],
)
def test_bad_arrays_are_refused(score, labels, protocol, message):
    with pytest.raises(OddroadError, match=message):
        pixel_metrics([(np.array(score), np.array(labels))], protocol)
