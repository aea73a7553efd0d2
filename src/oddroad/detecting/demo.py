"""A real detector on a scene that is drawn here."""

from pathlib import Path

from oddroad.core.overlay import draw_overlay, write_picture
from oddroad.core.result import Result
from oddroad.detecting.scene import draw_scene
from oddroad.detector import Detector

NOTICE = "The scene is drawn by oddroad, not photographed; the detection is the model's own."


def run_demo(detector: Detector, folder: Path) -> tuple[Result, Path]:
    """Writes the scene and its overlay. Returns the result and the overlay's path."""
    scene, _ = draw_scene()
    result = detector(scene)
    overlay = folder / "demo-overlay.jpg"
    write_picture(folder / "demo-scene.jpg", scene, quality=95)
    write_picture(overlay, draw_overlay(scene, result.objects, result.drivable, caption=NOTICE))
    return result, overlay
