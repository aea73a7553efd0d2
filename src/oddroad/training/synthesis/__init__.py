"""Synthetic training pictures: what is pasted, what is painted on the road, and the camera."""
