"""Pure modules, with no I/O."""
