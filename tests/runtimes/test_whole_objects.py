import numpy as np
import pytest

from oddroad.core.masks import area_of
from oddroad.runtimes.sheet import SIDE, TILES, lay_out
from oddroad.runtimes.whole_objects import MOST_BOXES, outlines, scored_whole, suspects

SHAPE = (540, 960)


def red_in_box(sheet, boxes, quality=0.9):
    """Stands in for SAM: what is red within a box's size of each box."""
    logits = np.full((len(boxes), SIDE, SIDE), -9, np.float32)
    for each, (x0, y0, x1, y1) in zip(logits, boxes.round().astype(int), strict=True):
        reach = max(x1 - x0, y1 - y0) // 2
        near = np.s_[max(y0 - reach, 0) : y1 + reach, max(x0 - reach, 0) : x1 + reach]
        each[near] = (sheet[near][..., 0] - 127.5) / 14
    return logits.reshape(-1, 256, 4, 256, 4).mean((2, 4)), np.full(len(boxes), quality)


def picture_and_score(thing, *flagged):
    frame, score = np.zeros((*SHAPE, 3), np.uint8), np.full(SHAPE, -8, np.float32)
    frame[area_of(thing)] = (255, 0, 0)
    for box, value in flagged:
        score[area_of(box)] = value
    return frame, score


def whole(frame, score, segment=red_in_box):
    return scored_whole(score, outlines(frame, score, segment))


@pytest.mark.parametrize("side", [16, 60, 300])
def test_the_weak_part_of_a_thing_rises_and_nothing_around_it(side):
    thing, strong = ((400, 200, 400 + width, 200 + side) for width in (side, side * 3 // 4))
    frame, score = picture_and_score(thing, (thing, -2), (strong, 4))
    after, inside = whole(frame, score), frame[..., 0] > 0
    assert np.median(after[score == -2]) == pytest.approx(1, abs=0.1)
    assert (after >= score).all() and after.max() == 4
    assert ((after > score) & ~inside).sum() < 0.2 * inside.sum()


def test_a_doubtful_outline_changes_nothing():
    frame, score = picture_and_score((400, 200, 460, 260), ((400, 200, 430, 260), 4))
    assert np.array_equal(whole(frame, score, lambda *given: red_in_box(*given, 0.3)), score)


def test_a_quiet_frame_does_not_run_the_segmenter():
    frame, score = picture_and_score((400, 200, 460, 260))
    assert np.array_equal(whole(frame, score, None), score)


def test_only_the_most_anomalous_regions_are_tried():
    boxes = [(20 * number, 100, 20 * number + 10, 110) for number in range(40)]
    _, score = picture_and_score(boxes[0], *((box, 4 + number) for number, box in enumerate(boxes)))
    assert suspects(score) == boxes[::-1][:MOST_BOXES]


@pytest.mark.parametrize("seed", range(20))
def test_each_box_shows_on_the_sheet_what_it_holds_in_the_frame(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(100, 1500, 2)
    frame, boxes = np.zeros((height, width, 3), np.uint8), []
    for _ in range(2 * len(TILES)):
        side = int(rng.integers(8, 60))
        x, y = int(rng.integers(width - side + 1)), int(rng.integers(height - side + 1))
        boxes.append((x, y, x + side, y + side))
        frame[area_of(boxes[-1])] = 255
    sheet, views = lay_out(frame, boxes)
    for box, view in zip(boxes, views, strict=True):
        assert sheet[area_of(view.on_sheet(box).round().astype(int))].mean() > 200
