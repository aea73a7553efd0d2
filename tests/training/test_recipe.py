from pathlib import Path

import pytest

from oddroad.core.errors import UsageError
from oddroad.training.recipe import read_recipe

RECIPES = Path(__file__).parents[2] / "recipes"


@pytest.mark.parametrize(
    ("name", "train", "why"),
    [
        ("default-distilled", {"window": [112, 112], "small_view": None}, "goes with neither"),
        ("default", {"window": [112, 112], "small_view": [56, 56]}, "goes with neither"),
        ("default-distilled", {"cache": False}, "needs train.cache"),
    ],
)
def test_views_that_cannot_be_made_are_refused_before_any_crop_is(name, train, why):
    with pytest.raises(UsageError, match=why):
        read_recipe(RECIPES / f"{name}.toml", {"train": train})
