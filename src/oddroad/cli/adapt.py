"""`oddroad adapt`."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import err, out, say
from oddroad.cli.reviewed import Reviewed, are_scans, open_reviewed, refuse_for_scans
from oddroad.core.errors import UsageError
from oddroad.core.names import counted, printable
from oddroad.core.progress import progress_bar
from oddroad.detector import DetectorOptions
from oddroad.models.folder import FILES, ModelFolder, find_model
from oddroad.writers.jobs import holds_results

if TYPE_CHECKING:
    from oddroad.calibration.teaching import Teaching
    from oddroad.events.folder import ScanFolder

HIGHEST_RATE, FALSE_ALARMS = 5.0, 0.02
_PICTURES_OF_A_SCAN = {"frames", "cards", "clips", "accepted", "kept"}


def adapt(
    footage: Annotated[
        list[Path],
        Argument(help="Normal driving: videos, bags or folders of images. Or the folders of reviewed scans."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The new model folder.")],
    false_alarms: Annotated[
        float, Option(min=0, help="On-path objects a frame that you accept.")
    ] = FALSE_ALARMS,
    labelled: Annotated[
        Path | None, Option(help="A folder of images/ and masks/ that are white on your drivable surface.")
    ] = None,
    topic: Annotated[list[str] | None, Option(help="The camera topic of a bag.")] = None,
    reviewed: Reviewed = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            help="The model to start from.",
            show_default="default, or the scan's own",
            rich_help_panel=options.PANEL,
        ),
    ] = None,
    ignore_mask: options.IgnoreMask = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a model to your camera, from a minute of footage with nothing odd in it, or teach it a scan's verdicts."""
    if DetectorOptions(device=device).device.startswith("cuda"):
        err.print("Adapting runs on the CPU.")
    if are_scans(footage, reviewed):
        refuse_for_scans(
            false_alarms=false_alarms != FALSE_ALARMS, labelled=labelled, topic=topic, ignore_mask=ignore_mask
        )
        return _teach(footage, reviewed, model, output, overwrite)

    from oddroad.calibration.adapting import MOST_FRAMES, Adapter
    from oddroad.calibration.labelled import read_labelled
    from oddroad.media.footage import Footage
    from oddroad.writers.output import claim_folder

    for path in footage:
        _refuse_scans(path)
    base, source = find_model(model or "default"), Footage(footage, topic or ())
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


def _teach(
    folders: list[Path], reviewed: Path | None, model: str | None, output: Path, overwrite: bool
) -> None:
    from oddroad.calibration.teaching import teach
    from oddroad.writers.output import claim_folder

    scans = [open_reviewed(folder, reviewed) for folder in folders]
    base = find_model(model) if model else _model_of(scans[-1][0])
    with (
        claim_folder(output, "model", writes=FILES, overwrite=overwrite) as claimed,
        claimed.writing_folder() as folder,
    ):
        teaching = teach(base, scans, folder)
    for line in _described(teaching, f"{output}: {base.name}"):
        out.print(printable(line), soft_wrap=True)
    threshold, own = scans[-1][0].summary["model"]["threshold"], base.info.decision.threshold
    if not math.isclose(threshold, own):
        say(f"its threshold stays at {own:.3g}; the scan's was {threshold:.3g}")
    if left_out := teaching.left_out:
        say(f"left out: {counted(len(left_out), 'verdict')} with no picture, such as {left_out[0].event.id}")
        raise Exit(1)


def _model_of(scan: "ScanFolder") -> ModelFolder:
    model = scan.summary["model"]
    name = model.get("source") or model["name"]
    try:
        return find_model(name)
    except UsageError:
        raise UsageError(
            f"{scan.path} was scanned with {name}, which is no model folder here: name one with --model"
        ) from None


def _described(teaching: "Teaching", subject: str) -> Iterator[str]:
    counts = Counter(one.verdict + " and added" * one.is_added for one in teaching.taught)
    verdicts = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
    earlier = f" It keeps {teaching.earlier:,} from before." if teaching.earlier else ""
    yield f"{subject}, taught {counted(len(teaching.taught), 'verdict')}: {verdicts}.{earlier}"
    held = teaching.held_out
    if len(teaching.taught) + teaching.earlier == 1:
        yield "One verdict leaves nothing to hold out."
    else:
        yield (
            "On the events of each recording, when taught without it:"
            if held.by_drive
            else "All are of one recording, so each event was held out alone, which flatters these figures:"
        )
        for title, count, of in (
            ("false alarms that go quiet", held.quiet, held.rejected),
            ("real things that are lost", held.lost, held.real),
            ("accepted things that are known, and so found more keenly", held.recognised, held.accepted),
        ):
            if of:
                yield f"  {title}: {count:,} of {of:,} ({count / of:.0%})"
    if held.rejected:
        yield "What looks like a rejected event now goes unreported. If one is real, dismiss it and adapt again."


def _refuse_scans(path: Path) -> None:
    """A scan's pictures are of the very things that must not become normal."""
    path = path.resolve()
    above = [one.parent for one in (path, *path.parents) if one.name in _PICTURES_OF_A_SCAN]
    below = [file.parent for file in path.rglob("scan.json")]
    for folder in (*above, *below):
        if holds_results(folder, "scan"):
            raise UsageError(
                f"{folder} is a scan, whose pictures show obstacles: "
                "name that folder alone to learn from its verdicts, or else ordinary footage"
            )
