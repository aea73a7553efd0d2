"""The networks that several methods share: pure modules, with no I/O."""
