"""One loop for every method, with its recipes and synthetic pictures."""
