"""Times a decoded 1280×720 frame to a finished Result, beside Mask2Former with Swin-B on the same cores.

Usage: python benchmarks/speed.py [--rounds 3] [--device cpu] [MODEL[:RUNTIME] ...]

MODEL:side-by-side gives it several frames at once, as `detect` does, and counts the time a frame.

Each contender lives in a process of its own, so that its peak memory is its own; they take turns.
"""

import argparse
import multiprocessing
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image

import oddroad
from oddroad.core.side_by_side import MOST_AT_ONCE
from oddroad.models.folder import find_model
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.fitting import working_size
from oddroad.runtimes.precision import cpu_quantisation

BASELINE = "Mask2Former Swin-B"
SIDE_BY_SIDE = "side-by-side"
SHAPE = (720, 1280)
SECONDS_A_TURN = 2


def frame():
    from oddroad.media.scene import draw_scene

    return np.array(Image.fromarray(draw_scene()[0]).resize(SHAPE[::-1]))


def baseline(device):
    import torch
    from transformers import Mask2FormerConfig, Mask2FormerForUniversalSegmentation, SwinConfig

    swin = SwinConfig(
        embed_dim=128,
        depths=[2, 2, 18, 2],
        num_heads=[4, 8, 16, 32],
        window_size=12,
        out_features=["stage1", "stage2", "stage3", "stage4"],
    )
    network = Mask2FormerForUniversalSegmentation(Mask2FormerConfig(backbone_config=swin, num_labels=19))
    network.eval().to(device)

    @torch.no_grad()
    def run(image):
        pixels = torch.from_numpy(image).to(device).permute(2, 0, 1)[None] / 255
        return network(pixel_values=pixels).class_queries_logits.cpu()

    return run


def serve(name, device, pipe):
    model, _, runtime = name.partition(":")
    if name == BASELINE:
        run = baseline(device)
    elif runtime == SIDE_BY_SIDE:
        run = oddroad.load(model, device=device, at_once=MOST_AT_ONCE)
    else:
        run = oddroad.load(model, device=device, runtime=runtime or "auto")
    image, count = frame(), 2 * MOST_AT_ONCE if runtime == SIDE_BY_SIDE else 1
    run(image[:96, :96].copy() if name == BASELINE and device == "cpu" else image)
    pipe.send(getattr(run, "runtime_name", "eager fp32"))
    while pipe.recv():
        times = []
        while sum(times) * count < SECONDS_A_TURN:
            start = time.perf_counter()
            run(image) if count == 1 else run.batch([image] * count)
            times.append((time.perf_counter() - start) / count)
        pipe.send(times)
    pipe.send(peak_memory())


def peak_memory():
    """In GB. On Linux `ru_maxrss` would include the parent's peak, which `VmHWM` does not."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    (line,) = (
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024 / 1e9


def cpu_name():
    if sys.platform != "linux":
        return platform.processor()
    fields = dict(
        map(str.strip, line.partition(":")[::2]) for line in Path("/proc/cpuinfo").read_text().splitlines()
    )
    return f"{fields.get('model name', platform.machine())}, family {fields.get('cpu family')}"


def quantised_layer(side, convolve):
    """A square linear layer in 8 bits, and its input."""
    import openvino as ov
    from openvino import opset13 as ops

    ones, one = np.ones((1, side, 1, side) if convolve else (1, side, side), np.float32), np.float32(1)
    given = ops.parameter(list(ones.shape), np.float32)
    weight = ops.constant(ones.reshape((side, side, 1, 1) if convolve else (side, side)))
    factors = (
        ops.fake_quantize(given, 0 * one, one, 0 * one, one, 256),
        ops.fake_quantize(weight, -one, one, -one, one, 255),
    )
    product = (
        ops.convolution(*factors, [1, 1], [0, 0], [0, 0], [1, 1])
        if convolve
        else ops.matmul(*factors, False, True)
    )
    return compile_model(ov.Model([product], [given]), None).create_infer_request(), ones


def multiply_peak(formats):
    """The best rate of a large matrix product, in operations a second, for each of these number formats."""
    import torch

    matrix = torch.rand(2048, 2048) * 9
    floats, halves = matrix.numpy(), matrix.bfloat16()
    # OpenVINO's, since without VNNI torch's is a plain loop.
    layer, ones = quantised_layer(2048, convolve=cpu_quantisation() == "convolutions")
    products = {
        "f32": lambda: floats @ floats,  # NumPy's, since torch's is slow on AMD
        "bf16": lambda: halves @ halves,
        "int8": lambda: layer.infer(ones, share_inputs=True, share_outputs=True),
    }
    return {
        name: 2 * 2048**3 / min(timeit.repeat(product, number=1, repeat=12))
        for name, product in products.items()
        if name == "f32" or name in formats
    }


def seconds_at_peak(model, runtime_name, peaks):
    """The time that the backbone's matrix products alone, over both looks, would take at those rates."""
    from oddroad.nn.methods.outlier_head.far_road import far_window
    from oddroad.nn.networks.bands import plan_bands

    info = find_model(model).info
    settings = info.settings["segmenter"]
    rows, columns = (side // 14 for side in working_size(*SHAPE, info.pixels))
    first = tuple(side * info.settings["first_look"] // 32 for side in (rows, columns))
    far = far_window(rows, columns, info.settings["far_look"])
    prefix = 1 + settings["registers"]
    tokens = np.prod([first, far], 1) + prefix
    pairs = tokens**2
    if (bands := info.settings["bands"]) > 1:
        [plan] = plan_bands(bands, 1, prefix, first, "cpu")
        pairs[0] = plan.queries.numel() * plan.keys.shape[1]
    width, blocks = settings["token_width"], max(settings["taps"])
    floats = peaks["bf16" if "bf16" in runtime_name else "f32"]
    share = info.recipe["int8"] if "int8" in runtime_name else 0
    linear = 24 * tokens * width**2 * (share / peaks.get("int8", 1) + (1 - share) / floats)
    return blocks * (linear + 4 * pairs * width / floats).sum()


def start_up(rounds):
    """Whole processes: a warm `oddroad detect`, and only importing torch and loading the backbone."""
    backbone = find_model("default").info.backbones[0]
    load = "import torch, transformers; transformers.AutoModel.from_pretrained"
    load += f"({backbone.name!r}, revision={backbone.revision!r})"
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(frame()).save(f"{folder}/frame.jpg")
        times = [], []
        for turn in range(rounds + 1):
            detect = ["-m", "oddroad", "detect", f"{folder}/frame.jpg", "-o", f"{folder}/{turn}"]
            for arguments, taken in zip((detect, ["-c", load]), times, strict=True):
                start = time.perf_counter()
                subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["large", "default", "medium", "fast", "synboost", "max-entropy"]
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    pipes, runtimes = {}, {}
    for name in [BASELINE, *arguments.models]:
        model, _, runtime = name.partition(":")
        if name != BASELINE and not runtime:  # compile here, so that the contender's memory is a warm run's
            oddroad.load(model, device=arguments.device)
        pipes[name], far_end = context.Pipe()
        context.Process(target=serve, args=(name, arguments.device, far_end), daemon=True).start()
        far_end.close()
        runtimes[name] = pipes[name].recv()
    times = {name: [] for name in pipes}
    for _ in range(arguments.rounds):
        for name, pipe in pipes.items():
            pipe.send(True)
            times[name] += pipe.recv()

    peaks = multiply_peak(" ".join(runtimes.values()))
    print(f"{cpu_name()}, {multiprocessing.cpu_count()} cores; device {arguments.device}")
    print("Matrix products:", ", ".join(f"{name} {rate / 1e9:.0f} GOP/s" for name, rate in peaks.items()))
    print(
        "| Model | Runtime | Median, s | Times faster | Peak memory, GB | Share of peak |\n|---|---|---|---|---|---|"
    )
    for name, pipe in pipes.items():
        pipe.send(False)
        median, model = statistics.median(times[name]), name.partition(":")[0]
        counted = model in ("default", "medium", "fast") and arguments.device == "cpu"
        share = f"{seconds_at_peak(model, runtimes[name], peaks) / median:.0%}" if counted else ""
        ratio = statistics.median(times[BASELINE]) / median
        print(f"| {name} | {runtimes[name]} | {median:.3f} | {ratio:.1f} | {pipe.recv():.2f} | {share} |")
    ours, theirs = start_up(arguments.rounds)
    print(
        f"Warm detect {ours:.2f} s; torch and the backbone through transformers {theirs:.2f} s; {ours / theirs:.2f}"
    )


if __name__ == "__main__":
    main()
