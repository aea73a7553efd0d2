"""A drive is one recording, in however many files it lies."""
