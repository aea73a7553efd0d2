"""The jobs behind `oddroad detect` and `oddroad demo`."""
