"""Metrics on arrays. No torch."""
