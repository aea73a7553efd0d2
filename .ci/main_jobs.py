"""Every main job, in an environment without torch. It writes into the working directory."""

import json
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

ODDROAD = sys.executable, "-m", "oddroad"


def run(command, status=0):
    print(f"oddroad {command}", flush=True)
    done = subprocess.run([*ODDROAD, *command.split()], capture_output=True, text=True)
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
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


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

assert "on the path" in run("demo").stdout
run("detect set/images/a.png ball.mp4 -o found -m fast --scores --masks --coco")
assert lines("found/detections.jsonl")[-1]["objects"]
run("detect set/images/a.png -o explained -m fast --explain --inpaint-filter")
run("scan ball.mp4 -o scanned -m fast")
event = lines("scanned/events.jsonl")[0]
assert event["id"] in served_page("scanned")
assert json.loads(run("find scanned --json").stdout.splitlines()[0])["id"] == event["id"]
Path("reviewed.jsonl").write_text(json.dumps(event | {"verdict": "accepted", "label": "ball"}))
run("scan ball.mp4 -o scanned -m fast --reviewed reviewed.jsonl")
for name in "coco", "yolo", "cvat":
    run(f"handover scanned -o {name}-set --format {name}")
    assert any(b"ball" in path.read_bytes() for path in Path(f"{name}-set").rglob("*.*") if path.is_file())
assert "AP" in run("evaluate set -m fast").stdout
run("compare set -m fast -m default -o compared")
assert Path("compared/frames.csv").is_file()
run("adapt clear.mp4 -o mine -m fast")
run("export mine -o mine.onnx --precision int8")
assert any(found.mask[ball].any() for found in oddroad.load("mine.onnx")(frame).objects)

for name, info in json.loads(run("models --json").stdout).items():
    if info["scope"] != "part" and name != "odin":
        print(name, flush=True)
        assert oddroad.load(name)(frame).score.std() > 0
for command in ("train recipe.toml", "demo -o odin -m odin"):
    (line,) = run(command, status=2).stderr.splitlines()
    assert "[train]" in line
