"""Frames in: images, video and bags. No torch."""
