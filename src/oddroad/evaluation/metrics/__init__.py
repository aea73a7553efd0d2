"""What the metrics are made of, and those on objects and on MODS."""
