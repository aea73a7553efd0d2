import math

import numpy as np
import pytest
from evaluation.scenes import objects_of
from scipy import ndimage

from oddroad.datasets.benchmarks.conventions import ComponentTrack
from oddroad.evaluation.components import component_metrics, component_overlaps
from oddroad.evaluation.metrics.objects import ObjectTally


def painted(*boxes, shape=(60, 120)):
    mask = np.zeros(shape, np.uint8)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = 1
    return mask


def by_definition(flagged, labels):
    true, true_count = ndimage.label(labels == 1, np.ones((3, 3)))
    predicted, predicted_count = ndimage.label(flagged & (labels != 255), np.ones((3, 3)))
    trues = [true == k for k in range(1, true_count + 1)]
    anywhere = sum((k for k in trues if k.sum() >= 10), np.zeros(labels.shape)) > 0
    too_small = (labels == 1) & ~anywhere
    blobs = [
        (predicted == c) & ~too_small for c in range(1, predicted_count + 1) if (predicted == c).sum() >= 50
    ]
    siou = []
    for k in (k for k in trues if k.sum() >= 10):
        union = sum((blob for blob in blobs if (blob & k).any()), np.zeros(labels.shape)) > 0
        siou.append((k & union).sum() / ((k | union) & ~(anywhere & ~k)).sum())
    return siou, [(blob & anywhere).sum() / blob.sum() for blob in blobs]


@pytest.mark.parametrize("seed", range(15))
def test_overlaps_follow_the_definition(seed):
    random = np.random.default_rng(seed)
    truth, noise, ignored = ndimage.gaussian_filter(random.normal(size=(3, 50, 70)), (0, 2, 2))
    labels = np.where(ignored > 0.2, 255, truth > 0.12).astype(np.uint8)
    flagged = truth + noise > 0.08
    for ours, theirs in zip(
        component_overlaps(flagged, labels, ComponentTrack.OBSTACLE),
        by_definition(flagged, labels),
        strict=True,
    ):
        assert len(theirs) > 0
        assert sorted(ours) == pytest.approx(sorted(theirs))


def test_two_objects_under_one_prediction():
    metrics = component_metrics([(painted((0, 0, 30, 10)), painted((0, 0, 10, 10), (20, 0, 10, 10)))], 0.5)
    assert (metrics.siou, metrics.ppv, metrics.mean_f1) == pytest.approx((0.5, 2 / 3, 6 / 11))


def test_only_the_toolkit_loses_scores_at_the_threshold():
    frame = painted((5, 5, 10, 10)), painted((5, 5, 10, 10))
    assert component_metrics([frame], 1, protocol="exact").mean_f1 == 1
    toolkit = component_metrics([frame], 1, protocol="smiyc")
    assert (toolkit.siou, toolkit.mean_f1) == (0, 0)
    assert math.isnan(toolkit.ppv)


@pytest.mark.parametrize(("protocol", "levels"), [("exact", 8), ("smiyc", 7)])
def test_only_the_toolkit_fails_an_overlap_of_exactly_six_tenths(protocol, levels):
    metrics = component_metrics([(painted((0, 0, 6, 10)), painted((0, 0, 10, 10)))], 0.5, protocol=protocol)
    assert metrics.mean_f1 == pytest.approx(levels / 11)


@pytest.mark.parametrize(
    ("track", "side", "true", "predicted"),
    [
        ("obstacle", 3, 0, 0),
        ("obstacle", 6, 1, 0),
        ("obstacle", 8, 1, 1),
        ("anomaly", 8, 0, 0),
        ("anomaly", 23, 1, 1),
    ],
)
def test_tracks_set_the_smallest_components(track, side, true, predicted):
    mask = painted((1, 1, side, side))
    metrics = component_metrics([(mask, mask)], 0.5, track)
    assert (metrics.true_components, metrics.predicted_components) == (true, predicted)


def test_a_prediction_in_a_clean_frame_is_false():
    mask = painted((5, 5, 10, 10))
    assert component_metrics([(mask, mask), (mask, painted())], 0.5).mean_f1 == pytest.approx(2 / 3)


def test_reported_objects_are_true_false_or_unjudged():
    labels = painted((0, 0, 5, 5), (10, 0, 10, 10), (70, 0, 40, 30), (30, 0, 2, 2))
    labels[50:] = 255
    on_path = (4, 4, 3, 3), (0, 30, 4, 4), (30, 0, 2, 2), (20, 48, 4, 10)
    flagged = painted(*on_path, (80, 10, 3, 3), (90, 40, 3, 3))
    tally = ObjectTally(ComponentTrack.OBSTACLE)
    tally.add(objects_of(flagged, painted((0, 0, 60, 60))), labels)
    tally.add([], painted())
    metrics = tally.metrics()
    assert (metrics.false_per_frame, metrics.false_on_path_per_frame, metrics.unjudged_per_frame) == (
        1,
        0.5,
        0.5,
    )
    assert metrics.unjudged_on_path_per_frame == 0.5
    assert (metrics.true_objects, metrics.recall, metrics.on_path_recall) == (3, 2 / 3, 1 / 3)
    sizes = [
        (size.min_pixels, size.true_objects, size.recall, size.on_path_recall) for size in metrics.by_size
    ]
    assert sizes[:3] == [(10, 1, 1, 1), (100, 1, 0, 0), (1000, 1, 1, 0)]
