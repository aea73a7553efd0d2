import numpy as np
import pytest
from magenta import MagentaDetector
from media.synthetic import scene

from oddroad.media.recording import Frame
from oddroad.scanning.prefilter import Prefilter
from oddroad.scanning.scheduler import FrameScheduler
from oddroad.scanning.suspects import Cleared, Suspect

CAPTION = (4, 56, 12, 62)
FAINT, BELOW = (170, 0, 170), (110, 0, 110)


def frames_of(pattern, moves=True, fixed=()):
    """x: a thing that both models see. f: one that the prefilter misses. ?: the prefilter's false alarm. b: blind."""
    random, frames = np.random.default_rng(0), []
    for index, mark in enumerate(pattern):
        image = scene(*fixed)
        image[:20] = 20 + 60 * (index % 2) * moves
        left = 20 + 9 * (index % 7)
        if colour := {"x": (255, 0, 255), "f": FAINT, "?": BELOW}.get(mark):
            image[40:48, left : left + 8] = colour
        image = (image + random.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8) * (mark != "b")
        frames.append(Frame(image, index, index / 2))
    return frames


def prefilter(at_once=1, quick=None):
    quick = quick or MagentaDetector(-4)

    def see(image):
        image = image.copy()
        image[np.abs(image.astype(int) - FAINT).max(2) < 20] = 90
        return quick(image)

    see.at_once = at_once
    return Prefilter((see,), 0)


def attend(frames, prefilter, is_cut=True):
    """What was found in each frame, and how many the model saw."""
    detector = MagentaDetector()
    scheduled = sorted(
        FrameScheduler(detector, prefilter).over(frames, is_cut, is_cut), key=lambda one: one.frame.index
    )
    assert [one.frame for one in scheduled] == frames
    assert sum(one.was_seen for one in scheduled) == detector.calls
    return [summed_up(one.result) for one in scheduled], detector.calls


def summed_up(result):
    return result.blind, sorted(found.box for found in result.objects)


@pytest.mark.parametrize(
    ("pattern", "most_seen"),
    [
        (40 * ".", 2),
        (15 * "." + "fffxff" + 15 * ".", 10),
        ("ff" + 20 * "." + "ff", 6),
        (10 * "." + 20 * "?" + 10 * ".", 13),
        (10 * "." + "?xx" + 10 * ".", 7),
        ("." + 6 * "?x" + ".", 14),
        (".." + 6 * "?x" + ".", 15),
        (10 * "." + 20 * "b" + 10 * ".", 9),
    ],
)
@pytest.mark.parametrize("fixed", [(), [CAPTION]])
def test_the_findings_are_those_of_a_full_pass_for_less(pattern, most_seen, fixed):
    frames = frames_of(pattern, fixed=fixed)
    found, seen = attend(frames, prefilter())
    assert attend(frames, prefilter(at_once=3)) == (found, seen)

    assert found == [summed_up(MagentaDetector()(frame.image)) for frame in frames]
    assert seen <= most_seen + 9 * len(fixed)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("has_prefilter", [True, False])
def test_nothing_that_lasts_two_samples_is_lost(seed, has_prefilter):
    random = np.random.default_rng(seed)
    pattern = "".join(random.choice([".", "....", "?", "xx", "xxf", "fxx", "bb"], 15))
    frames = frames_of(pattern, moves=seed % 2)
    found, _ = attend(frames, prefilter() if has_prefilter else None, is_cut=seed % 3 == 0)
    assert found == [summed_up(MagentaDetector()(frame.image)) for frame in frames]


def smeared(marks):
    """A spot that stays put in a moving picture. The marks are as above, and ! is a stronger false alarm."""
    frames = frames_of(len(marks) * ".")
    for frame, mark in zip(frames, marks, strict=True):
        if colour := {"?": BELOW, "!": (122, 0, 122), "x": (255, 0, 255)}.get(mark):
            frame.image[50:58, 70:78] = colour
    return frames


@pytest.mark.parametrize(
    ("marks", "looks"),
    [
        (10 * "?..", 1),
        (5 * "?.." + 5 * "!..", 2),
        (5 * "!.." + 5 * "?..", 1),
        ("?" + 12 * "." + "?..", 2),
    ],
)
def test_a_false_alarm_that_recurs_in_place_gets_another_look_only_if_stronger_or_long_after(marks, looks):
    assert attend(smeared(marks), prefilter(), is_cut=False)[1] == looks


@pytest.mark.parametrize(("count", "is_sure", "left"), [(2, False, 0), (2, True, 2), (30, False, 30)])
def test_only_a_few_faint_suspects_are_cleared(count, is_sure, left):
    suspects = [Suspect((20 * n, 0, 20 * n + 5, 5), 0, 640, is_sure) for n in range(count)]
    cleared = Cleared(8)
    cleared.add(suspects)
    assert len(cleared.without(suspects)) == left


def test_a_thing_where_a_false_alarm_was_is_found():
    frames = smeared("?..?..?xx?..")
    assert attend(frames, prefilter())[0] == [summed_up(MagentaDetector()(frame.image)) for frame in frames]


@pytest.mark.parametrize("at_once", [1, 3])
@pytest.mark.parametrize("start", [4, 5])
def test_two_prefilters_take_turns_and_one_of_them_is_enough(at_once, start):
    keen, dull = MagentaDetector(-4, at_once=at_once), MagentaDetector(99)
    attend(frames_of(10 * "."), Prefilter((keen, dull), 0), is_cut=False)
    assert (keen.calls, dull.calls) == (5, 5)
    found, _ = attend(frames_of(start * "." + "xx...."), Prefilter((keen, dull), 0), is_cut=False)
    assert [len(boxes) for _, boxes in found] == start * [0] + [1, 1, 0, 0, 0, 0]


def test_an_ordinary_recording_needs_only_the_prefilter():
    assert attend(frames_of(20 * "."), prefilter(), is_cut=False) == (20 * [(False, [])], 0)


def test_a_model_with_no_prefilter_rests_only_while_the_picture_stands_still():
    assert attend(frames_of(30 * "."), None)[1] == 30
    frames = frames_of(60 * ".", moves=False, fixed=[(40, 40, 50, 50)])
    for frame in frames[30:]:
        frame.image[52:55, 70:73] = 255, 0, 255
    found, seen = attend(frames, None)
    assert [len(boxes) for _, boxes in found] == 30 * [1] + 30 * [2]
    assert seen <= 14


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_standing_vehicle_is_not_prefiltered_ahead(at_once):
    quick = MagentaDetector(-4)
    attend(frames_of(30 * ".", moves=False), prefilter(at_once, quick), is_cut=False)
    assert quick.calls == 1
