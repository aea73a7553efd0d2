"""Small scans to review. A thing's kind is its width, and things of one kind look alike."""

import json
from dataclasses import replace

import cv2
import numpy as np
from magenta import MagentaDetector, MagentaScorer, read_lines
from media.synthetic import drive, write_video

from oddroad.cli.scan import scan_and_publish as scan
from oddroad.handover.publish import publish
from oddroad.review.session import ReviewSession
from oddroad.scanning.runner import LocalRunner
from oddroad.scanning.settings import ScanSettings

CONE, DOG, SKIP = 8, 16, 24


class KindScorer(MagentaScorer):
    """Its one token tells the shape of the largest magenta thing."""

    def __call__(self, frame):
        scores = super().__call__(frame)
        _, _, stats, _ = cv2.connectedComponentsWithStats((scores.score > 0).view(np.uint8))
        _, _, width, height, _ = max(stats[1:], key=lambda stat: stat[-1], default=stats[0])
        return replace(scores, tokens=np.eye(96)[None, None, min(95, round(3 * width / height))])


class KindDetector(MagentaDetector):
    """`trim` cuts rows off each box and `misses` overlooks kinds, as another model would."""

    def __init__(self, trim=0, misses=()):
        super().__init__()
        self._trim, self._misses = trim, misses
        self.scorer = KindScorer()
        self.scorer.fingerprint = f"kinds {trim} {misses}"

    def __call__(self, image):
        result, objects = super().__call__(image), []
        for found in result.objects:
            x0, y0, x1, y1 = found.box
            if x1 - x0 not in self._misses:
                cut = {"box": (x0, y0 + self._trim, x1, y1), "box_mask": found.box_mask[self._trim :]}
                embedding = np.ones(1, np.float32)
                objects.append(replace(found, **cut, score=(x1 - x0) / 8 - 0.04, embedding=embedding))
        return replace(result, objects=objects)


def thing(kind, start, left=30, seconds=1.5):
    return start, start + seconds, (left, 44, left + kind, 56)


def record(path, things, seconds=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    footage = drive(seconds or max(end for _, end, _ in things) + 1, things)
    return write_video(path, footage, "libx264rgb")


def scanned(logs, folder, detector=None, reviewed=None, overwrite=False, notify=print, **settings):
    runner = LocalRunner(lambda: detector or KindDetector())
    settings = ScanSettings(**{"clips": None, **settings})
    scan([logs], folder, runner, settings, reviewed=reviewed, overwrite=overwrite, notify=notify)
    return read_lines(folder / "events.jsonl")


def kind_of(event):
    return event["box"][2] - event["box"][0]


def first(events, kind):
    return min((event for event in events if kind_of(event) == kind), key=lambda event: event["start"])


def listing(path, *verdicts):
    path.write_text("".join(json.dumps({**event, "verdict": verdict}) + "\n" for event, verdict in verdicts))
    return path


def judge(folder, event, **opinion):
    session = ReviewSession(folder, print)
    session.save([{"id": event["id"], **opinion}])
    publish(folder)


def drawn(event, box):
    """A box in the event's best frame."""
    place = "width", "height", "recording", "time", "frame", "stamp_ns", "log_ns"
    return {"box": list(box), **{name: event[name] for name in place}}


def add(folder, beside, box, name="added1", **opinion):
    """Adds a thing that was missed in the best frame of another, as the page does."""
    place = drawn(beside, box) | {key: beside[key] for key in ("source", "topic", "photo")}
    place |= {"start": beside["time"], "end": beside["time"], "added": True, "drawn": drawn(beside, box)}
    judge(folder, {"id": name}, **{"verdict": "accepted", **place, **opinion})


def accepted(folder):
    """The kinds in accepted/coco.json, each of which must have its picture."""
    coco = json.loads((folder / "accepted" / "coco.json").read_text())
    names = {path.name for path in folder.glob("accepted/frames/*")}
    assert names == {image["file_name"] for image in coco["images"]}
    return sorted(item["bbox"][2] for item in coco["annotations"] if not item["iscrowd"])
