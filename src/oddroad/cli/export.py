"""`oddroad export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddroad.cli.console import out
from oddroad.models.folder import find_model


def export(
    model: Annotated[str, Argument(help="A model's name or folder.")],
    output: Annotated[Path, Option("--output", "-o", help="The file to write, ending in .onnx.")],
) -> None:
    """Write one ONNX file that runs with onnxruntime and NumPy alone."""
    folder = find_model(model)

    from oddroad.nn.export import export as write

    write(folder, output)
    out.print(str(output), soft_wrap=True)
