"""`oddroad train`."""

import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddroad.cli import options
from oddroad.cli.console import out
from oddroad.core.errors import UsageError, installed, needs_extra
from oddroad.core.names import printable


def train(
    recipe: Annotated[Path, Argument(help="A TOML recipe.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model folder. Default: runs/NAME.")
    ] = None,
    data: Annotated[Path | None, Option(help="The folder that holds the data sets.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", help="A line of TOML over the recipe, such as train.steps=50.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model from a recipe. The same command goes on after an interruption."""
    if not all(map(installed, ("torch", "accelerate", "tensorboard"))):
        raise needs_extra("training", "train")
    from oddroad.training.recipe import read_recipe

    try:
        table = tomllib.loads("\n".join(changes or []))
    except ValueError as error:
        raise UsageError(f"--set takes TOML, with text in quotes: {error}") from None
    checked = read_recipe(recipe, table | ({"data": data} if data else {}))

    from oddroad.training.run import train as run

    output = output or Path("runs") / recipe.stem
    if figures := run(checked, output, device, overwrite=overwrite):
        out.print(figures, soft_wrap=True)
    out.print(printable(str(output)), soft_wrap=True)
