"""`oddroad demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddroad.cli import options
from oddroad.cli.console import out
from oddroad.detector import DetectorOptions
from oddroad.outputs.names import counted, printable


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")] = Path(
        "oddroad-demo"
    ),
    model: options.Model = "default",
    device: options.Device = "auto",
    runtime: options.Runtime = "auto",
    threshold: options.Threshold = None,
    false_alarms: options.FalseAlarms = None,
    inpaint_filter: options.InpaintFilter = False,
    inpainter: options.Inpainter = None,
    ignore_mask: options.IgnoreMask = None,
    segmenter: options.Segmenter = None,
    class_map: options.ClassMap = None,
) -> None:
    """Run the real model on a road scene that oddroad draws itself."""
    from oddroad.detecting.demo import NOTICE, run_demo

    detector = DetectorOptions(
        model=model,
        device=device,
        runtime=runtime,
        threshold=threshold,
        false_alarms=false_alarms,
        inpaint_filter=inpaint_filter,
        inpainter=inpainter,
        ignore_mask=ignore_mask,
        segmenter=segmenter,
        class_map=class_map,
    ).load()
    result, overlay = run_demo(detector, output)
    lines = [NOTICE, f"Model {detector.name} found {counted(len(result.objects), 'object')}."]
    for found in result.objects:
        lines.append(
            f"  {'on' if found.on_path else 'off'} the path, score {found.score:.1f}, box {found.box}"
        )
    for line in (*lines, f"Overlay: {overlay}"):
        out.print(printable(line), soft_wrap=True)
