"""Overlays, score files, COCO and the report."""
