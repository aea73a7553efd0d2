"""`oddroad export`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddroad.cli import options
from oddroad.cli.console import out
from oddroad.core.errors import UsageError
from oddroad.core.names import printable
from oddroad.media.arrays import check_size
from oddroad.models.folder import find_model


class Precision(StrEnum):
    single = "single"
    half = "half"
    int8 = "int8"


def _height_and_width(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d*)[x×]([1-9]\d*)", text)):
        raise UsageError(f"--size is a width and a height, such as 1280x720, not {text!r}")
    width, height = map(int, sides.groups())
    check_size(width, height)
    return height, width


def export(
    model: Annotated[str, Argument(help="A model's name or folder.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write, ending in .onnx.")],
    precision: Annotated[
        Precision, Option(help="half halves the file; int8 is smallest and quickest.")
    ] = Precision.single,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Fix the input to one frame of this size.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one ONNX file that runs with onnxruntime and NumPy alone."""
    from oddroad.runtimes.export import export as write
    from oddroad.runtimes.export import is_export
    from oddroad.scorers import graph_of
    from oddroad.writers.output import claim_file

    folder, shape = find_model(model), _height_and_width(size) if size else None
    if output.suffix != ".onnx":
        raise UsageError(f"{output}: the exported file's name must end in .onnx")
    if folder.info.scope == "part":
        raise UsageError(f"{folder.name} is a part of other models and detects nothing")
    folder.require("export")
    if precision == "int8" and not folder.int8_ranges:
        raise UsageError(f"{folder.name} was not measured for 8 bits: use half")
    with claim_file(output, is_export, overwrite) as scratch:
        write(graph_of(folder), folder, scratch, precision.value, shape)
    out.print(printable(str(output)), soft_wrap=True)
