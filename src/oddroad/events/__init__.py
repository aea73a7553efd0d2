"""The scan folder: its events, their sightings and pictures, and the verdicts on them."""
