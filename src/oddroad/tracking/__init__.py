"""Results and times in, tracks out; and the geometry that turns pixels into metres."""
