"""Every main job, in an environment without torch. It writes into the working directory.

With --brief, for emulators and second environments, it keeps to `fast` at a small size.
"""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import av
import numpy as np
from PIL import Image

import oddroad
from oddroad.media.scene import draw_scene
from oddroad.models.folder import find_model

ODDROAD = sys.executable, "-m", "oddroad"
BRIEF = "--brief" in sys.argv
FAST = "small" if BRIEF else "fast"


def run(command, status=0):
    print(f"oddroad {command!a}", flush=True)
    done = subprocess.run([*ODDROAD, *command.split()], capture_output=True, text=True, errors="replace")
    assert done.returncode == status, done.stderr
    return done


def served_page(folder):
    print(f"oddroad review {folder}", flush=True)
    with subprocess.Popen([*ODDROAD, "review", folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            return build_opener(ProxyHandler({})).open(address, timeout=60).read().decode()
        finally:
            server.terminate()


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=4, height=frames[0].shape[0], width=frames[0].shape[1])
        stream.bit_rate = 8_000_000
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


assert find_spec("torch") is None
frame, ball = draw_scene()
for name, picture in {"images": frame, "labels_masks": ball.astype(np.uint8)}.items():
    Path("set", name).mkdir(parents=True)
    Image.fromarray(picture).save(f"set/{name}/a.png")
write_video("ball.mp4", [frame] * 8)
write_video("clear.mp4", [draw_scene(False)[0]] * 16)
shutil.copy("set/images/a.png", "größe图.png")
if BRIEF:
    info = shutil.copytree(find_model("fast").path, Path(FAST)) / "model.json"
    info.write_text(json.dumps(json.loads(info.read_bytes()) | {"pixels": 280 * 490, "prefilter": None}))

run(f"detect set/images/a.png ball.mp4 -o found -m {FAST} --scores --masks --coco")
assert lines("found/detections.jsonl")[-1]["objects"]
run(f"scan ball.mp4 größe图.png -o scanned -m {FAST}")
event, _ = lines("scanned/events.jsonl")
assert event["id"] in served_page("scanned")
assert event["id"] in run("find scanned --json").stdout
Path("reviewed.jsonl").write_text(json.dumps(event | {"verdict": "accepted", "label": "ball"}))
run(f"scan ball.mp4 größe图.png -o scanned -m {FAST} --reviewed reviewed.jsonl")
for name in "coco", "yolo", "cvat":
    run(f"handover scanned -o {name}-set --format {name}")
    assert any(b"ball" in path.read_bytes() for path in Path(f"{name}-set").rglob("*.*") if path.is_file())
assert "AP" in run(f"evaluate set -m {FAST}").stdout
run(f"adapt clear.mp4 -o mine -m {FAST}")
run("export mine -o mine.onnx --precision int8")
assert any(found.mask[ball].any() for found in oddroad.load("mine.onnx")(frame).objects)
if BRIEF:
    sys.exit()

assert run("--version").stdout.split() == ["oddroad", oddroad.__version__]
assert "on the path" in run("demo").stdout
run("detect set/images/a.png -o explained -m fast --explain --inpaint-filter")
run("compare set -m fast -m default -o compared")
assert Path("compared/frames.csv").is_file()
for name, info in json.loads(run("models --json").stdout).items():
    if info["scope"] != "part" and name not in ("odin", "large"):
        print(name, flush=True)
        assert oddroad.load(name)(frame).score.std() > 0
needs = {"train recipe.toml": "train", "demo -o odin -m odin": "train", "demo -o large -m large": "large"}
for command, extra in needs.items():
    (line,) = run(command, status=2).stderr.splitlines()
    assert f"[{extra}]" in line
