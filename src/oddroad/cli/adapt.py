"""`oddroad adapt`."""

import math
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import err, out
from oddroad.core.errors import UsageError
from oddroad.core.names import counted, printable
from oddroad.core.progress import progress_bar
from oddroad.detector import DetectorOptions
from oddroad.models.folder import FILES, find_model
from oddroad.writers.jobs import holds_results

HIGHEST_RATE = 5.0
_PICTURES_OF_A_SCAN = {"frames", "cards", "clips", "accepted", "kept"}


def adapt(
    footage: Annotated[list[Path], Argument(help="Normal driving: videos, bags or folders of images.")],
    output: Annotated[Path, Option("--output", "-o", help="The new model folder.")],
    false_alarms: Annotated[float, Option(min=0, help="On-path objects a frame that you accept.")] = 0.02,
    labelled: Annotated[
        Path | None, Option(help="A folder of images/ and masks/ that are white on your drivable surface.")
    ] = None,
    topic: Annotated[list[str] | None, Option(help="The camera topic of a bag.")] = None,
    model: options.Model = "default",
    ignore_mask: options.IgnoreMask = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a model to your camera, from about a minute of footage with nothing odd in it."""
    from oddroad.calibration.adapting import MOST_FRAMES, Adapter
    from oddroad.calibration.labelled import read_labelled
    from oddroad.media.footage import Footage
    from oddroad.writers.output import claim_folder

    if DetectorOptions(device=device).device.startswith("cuda"):
        err.print("Adapting runs on the CPU.")
    for path in footage:
        _refuse_scans(path)
    base, source = find_model(model), Footage(footage, topic or ())
    with claim_folder(output, "model", writes=FILES, overwrite=overwrite) as claimed:
        adapter = Adapter(base, ignore_mask)
        if labelled:
            adapter.learn_surface(read_labelled(labelled))
        rate = min(MOST_FRAMES / max(source.duration, 1), HIGHEST_RATE)
        step = math.ceil(source.count(rate) / (1.1 * MOST_FRAMES))
        with progress_bar() as bar, claimed.writing_folder() as folder:
            frames = islice(source.frames(rate), 0, None, step)
            watched = bar.track(frames, source.count(rate) // step, description="watching")
            outcome = adapter.fit(watched, false_alarms, folder)
    out.print(
        f"{printable(str(output))}: threshold {outcome.threshold:.2f}. "
        f"On-path objects a frame, in {outcome.frames} frames: {outcome.before:.3f} before, {outcome.after:.3f} after.",
        soft_wrap=True,
    )
    if outcome.blind:
        err.print(f"Left out: {counted(outcome.blind, 'frame')} in which the camera sees nothing.")
    if not outcome.has_travelled:
        err.print(
            "The camera hardly travels in this footage, so a part of the vehicle cannot be told from an obstacle: "
            "nothing was learnt as normal, and the threshold is unchanged. Give it footage from a drive."
        )
    elif outcome.after > false_alarms:
        err.print(
            f"The rate is above {false_alarms:g}: the footage has things that look like real obstacles, and a "
            f"threshold that hid them would hide those too. See them with oddroad detect, or mask them."
        )
    elif false_alarms * outcome.frames < 1:
        err.print(
            f"{outcome.frames} frames cannot show a rate below {1 / outcome.frames:.3f}; the true one may be higher."
        )
    for line in (*source.notes, *source.damage):
        err.print(printable(line))
    if source.damage:
        raise Exit(1)


def _refuse_scans(path: Path) -> None:
    """A scan's pictures are of the very things that must not become normal."""
    path = path.resolve()
    above = [one.parent for one in (path, *path.parents) if one.name in _PICTURES_OF_A_SCAN]
    below = [file.parent for file in path.rglob("scan.json")]
    for folder in (*above, *below):
        if holds_results(folder, "scan"):
            raise UsageError(
                f"{folder} is a scan, whose pictures show obstacles: name ordinary footage instead"
            )
