import pytest
from detecting.command import run

import oddroad
from oddroad.media.images.stills import read_image
from oddroad.media.scene import draw_scene


@pytest.mark.slow
def test_the_demo_says_that_its_scene_is_drawn(tmp_path, capsys):
    done = run(capsys, "demo", "-o", tmp_path)
    assert done.status == 0
    assert "drawn by oddroad, not photographed" in done.out
    assert read_image(tmp_path / "demo-overlay.jpg").shape == (720, 1280, 3)


@pytest.mark.slow
def test_the_default_model_finds_the_ball_and_nothing_else_on_the_road():
    scene, ball = draw_scene()
    [found] = [found for found in oddroad.load()(scene).objects if found.on_path]
    assert (found.mask & ball).sum() / (found.mask | ball).sum() > 0.5


@pytest.mark.slow
def test_the_demo_runs_twice_but_replaces_no_file_of_the_users(tmp_path, capsys):
    assert [run(capsys, "demo", "-o", tmp_path).status for _ in range(2)] == [0, 0]
    (tmp_path / "demo-scene.jpg").write_text("mine")
    assert run(capsys, "demo", "-o", tmp_path, "--overwrite").status == 2
    assert (tmp_path / "demo-scene.jpg").read_text() == "mine"
