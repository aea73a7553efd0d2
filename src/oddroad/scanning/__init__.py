"""From recordings to ranked events."""
