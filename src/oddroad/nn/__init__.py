"""Everything that needs PyTorch to run a model: methods, networks, the eager runtime, making graphs."""
