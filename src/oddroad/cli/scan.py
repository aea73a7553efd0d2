"""`oddroad scan`."""

import re
import shlex
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from oddroad.cli import options, tracking
from oddroad.cli.console import out, say
from oddroad.core.errors import UsageError
from oddroad.core.names import counted, printable
from oddroad.detector import DetectorOptions
from oddroad.scanning.settings import ScanSettings

if TYPE_CHECKING:
    from oddroad.events.event import Event
    from oddroad.events.folder import ScanFolder
    from oddroad.scanning.runner import Runner

_RAY_ADDRESS = re.compile(r"local|auto|ray://.+|[\w.:\[\]-]+:\d+")
_EVENTS_PRINTED = 10


class ScanCommand(TyperCommand):
    """Makes the value of `--ray` optional, which Typer cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--ray=local" if word == "--ray" and not _RAY_ADDRESS.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


@options.with_model_options(but=("rotate",))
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
        float | None, Option(help="The frame rate of image sequences.", show_default="separate photos")
    ] = None,
    top: Annotated[int, Option(help="How many events get pictures and go in the report.")] = ScanSettings.top,
    clips: Annotated[int | None, Option(min=0, help="How many of those get a clip.")] = ScanSettings.clips,
    thorough: Annotated[
        bool, Option("--thorough", help="Run the model on every sample, with no cheap pass before it.")
    ] = False,
    piece_seconds: Annotated[
        float, Option(help="The length of a unit of work, which is saved when done.")
    ] = ScanSettings.piece_seconds,
    reviewed: Annotated[Path | None, Option(help="A list of verdicts, exported from report.html.")] = None,
    ray: Annotated[
        str | None, Option(metavar="[ADDRESS]", help="Use Ray: on this machine, or the cluster at ADDRESS.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Ray workers.", show_default="one a GPU, or one for two cores")
    ] = None,
    min_frames: tracking.MinFrames = ScanSettings.min_frames,
    max_gap: tracking.MaxGap = ScanSettings.max_gap,
    camera: tracking.Camera = None,
    corridor: tracking.Corridor = ScanSettings.corridor,
    overwrite: options.Overwrite = False,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Mine recordings for events, and write a page to review them."""
    from oddroad.scanning.runner import LocalRunner

    if workers and not ray:
        raise UsageError("--workers needs --ray")
    settings = ScanSettings(
        min_frames,
        max_gap,
        camera,
        corridor,
        rate=rate,
        sequence_fps=sequence_fps,
        top=top,
        clips=clips or None,
        piece_seconds=piece_seconds,
        thorough=thorough,
    )
    try:
        with ExitStack() as session:
            runner: Runner = LocalRunner.of(detector_options, settings.skips_samples)
            if ray:
                from oddroad.scanning.ray_runner import RayRunner, runner_in_worker

                in_worker = partial(runner_in_worker, detector_options.anywhere(), settings.skips_samples)
                runner = session.enter_context(
                    RayRunner(in_worker, ray, workers, detector_options.device, say)
                )
            result = scan_and_publish(
                logs,
                output,
                runner,
                settings,
                topics=topic or (),
                reviewed=reviewed,
                overwrite=overwrite,
                notify=say,
            )
    except KeyboardInterrupt:
        say("interrupted; the same command continues from here" + ", without --overwrite" * overwrite)
        raise typer.Exit(130) from None
    print_scan(
        result, output, f" Open {output / 'report.html'}, or run: oddroad review {shlex.quote(str(output))}"
    )
    raise typer.Exit(1 if len(result.summary["problems"]) > len(result.summary["earlier_problems"]) else 0)


def scan_and_publish(
    paths: Iterable[Path],
    folder: Path,
    runner: "Runner",
    settings: ScanSettings | None = None,
    **options: Any,
) -> "ScanFolder":
    """Joins a scan to its ranking and its report. `options` are those of `scanning.job.scan`."""
    from oddroad.handover.publish import publish
    from oddroad.review.ranking import rank
    from oddroad.scanning import job

    found = job.scan(paths, folder, runner, settings, rank=rank, **options)
    found.summary["problems"] += publish(folder, after_scan=True)
    return found


def print_scan(result: "ScanFolder", output: Path, advice: str = "") -> None:
    summary = result.summary
    for problem in summary["problems"]:
        say("from an earlier scan: " * (problem in summary["earlier_problems"]) + problem)
    lines = [_line(event) for event in result.events[:_EVENTS_PRINTED]]
    problems = f", {counted(len(summary['problems']), 'problem')}" if summary["problems"] else ""
    blind_seconds = sum(end - start for entry in summary["recordings"] for start, end in entry["blind"])
    blind = f", blind for {blind_seconds:.1f} s" if blind_seconds else ""
    new = f"{count:,} new, " if (count := sum(event.new for event in result.events)) else ""
    timed = sum(entry["kind"] == "timed" for entry in summary["recordings"])
    photos = sum(entry["samples"] for entry in summary["recordings"] if entry["kind"] == "photos")
    scanned = " and ".join(counted(*one) for one in ((timed, "recording"), (photos, "photo")) if one[0])
    if accepted := sum(verdict.verdict == "accepted" for verdict in result.log.latest.values()):
        say(f"{counted(accepted, 'accepted event')} in {output / 'accepted'}")
    lines.append(
        f"{counted(summary['events'], 'event')}, {new}{summary['events_on_path']:,} on the path, in "
        f"{scanned or 'nothing'}{problems}{blind}.{advice}"
    )
    for line in lines:
        out.print(printable(line), soft_wrap=True)


def _line(event: "Event") -> str:
    moment = event.photo if event.time is None else f"{event.start:.1f}–{event.end:.1f} s"
    return (
        f"{event.rank:>3}  {'on path ' if event.on_path else 'off path'}  score {event.score:5.1f}  "
        f"{event.kind or '':<9}  {moment}  {event.source} {event.topic or ''}"
    ).rstrip()
