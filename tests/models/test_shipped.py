"""The shipped package as users get it."""

import json
import re
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import oddroad
from oddroad.datasets.benchmarks.layouts import open_benchmark
from oddroad.evaluation.pixels import pixel_metrics
from oddroad.media.scene import draw_scene
from oddroad.models.folder import bundled_names

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_wheel_holds_every_model_and_runs_elsewhere(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert python("-c", "import oddroad; print(oddroad.__file__)", cwd=tmp_path / "site").startswith(
        str(tmp_path)
    )
    listed = json.loads(python("-m", "oddroad", "models", "--json", cwd=tmp_path / "site"))
    assert list(listed) == bundled_names()
    assert len(list(tmp_path.rglob("weights.safetensors"))) == len(listed)


def test_the_example_runs_an_export_with_onnxruntime_and_numpy_alone(tmp_path):
    python("-m", "oddroad", "export", "fast", "-o", tmp_path / "fast.onnx")
    frame, ball = draw_scene()
    np.save(tmp_path / "frame.npy", frame)
    site = tmp_path / "site"
    site.mkdir()
    for package in ("numpy", "onnxruntime"):
        for folder in Path(find_spec(package).origin).parents[1].glob(f"{package}*"):
            (site / folder.name).symlink_to(folder)
    # -S leaves out this environment's packages, torch among them.
    arguments = ROOT / "examples/run_exported.py", tmp_path / "fast.onnx", tmp_path / "frame.npy"
    printed = python("-S", *arguments, env={"PYTHONPATH": str(site)})
    x, y = (int(part.split("=")[1]) for part in printed.split(" at ")[1].split(", "))
    assert ball[y, x]
    assert int(printed.split()[0]) == pytest.approx(ball.sum(), rel=0.3)


@pytest.mark.parametrize(
    ("name", "fpr95"), [("default", 0.0007), ("medium", 0.003), ("fast", 0.008), ("dacup", 0.006)]
)
def test_accuracy_on_real_obstacles_is_within_two_points_of_the_published(data, name, fpr95):
    detector, samples = oddroad.load(name), open_benchmark(data / "dev/obstacle21").samples
    row = rf"^\| `{name}`[ †]*\|(?: `obstacle21` \|)? (\d+\.\d) "
    published = float(re.search(row, (ROOT / "docs/benchmarks.md").read_text("utf-8"), re.MULTILINE)[1])
    metrics = pixel_metrics(
        ((detector(sample.image()).score, sample.labels()) for sample in samples), resamples=0
    )
    assert 100 * metrics.ap == pytest.approx(published, abs=2)
    assert metrics.fpr95 <= fpr95
