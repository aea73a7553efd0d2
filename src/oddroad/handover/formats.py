"""Scenes as COCO, YOLO and CVAT's video format, and accepted events as a table."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from oddroad.core.names import no_formula, printable, valid_unicode
from oddroad.handover.annotations import DESCRIPTION, origin_of
from oddroad.handover.scenes import Mark, Scene
from oddroad.writers.coco import coco_writer


def write_coco(path: Path, scenes: Mapping[str, Scene], categories: Sequence[str]) -> None:
    """`scenes` are by their pictures' names. What was not reviewed is a crowd, which training passes over."""
    with coco_writer(path, DESCRIPTION, categories) as coco:
        for name, scene in scenes.items():
            frame = scene.frame
            coco.add_image(name, frame.width, frame.height, **origin_of(scene.first.kept.event, frame))
            for mark in scene.marks:
                sighting, owner = mark
                attributes: dict[str, Any] = {"on_path": sighting.on_path, "reviewed": owner is not None}
                if owner:
                    event = owner.kept.event
                    attributes |= {
                        "on_path": event.on_path,
                        "event": owner.verdict.id,
                        "track_id": owner.number,
                    }
                    attributes |= {"note": owner.verdict.note} if owner.verdict.note else {}
                coco.add_object(sighting.mask, sighting.score, mark.category, owner is None, **attributes)


def yolo_labels(scene: Scene, categories: Sequence[str]) -> str:
    width, height = scene.frame.width, scene.frame.height
    lines = []
    for mark in scene.marks:
        x0, y0, x1, y1 = mark.sighting.box
        shares = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
        lines.append(f"{categories.index(mark.category)} {' '.join(f'{share:.6f}' for share in shares)}\n")
    return "".join(lines)


def yolo_settings(categories: Sequence[str]) -> str:
    """Ultralytics' `data.yaml`. A JSON string is a YAML string, so that a label such as `no` stays text."""
    names = (json.dumps(printable(name), ensure_ascii=False) for name in categories)
    return "train: images/train\nval: images/train\nnames:\n" + "".join(
        f"  {number}: {name}\n" for number, name in enumerate(names)
    )


def cvat_tracks(scenes: Mapping[int, Scene], length: int, categories: Sequence[str]) -> bytes:
    """CVAT for video 1.1, of `scenes` by their frame numbers in a task of `length` frames."""
    root = ElementTree.Element("annotations")
    _text(root, version="1.1")
    task = ElementTree.SubElement(ElementTree.SubElement(root, "meta"), "task")
    _text(task, name=DESCRIPTION, size=length, mode="interpolation", start_frame=0, stop_frame=length - 1)
    labels = ElementTree.SubElement(task, "labels")
    for name in categories:
        _text(ElementTree.SubElement(labels, "label"), name=printable(name))
    frame = next(iter(scenes.values())).frame
    _text(ElementTree.SubElement(task, "original_size"), width=frame.width, height=frame.height)
    tracks: dict[object, list[tuple[int, Mark]]] = defaultdict(list)
    for number, scene in sorted(scenes.items()):
        for place, mark in enumerate(scene.marks):
            tracks[mark.owner or mark.sighting.event or (number, place)].append((number, mark))
    for identity, marks in enumerate(tracks.values()):
        last_number, last = marks[-1]
        track = ElementTree.SubElement(
            root, "track", id=str(identity), label=printable(last.category), source="auto"
        )
        # CVAT carries a box on to the end of the task, unless a later one says that it has left.
        ending = [(last_number + 1, last)] if last_number + 1 < length else []
        for number, mark in marks + ending:
            edges = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, mark.sighting.box), strict=True))
            flags = {
                "outside": str(int(number > last_number)),
                "occluded": "0",
                "keyframe": "1",
                "z_order": "0",
            }
            ElementTree.SubElement(track, "box", {"frame": str(number), **flags, **edges})
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """CSV with a byte order mark, without which Excel does not take it for UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_as_text(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(value: Any) -> Any:
    return no_formula(valid_unicode(value)) if isinstance(value, str) else value


def _text(parent: ElementTree.Element, **children: object) -> None:
    for name, value in children.items():
        ElementTree.SubElement(parent, name).text = str(value)
