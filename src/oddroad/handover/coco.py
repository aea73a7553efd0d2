"""Scenes as COCO instances."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oddroad.handover.annotations import DESCRIPTION, attributes_of, origin_of
from oddroad.handover.scenes import Scene, categories_of
from oddroad.writers.coco import coco_writer


def write_coco(path: Path, scenes: Mapping[str, Scene]) -> None:
    """`scenes` are by their pictures' names. A region to pass over is a crowd."""
    with coco_writer(path, DESCRIPTION, categories_of(list(scenes.values()))) as coco:
        for name, scene in scenes.items():
            origin = origin_of(scene.first, scene.frame) | {"source": scene.source}
            coco.add_image(name, scene.frame.width, scene.frame.height, **origin)
            for sighting, category, owner in scene.marks:
                attributes: dict[str, Any] = {"on_path": sighting.on_path, "reviewed": False}
                if owner:
                    attributes |= attributes_of(owner.event) | {"track_id": owner.number}
                    attributes["reviewed"] = owner.event.verdict is not None
                    attributes |= {"note": owner.event.note} if owner.event.note else {}
                    attributes |= {"drawn": True} if owner.event.drawn and owner in scene.best_of else {}
                    attributes |= {"added": True} if owner.event.added else {}
                coco.add_object(sighting.mask, sighting.score, category, owner is None, **attributes)
