"""`oddroad scan`."""

import errno
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from oddroad.cli import options
from oddroad.cli.console import err, out
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import counted, printable
from oddroad.detector import DetectorOptions
from oddroad.scanning.settings import ScanSettings

if TYPE_CHECKING:
    from oddroad.scanning.job import ScanResult

_RAY_ADDRESS = re.compile(r"local|auto|ray://.+|[\w.:\[\]-]+:\d+")
_EVENTS_PRINTED = 10
_CONTINUE = "the same command continues from here"


class ScanCommand(TyperCommand):
    """Makes the value of `--ray` optional, which Typer cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--ray=local" if word == "--ray" and not _RAY_ADDRESS.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


@options.with_model_options()
def scan(
    logs: Annotated[
        list[Path],
        Argument(metavar="LOG", help="Videos, bags, MCAP files, image sequences, or folders of them."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into, and to continue from.")],
    rate: Annotated[float, Option(help="Frames to look at for each second.")] = ScanSettings.rate,
    topic: Annotated[
        list[str] | None, Option(help="A camera topic of a bag; repeat for more.", show_default="all")
    ] = None,
    sequence_fps: Annotated[
        float | None, Option(help="The frame rate of image sequences.", show_default="look at every image")
    ] = None,
    min_frames: Annotated[
        int, Option(help="Sightings in a row that make an event.")
    ] = ScanSettings.min_frames,
    max_gap: Annotated[
        float, Option(help="Seconds that a thing may go unseen in an event.")
    ] = ScanSettings.max_gap,
    top: Annotated[int, Option(help="How many events get pictures and go in the report.")] = ScanSettings.top,
    piece_seconds: Annotated[
        float, Option(help="The length of a unit of work, which is saved when done.")
    ] = ScanSettings.piece_seconds,
    reviewed: Annotated[
        Path | None, Option(help="A list exported from the report: write its accepted events as COCO.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Use Ray: on this machine, or the cluster at ADDRESS.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Ray workers.", show_default="one a GPU, or one for two cores")
    ] = None,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Mine recordings for events, and write a page to review them."""
    from oddroad.scanning import job
    from oddroad.scanning.ray_runner import RayRunner, load_in_worker, with_absolute_paths
    from oddroad.scanning.runner import LocalRunner, Runner

    if workers and not ray:
        raise UsageError("--workers needs --ray")
    settings = ScanSettings(rate, sequence_fps, min_frames, max_gap, top, piece_seconds)
    try:
        with ExitStack() as session:
            runner: Runner = LocalRunner(detector_options.load)
            if ray:
                load = partial(load_in_worker, with_absolute_paths(detector_options))
                runner = session.enter_context(
                    RayRunner(load, ray, workers, use_gpus=detector_options.device != "cpu")
                )
            result = job.scan(
                logs, output, runner, settings, topics=topic or (), reviewed=reviewed, notify=_say
            )
    except KeyboardInterrupt:
        _say(f"interrupted; {_CONTINUE}")
        raise typer.Exit(130) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OddroadError(
            f"cannot write to {output}: {error.strerror}; make room, and {_CONTINUE}"
        ) from error
    _print_result(result, output)
    raise typer.Exit(1 if result.summary["problems"] else 0)


def _say(message: str) -> None:
    err.print(printable(f"oddroad: {message}"))


def _print_result(result: "ScanResult", output: Path) -> None:
    summary = result.summary
    for problem in summary["problems"]:
        _say(problem)
    lines = [
        f"{event['rank']:>3}  {'on path ' if event['on_path'] else 'off path'}  score {event['score']:5.1f}  "
        f"{event['start']:.1f}–{event['end']:.1f} s  {event['source']} {event['topic'] or ''}".rstrip()
        for event in result.top_events[:_EVENTS_PRINTED]
    ]
    problems = f", {counted(len(summary['problems']), 'problem')}" if summary["problems"] else ""
    lines.append(
        f"{counted(summary['events'], 'event')}, {summary['events_on_path']:,} on the path, in "
        f"{counted(len(summary['recordings']), 'recording')}{problems}. Open {output / 'report.html'}"
    )
    for line in lines:
        out.print(printable(line), soft_wrap=True)
