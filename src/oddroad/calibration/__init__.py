"""Fitting a model to a camera, and setting thresholds."""
