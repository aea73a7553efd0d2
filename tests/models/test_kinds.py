"""The bundled kind head."""

import json

import numpy as np
import pytest
from streets import exported, scene, shrunken

import oddroad
from oddroad.core.boxes import box_iou
from oddroad.core.kinds import HARMLESS, HAZARDS
from oddroad.media.scene import draw_scene
from oddroad.models.folder import find_model
from oddroad.runtimes.onnx_file import open_session


def test_the_three_sizes_have_one_head():
    assert len({find_model(name).kind_head.packed() for name in ("default", "medium", "fast")}) == 1


@pytest.mark.slow
def test_the_demos_ball_is_debris():
    assert [found.kind for found in oddroad.load("fast")(draw_scene()[0]).objects] == ["debris"]


@pytest.mark.slow
def test_an_export_names_kinds_with_oddroad_and_without(tmp_path):
    folder, frame = shrunken("default", tmp_path / "small", 336 * 504), scene(336, 504)
    path = exported(folder, tmp_path / "model.onnx")
    (ours, *_), (theirs, *_) = (oddroad.load(model)(frame).objects for model in (folder, path))
    assert ours.kind == theirs.kind == "debris"
    session = open_session(path)
    (chances,) = session.run(["kind_chances"], {"image": frame[None]})[0]
    rows, columns = (np.argwhere(theirs.mask) * chances.shape[:2] // frame.shape[:2]).T
    kinds = session.get_modelmeta().custom_metadata_map["kinds"].split(",")
    assert kinds[chances[rows, columns].mean(0).argmax()] == "debris"


@pytest.mark.slow
def test_real_things_are_named_rightly(data):
    detector, pairs = oddroad.load("fast"), []
    things = json.loads((data / "kinds.json").read_bytes())
    for image in {thing["image"] for thing in things}:
        objects = detector(data / image).objects
        for thing in (thing for thing in things if thing["image"] == image and objects):
            found = max(objects, key=lambda found: box_iou(found.box, thing["box"]))
            if box_iou(found.box, thing["box"]) >= 0.1:
                pairs.append((thing["kind"], found.kind))
    assert len(pairs) > 80
    assert np.mean([truth == kind for truth, kind in pairs]) > 0.8
    assert sum(truth in HAZARDS and kind in HARMLESS for truth, kind in pairs) <= 3
