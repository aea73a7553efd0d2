"""`oddroad demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddroad.cli import options
from oddroad.cli.console import out, say
from oddroad.cli.review import review
from oddroad.cli.scan import print_scan, scan_and_publish
from oddroad.core.names import counted, printable
from oddroad.detector import DetectorOptions


@options.with_model_options(but=("rotate", "surface"))
def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")] = Path(
        "oddroad-demo"
    ),
    drive: Annotated[
        bool, Option("--drive", help="Draw a short drive, scan it, and open its review in a browser.")
    ] = False,
    overwrite: options.Overwrite = False,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Run the real model on a road scene that oddroad draws itself."""
    from oddroad.detecting.demo import NOTICE, OVERLAY, run_demo

    if drive:
        return _demo_drive(output, overwrite, detector_options)
    result = run_demo(detector_options.load, output, overwrite)
    lines = [NOTICE, f"Model {result.to_dict()['model']} found {counted(len(result.objects), 'object')}."]
    for found in result.objects:
        place = "on" if found.on_path else "off"
        lines.append(
            f"  {found.kind or 'a thing'} {place} the path, score {found.score:.1f}, box {found.box}"
        )
    for line in (*lines, f"Overlay: {output / OVERLAY}"):
        out.print(printable(line), soft_wrap=True)


def _demo_drive(output: Path, overwrite: bool, detector_options: DetectorOptions) -> None:
    from oddroad.detecting.demo import DRIVE, NOTICE, write_drive
    from oddroad.scanning.runner import LocalRunner
    from oddroad.training.synthesis.drive import RATE, draw_drive

    out.print(NOTICE, soft_wrap=True)
    say(f"drawing and scanning {output / DRIVE}, which can take a minute or two the first time")
    write_drive(draw_drive, RATE, output, overwrite)
    runner, found = LocalRunner.of(detector_options, True), output / "found"
    print_scan(scan_and_publish([output / DRIVE], found, runner, overwrite=overwrite, notify=say), found)
    review(found, browser=True)
