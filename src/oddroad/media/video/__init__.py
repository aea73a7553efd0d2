"""Video files: their tracks, packets and times."""
