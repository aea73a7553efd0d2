"""The page on which a scan's events are reviewed."""
