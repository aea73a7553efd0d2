"""The cost of a review, measured on the served page in Chromium.

Usage: python benchmarks/review.py presses DATA [--model fast] [--seeds 5] [--keep FOLDER]
       python benchmarks/review.py speed [--events 50000]

`presses` pastes cut-outs into frames of many cameras, and keeps 200 that the model flags: 180 of 12 kinds that
recur, and 20 of a kind of their own. In "things" a kind is one object, seen at other sizes, angles and lights. In
"kinds" it is a COCO category, with up to four different objects. The reviewer accepts a card whose picture is
rare and rejects any other. A rare event that is rejected with its group is never reached.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageEnhance, ImageOps
from playwright.sync_api import sync_playwright
from pycocotools.coco import COCO

import oddroad
from oddroad.core.kinds import KINDS
from oddroad.events.embeddings import Embeddings
from oddroad.events.event import Event
from oddroad.events.folder import ScanFolder
from oddroad.events.verdicts import VerdictLog
from oddroad.handover.publish import publish
from oddroad.review.ranking import rank
from oddroad.scanning.close_ups import embed_close_up
from oddroad.writers.output import visit_folder

RECURRING_KINDS, RECURRING_EVENTS, RARE_EVENTS, OBJECTS_OF_A_KIND = 12, 180, 20, 4
TRAFFIC = {"person", "car", "bus", "truck", "train", "motorcycle", "bicycle"}
TRIES = 6
STEPS = {
    "a verdict is re-ranked, drawn and saved": ["r", "r", "r", "a", "r"] * 4,
    "a kind is set aside or brought back": ["x", "z"] * 3,
    "the grid opens": ["g"],
    "a grid is picked, judged and saved": ["s r"] * 5,
}
BROWSER_FLAGS = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def things(data, random):
    for path in random.permutation(sorted((data / "ecssd").rglob("*.webp"))):
        yield [Image.open(path).convert("RGBA")]


def kinds(data, random):
    """Those with the most objects first, so that they are the ones that recur."""
    coco, by_name = COCO(data / "coco" / "instances.json"), defaultdict(list)
    for item in coco.anns.values():
        name = coco.cats[item["category_id"]]["name"]
        if item["area"] > 2500 and not item["iscrowd"] and name not in TRAFFIC:
            by_name[name].append(item)
    for name in sorted(by_name, key=lambda name: (len(by_name[name]) < OBJECTS_OF_A_KIND, random.random())):
        cutouts = []
        for item in random.permutation(by_name[name])[:OBJECTS_OF_A_KIND]:
            photo = Image.open(data / "coco" / "images" / coco.imgs[item["image_id"]]["file_name"]).convert(
                "RGB"
            )
            photo.putalpha(Image.fromarray(coco.annToMask(item) * 255))
            cutouts.append(photo.crop(photo.getbbox()))
        yield cutouts


def paste(frame, cutout, across, random):
    """Stands it in the lower half, lit like the frame. Returns its mask."""
    cutout = ImageOps.mirror(cutout) if random.random() < 0.5 else cutout
    cutout = cutout.rotate(random.uniform(-15, 15), Image.Resampling.BICUBIC, expand=True)
    side = round(frame.height * random.uniform(0.1, 0.3))
    cutout = ImageOps.contain(cutout, (side, side))
    light = np.clip(np.mean(frame) / 110, 0.5, 1.1) * random.uniform(0.8, 1.2)
    corner = (
        round(across * frame.width - cutout.width / 2),
        round(random.uniform(0.7, 0.85) * frame.height) - side,
    )
    frame.paste(ImageEnhance.Brightness(cutout.convert("RGB")).enhance(light), corner, cutout)
    mask = Image.new("L", frame.size)
    mask.paste(cutout.getchannel("A"), corner)
    return np.array(mask) > 127


def flagged(wanted, frames, detector, random):
    """For each list of cut-outs, the object that the model finds where one is pasted; None if it never does."""
    found, waiting = [None] * len(wanted), list(random.permutation(len(wanted)))
    for _ in range(TRIES):
        for start in range(0, len(waiting), 3):
            frame = Image.open(random.choice(frames)).convert("RGB")
            masks = {
                place: paste(frame, wanted[place][random.integers(len(wanted[place]))], across, random)
                for place, across in zip(waiting[start : start + 3], (0.5, 0.2, 0.8), strict=False)
            }
            image = np.array(frame)
            for item in detector(image).objects:
                for place, mask in masks.items():
                    if (item.mask & mask).sum() > 0.3 * (item.mask | mask).sum():
                        found[place] = replace(
                            item, embedding=embed_close_up(detector, image, item.box, item.mask)
                        )
        waiting = [place for place in waiting if found[place] is None]
    return found


def fleet(data, source, seed, detector):
    """Each event's kind, score, place and embedding. Kinds from RECURRING_KINDS on are rare."""
    random, frames = np.random.default_rng(seed), sorted((data / "wild" / "val").rglob("*.jpg"))
    supply = source(data, random)
    recurring = [next(supply) for _ in range(RECURRING_KINDS)]
    shares = 1 / np.arange(2, RECURRING_KINDS + 2)
    events = []
    while missing := RECURRING_EVENTS - len(events):
        drawn = random.choice(RECURRING_KINDS, missing, p=shares / shares.sum())
        found = flagged([recurring[kind] for kind in drawn], frames, detector, random)
        events += [(kind, item) for kind, item in zip(drawn, found, strict=True) if item]
    while missing := RECURRING_EVENTS + RARE_EVENTS - len(events):
        for item in filter(None, flagged([next(supply) for _ in range(missing)], frames, detector, random)):
            events.append((len(events), item))
    columns = {"score": "score", "on_path": "on_path", "vectors": "embedding"}
    arrays = {name: np.array([getattr(item, field) for _, item in events]) for name, field in columns.items()}
    named = np.array([item.kind or "" for _, item in events])
    return {"kind": np.array([kind for kind, _ in events]), "named": named, **arrays}


def made_up_event(row, score, on_path, kind):
    """A hundred are in a recording, and its id is its row."""
    start = row % 100 * 15.0
    return Event(
        id=f"{row:016d}",
        source=f"logs/van-{row // 100:04d}/drive.mcap",
        topic="/front/compressed",
        recording=f"{row // 100:016x}",
        start=start,
        end=start + 2,
        time=start + 1,
        frame=row,
        stamp_ns=17 * 10**17 + row,
        log_ns=17 * 10**17 + row,
        score=round(float(score), 3),
        on_path=bool(on_path),
        kind=str(kind) or None,
        box=(600, 400, 680, 470),
        width=1280,
        height=720,
        utc=f"2024-05-{1 + row // 100 % 28:02d}T07:08:09Z",
        latitude=51.25,
        longitude=7.15,
        crop="crop.jpg",
    )


def write_scan(folder, score, on_path, named, vectors):
    """A scan folder of these events, all with one close-up. Returns them as ranked."""
    folder.mkdir()
    Image.new("RGB", (240, 240), "grey").save(folder / "crop.jpg")
    events = [
        made_up_event(row, *fields) for row, fields in enumerate(zip(score, on_path, named, strict=True))
    ]
    summary = {
        "model": {"name": "benchmark", "weights_hash": "space", "threshold": 0},
        "settings": {"rate": 2, "top": 5000},
        "events": len(events),
        "events_on_path": int(sum(on_path)),
        "problems": [],
        "notes": [],
        "recordings": [
            {
                "recording": one.recording,
                "source": one.source,
                "topic": one.topic,
                "duration": 1500.0,
                "path": "",
            }
            for one in events[::100]
        ],
    }
    embeddings = Embeddings("space", {one.id: row for one, row in zip(events, vectors, strict=True)})
    (sightings := folder / "draft").touch()
    scan = rank(ScanFolder(folder, summary, events, embeddings, VerdictLog(folder), sightings, ""))
    with visit_folder(folder, "scan") as output:
        scan.save(output)
    publish(folder)
    return scan.events


@contextmanager
def served(folder):
    command = [sys.executable, "-m", "oddroad", "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def presses(page, scratch, options):
    for source in (things, kinds):
        for seed in options.seeds:
            kept = (options.keep or scratch) / f"{Path(options.model).name}-{source.__name__}-{seed}.npz"
            if not kept.exists():
                np.savez(kept, **fleet(options.data, source, seed, oddroad.load(options.model)))
            events, folder = dict(np.load(kept)), scratch / kept.stem
            is_rare, goal = events.pop("kind") >= RECURRING_KINDS, round(0.9 * RARE_EVENTS)
            by_score = np.lexsort((-events["score"], ~events["on_path"]))
            baseline = np.flatnonzero(is_rare[by_score])[goal - 1] + 1
            rows = [int(event.id) for event in write_scan(folder, **events)]
            count = reached = 0
            with served(folder) as address:
                page.goto(address)
                page.wait_for_selector("article")
                while reached < goal and page.is_visible("#stage"):
                    rank = page.text_content("article[aria-current=true] .rank")
                    rare = is_rare[rows[int(rank.removeprefix("#")) - 1]]
                    page.keyboard.press("a" if rare else "r")
                    count, reached = count + 1, reached + rare
                page.wait_for_selector("#saved:text-is('Saved')")
            outcome = f"{count} presses" if reached == goal else f"only {reached} of {goal} reached"
            print(
                f"{source.__name__}, seed {seed}: {outcome}; by score {baseline}; ratio {count / baseline:.2f}"
            )


def speed(page, scratch, options):
    """With random vectors of 384 numbers: every event alone, which is the most work, and in 50 large groups."""
    random, count = np.random.default_rng(0), options.events
    noise = random.standard_normal((count, 384), np.float32)
    for name, vectors in {
        "alone": noise,
        "in 50 groups": noise[np.arange(count) % 50] + 0.2 * noise[::-1],
    }.items():
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        print(f"{count:,} events {name}")
        with timed("ranked and written"):
            named = np.resize(["", *KINDS, ""], count)
            write_scan(
                scratch / name, random.uniform(1, 9, count), random.random(count) < 0.5, named, vectors
            )
        with served(scratch / name) as address:
            with timed("the page opens"):
                page.goto(address)
                page.wait_for_selector("article")
            for what, keys in STEPS.items():
                with timed(what, len(keys)):
                    slowest = max(page.evaluate(TIME_A_KEY, key) for key in keys)
                print(f"    the slowest took {slowest:.0f} ms on the clock")
            page.goto("about:blank")


@contextmanager
def timed(what, repeats=1):
    """Processor time is that of the server and the browser too. It bounds the wait on an idle machine."""

    def now():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return np.array([time.perf_counter(), sum(sum(process.cpu_times()[:4]) for process in processes)])

    began = now()
    yield
    clock, processor = (now() - began) / repeats
    print(f"  {what}: {clock:.3f} s on the clock, {processor:.3f} s of processor time", flush=True)


TIME_A_KEY = """async (keys) => {
  const [began, status] = [performance.now(), document.getElementById("saved")];
  for (const key of keys.split(" ")) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (status.textContent !== "Saved") await new Promise((done) => setTimeout(done, 2));
  return performance.now() - began;
}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    counting, timing = commands.add_parser("presses"), commands.add_parser("speed")
    counting.set_defaults(run=presses)
    counting.add_argument("data", type=Path)
    counting.add_argument("--model", default="medium")
    counting.add_argument("--seeds", type=int, nargs="+", default=[5])
    counting.add_argument("--keep", type=Path, help="a folder that keeps the embeddings for the next run")
    timing.set_defaults(run=speed)
    timing.add_argument("--events", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        options.run(browser.new_page(), Path(scratch), options)


if __name__ == "__main__":
    main()
