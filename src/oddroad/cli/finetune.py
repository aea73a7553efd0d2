"""`oddroad finetune`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import out, say
from oddroad.cli.evaluate import ImagesOption, LabelsOption, SplitOption
from oddroad.core.errors import installed, needs_extra
from oddroad.core.names import counted, printable

FEW_OBJECTS = 20


def finetune(
    dataset: Annotated[
        Path, Argument(help="A folder with images/ and labels_masks/, a benchmark's, or a scan's accepted/.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The new model folder.")],
    false_alarms: Annotated[
        float | None, Option(min=0, help="Set the threshold for this many false on-path objects a frame.")
    ] = None,
    steps: Annotated[int, Option(min=1, max=2000, help="Time and memory grow with it.")] = 240,
    model: options.Model = "default",
    device: options.Device = "auto",
    split: SplitOption = None,
    labels: LabelsOption = None,
    images: ImagesOption = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Teach a model your own anomalies, from a few dozen labelled frames."""
    if not all(map(installed, ("torch", "accelerate", "tensorboard"))):
        raise needs_extra("fine-tuning", "train")
    from oddroad.datasets.benchmarks.benchmark import Request
    from oddroad.training.finetuning.job import finetune as run

    request = Request(dataset, split, labels, images)
    outcome = run(
        request, output, model, steps=steps, false_alarms=false_alarms, device=device, overwrite=overwrite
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
        say(f"With {counted(after.true_objects, 'object')}, these figures and the threshold are rough.")
    if outcome.unlabelled:
        say(f"Left out: {counted(outcome.unlabelled, 'image')} without labels.")
    if outcome.passed_over:
        say(f"Left out: {counted(outcome.passed_over, 'frame')} beyond the limit, evenly over the set.")
    for failure in outcome.failures:
        say(f"left out {failure}")
    if outcome.failures:
        raise Exit(1)
