"""How often a search by words puts a right event first, and how long one takes among 50,000 events.

    oddroad scan DATA/dev/*/images -o found
    python benchmarks/find.py first found
    python benchmarks/find.py speed

`find_queries.json` has each query's right things, by photo and box. They are model-labelled, from a sheet of
all the close-ups, before any search was run.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from safetensors.numpy import save_file

from oddroad import Event, Finder
from oddroad.core.boxes import box_iou

QUERIES = json.loads(Path(__file__).with_name("find_queries.json").read_text())
app = typer.Typer(add_completion=False)


@app.command()
def first(folder: Path) -> None:
    finder, right = Finder(folder, print), 0
    for words, things in QUERIES.items():
        events = finder.find(words)
        places = (place for place, event in enumerate(events, 1) if any(is_at(event, *one) for one in things))
        place = next(places, None)
        right += place == 1
        print(f"{words:24}first right event: {place}; first event: {folder / str(events[0].crop)}")
    print(f"a right event is first for {right} of {len(QUERIES)} queries, among {len(events)} events")


def is_at(event: Event, photo: str, box: list[int]) -> bool:
    return f"{Path(event.source).parent.name}/{event.photo}" == photo and box_iou(event.box, box) >= 0.5


@app.command()
def speed(count: int = 50_000) -> None:
    """With the real text model, and random embeddings of pictures in files of the usual size."""
    with tempfile.TemporaryDirectory() as temporary:
        write_scan(folder := Path(temporary), count)
        start = time.perf_counter()
        finder = Finder(folder)
        finder.find("a road")
        print(f"opening, loading the model and one search: {time.perf_counter() - start:.1f} s")
        walls, cpus = [], []
        for words in QUERIES:
            wall, cpu = time.perf_counter(), time.process_time()
            assert len(finder.find(words)) == count
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
    for name, seconds in (("wall", walls), ("CPU", cpus)):
        print(
            f"a search, {name} time: median {statistics.median(seconds):.3f} s, slowest {max(seconds):.3f} s"
        )


def write_scan(folder: Path, count: int) -> None:
    common = {"source": "a.mp4", "recording": "a", "box": (0, 0, 9, 9), "width": 64, "height": 64}
    events = [Event(id=f"{row:016x}", crop=f"cards/crop-{row:016x}.jpg", **common) for row in range(count)]
    (folder / "events.jsonl").write_text("".join(json.dumps(vars(event)) + "\n" for event in events))
    (folder / "scan.json").write_text(json.dumps({"settings": {}, "notes": [], "recordings": []}))
    (folder / "search").mkdir()
    random = np.random.default_rng(0)
    for start in range(0, count, 128):
        names = [str(event.crop) for event in events[start : start + 128]]
        saved = {
            "names": np.frombuffer("\0".join(names).encode(), np.uint8),
            "vectors": (random.standard_normal((len(names), 768)) / 768**0.5).astype(np.float16),
        }
        save_file(saved, folder / "search" / f"siglip2-{start}.safetensors")


if __name__ == "__main__":
    app()
