"""Ways to run a model: eager, compiled, exported."""
