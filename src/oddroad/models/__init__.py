"""The model folder format, and the bundled models."""
