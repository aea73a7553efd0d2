"""Where scores come from: a detector, a function or files."""
