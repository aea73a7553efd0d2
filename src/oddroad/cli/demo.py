"""`oddroad demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddroad.cli import options
from oddroad.cli.console import out
from oddroad.core.names import counted, printable
from oddroad.detector import DetectorOptions


@options.with_model_options(but=("rotate", "surface"))
def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")] = Path(
        "oddroad-demo"
    ),
    overwrite: options.Overwrite = False,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Run the real model on a road scene that oddroad draws itself."""
    from oddroad.detecting.demo import NOTICE, OVERLAY, run_demo

    result = run_demo(detector_options.load, output, overwrite)
    lines = [NOTICE, f"Model {result.to_dict()['model']} found {counted(len(result.objects), 'object')}."]
    for found in result.objects:
        lines.append(
            f"  {'on' if found.on_path else 'off'} the path, score {found.score:.1f}, box {found.box}"
        )
    for line in (*lines, f"Overlay: {output / OVERLAY}"):
        out.print(printable(line), soft_wrap=True)
