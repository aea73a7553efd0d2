"""`oddroad finetune`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import out, say
from oddroad.cli.evaluate import LabelsOption, SplitOption
from oddroad.core.errors import installed, needs_extra
from oddroad.core.names import counted, printable

FEW_OBJECTS = 20


def finetune(
    dataset: Annotated[
        Path,
        Argument(
            help="A reviewed scan; a COCO, CVAT, YOLO or LabelMe set or its zip; or images/ with labels_masks/."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The new model folder.")],
    classes: Annotated[
        list[str] | None, Option("--class", help="Teach only this class. Give it once for each.")
    ] = None,
    false_alarms: Annotated[
        float | None, Option(min=0, help="Let what is taught add this many false objects a frame.")
    ] = None,
    steps: Annotated[int, Option(min=1, max=2000, help="Time and memory grow with it.")] = 480,
    seed: Annotated[int, Option(min=0, max=2**32, help="Another gives another run.")] = 0,
    model: options.Model = "default",
    device: options.Device = "auto",
    split: SplitOption = None,
    labels: LabelsOption = None,
    images: Annotated[
        Path | None,
        Option(
            help="The folder, zip or video that was labelled, if the set lacks it.", rich_help_panel="Data"
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Teach a model your own anomalies, from a few dozen labelled frames."""
    if not installed("torch"):
        raise needs_extra("fine-tuning", "train")
    from oddroad.datasets.benchmarks.benchmark import Request
    from oddroad.training.finetuning.job import finetune as run

    request = Request(dataset, split, labels, images)
    outcome = run(
        request,
        output,
        model,
        classes=classes or (),
        seed=seed,
        notify=say,
        steps=steps,
        false_alarms=false_alarms,
        device=device,
        overwrite=overwrite,
    )
    before, after = outcome.before, outcome.after
    for line in (
        f"On {counted(after.frames, 'frame')}, each held out in turn with its neighbours:",
        f"  before, it {before}",
        f"  after, it {after}",
        printable(str(output)),
    ):
        out.print(line, soft_wrap=True)
    if after.true_objects < FEW_OBJECTS:
        say(f"With {counted(after.true_objects, 'object')}, these figures are rough.")
    if outcome.failures:
        raise Exit(1)
