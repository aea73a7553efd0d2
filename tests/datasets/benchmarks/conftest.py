"""The readers are tested through `oddroad evaluate`."""

from evaluation.conftest import command, own_cache, road, scorers  # noqa: F401
