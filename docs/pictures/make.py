"""Makes the README's pictures from the drawn drive, and from the figures in benchmarks.md. It needs chromium."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

import oddroad
from oddroad.training.synthesis.drive import draw_drive

HERE = Path(__file__).parent
PAGE = (HERE.parent / "benchmarks.md").read_text("utf-8")


def overlay():
    tracker = oddroad.load().tracker(oddroad.Camera(height=1.45, fov=60.4, pitch=1.56))
    results = [tracker.update(frame, number / 4) for number, frame in enumerate(islice(draw_drive(), 32, 35))]
    Image.fromarray(results[-1].plot()).save(HERE / "overlay.jpg", quality=82)


def review():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        command = [sys.executable, "-m", "oddroad", "demo", "--drive"]
        quiet = os.environ | {"BROWSER": "true"}
        with subprocess.Popen(command, cwd=scratch, env=quiet, stdout=subprocess.PIPE, text=True) as demo:
            try:
                address = next(line for line in demo.stdout if line.startswith("http"))
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                page.goto(address.strip())
                page.wait_for_timeout(3000)
                page.screenshot(path=HERE / "review.jpg", quality=82)
            finally:
                demo.kill()


def column(heading, title):
    """Of the first table under a heading, by each row's first cell."""
    table = re.search(r"(^\|.*\n)+", PAGE[PAGE.index(f"# {heading}\n") :], re.MULTILINE)[0]
    titles, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:]] for line in table.splitlines())
    cells = {row[0]: re.match(r"[\d.]+", row[titles.index(title)]) for row in rows}
    return {name: float(number[0]) for name, number in cells.items() if number}


def accuracy_against_speed():
    title = "Lost & Found"
    seconds, accuracy = (
        column("Speed", "Seconds a frame"),
        column("Accuracy", title),
    )
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    points = [(name, seconds[name], accuracy[name], "o") for name in accuracy if name in seconds]
    points += [
        (name, seconds["Mask2Former"], ap, "s") for name, ap in column("Published records", title).items()
    ]
    for name, time, ap, marker in points:
        axes.plot(1 / time, ap, marker, color="grey" if marker == "s" else "tab:red")
        axes.annotate(
            name, (1 / time, ap), (6, -9 if name.startswith("UNO") else -1), textcoords="offset points"
        )
    for colour, marker, label in (
        ("tab:red", "o", "oddroad's own, on half of the set"),
        ("grey", "s", "Published records on the whole set, at Mask2Former's speed"),
    ):
        axes.plot([], [], marker, color=colour, label=label)
    axes.set(
        xscale="log",
        xlabel="Frames a second on two CPU cores",
        ylabel=f"AP on Fishyscapes {title}",
        ylim=(60, 100),
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", frameon=False, fontsize="small")
    figure.savefig(HERE / "accuracy.png", dpi=130)


if __name__ == "__main__":
    for make in (overlay, review, accuracy_against_speed):
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            make()
