"""`oddroad compare`."""

from collections import Counter
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddroad.cli import evaluate, options
from oddroad.cli.console import out, say
from oddroad.cli.reviewed import Reviewed, are_scans, measure_scans, open_reviewed, refuse_for_scans
from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.names import strict_json
from oddroad.datasets.benchmarks.conventions import Coding, Protocol
from oddroad.detector import DetectorOptions

if TYPE_CHECKING:
    from oddroad.datasets.benchmarks.benchmark import Benchmark
    from oddroad.evaluation.measuring.report import Report
    from oddroad.evaluation.sources.source import ScoreSource


@options.with_model_options(but=("model", "rotate", "surface"))
def compare(
    datasets: Annotated[
        list[Path], Argument(help="Labelled data sets or reviewed scans, as `evaluate` takes them.")
    ],
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            help="A model's name, folder or file; your own module:function; or a folder of scores. Repeat it.",
            rich_help_panel=options.PANEL,
        ),
    ] = None,
    scores: Annotated[list[Path] | None, Option(help="A folder of saved score maps. Repeat it.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for Markdown, CSV, JSON, curves and pictures.")
    ] = None,
    overwrite: options.Overwrite = False,
    pictures: Annotated[int, Option(min=0, max=20, help="Frames of each data set in the picture grid.")] = 2,
    worst: Annotated[
        int, Option(min=0, max=20, help="Worst frames to show, of each model and data set.")
    ] = 4,
    protocol: evaluate.ProtocolOption = Protocol.EXACT,
    track: evaluate.TrackOption = None,
    as_json: evaluate.JsonOption = False,
    resize_scores: evaluate.ResizeOption = False,
    cache: evaluate.CacheOption = True,
    split: evaluate.SplitOption = None,
    labels: evaluate.LabelsOption = None,
    images: evaluate.ImagesOption = None,
    reviewed: Reviewed = None,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Measure several models on several data sets, in one table."""
    from oddroad.evaluation.measuring.benchmark import measure, require_images
    from oddroad.evaluation.reporting.comparison import comparison_json, comparison_tables
    from oddroad.evaluation.reporting.comparison_folder import FILE_NAMES, ComparisonFolder
    from oddroad.evaluation.sources.opening import as_source, names_model, open_source
    from oddroad.writers.output import claim_folder

    def measure_everywhere(source: "ScoreSource", rival: str | Path) -> None:
        titles[source.title] += 1
        if titles[source.title] > 1:
            source.title += f" ({rival})"
        for benchmark in benchmarks:
            subject = f"{source.title} on {benchmark.name}"
            try:
                report = measure(benchmark, source, protocol, track, by_frame=folder is not None)
            except OddroadError as error:
                say(f"{subject}: {error}")
                continue
            evaluate.name_failures(subject, report.failed)
            say(f"{subject}: AP {report.pixels.ap:.1%}, FPR95 {report.pixels.fpr95:.2%}")
            reports.append(report)
            if folder:
                folder.add(report, benchmark, source)

    rivals = list(dict.fromkeys([*map(as_source, models or ()), *(scores or ())]))
    if not rivals:
        raise UsageError("name what to compare, with --model or --scores")
    if are_scans(datasets, reviewed):
        refuse_for_scans(output=output, scores=scores, protocol=protocol is Protocol.SMIYC, track=track)
        refuse_for_scans(split=split, labels=labels, images=images, resize_scores=resize_scores)
        return _compare_on_scans(datasets, reviewed, rivals, detector_options, as_json)
    if detector_options.ignore_mask and not all(map(names_model, rivals)):
        raise UsageError("--ignore-mask applies only to oddroad's models, so it would favour them")
    benchmarks = _open_all(datasets, split, labels, images)
    if not all(isinstance(one, Path) for one in rivals):
        for benchmark in benchmarks:
            require_images(benchmark)

    reports: list[Report] = []
    titles: Counter[str] = Counter()
    refusals: list[Exception] = []
    claim = (
        claim_folder(output, "compare", writes=FILE_NAMES, overwrite=overwrite) if output else nullcontext()
    )
    with claim as claimed:
        folder = claimed and ComparisonFolder(claimed, pictures, worst)
        for rival in rivals:
            with ExitStack() as stack:
                chosen = replace(detector_options, model=rival)
                try:
                    source = stack.enter_context(
                        open_source(chosen, benchmarks, cache=cache, resize=resize_scores)
                    )
                except (OddroadError, OSError) as error:
                    say(f"{error}" if str(rival) in str(error) else f"{rival}: {error}")
                    refusals.append(error)
                    continue
                measure_everywhere(source, rival)
                del source  # or it would still be in memory while the next one loads

        if not reports:
            raise Exit(2 if refusals and all(isinstance(error, UsageError) for error in refusals) else 1)
        if as_json:
            print(strict_json(comparison_json(reports), indent=2))
        else:
            out.print(comparison_tables(reports))
        if folder:
            say(folder.draw())
    if len(reports) < len(rivals) * len(benchmarks) or any(report.failed for report in reports):
        raise Exit(1)


def _compare_on_scans(
    folders: list[Path],
    reviewed: Path | None,
    rivals: list[str | Path],
    options: DetectorOptions,
    as_json: bool,
) -> None:
    from oddroad.evaluation.reporting.verdicts import differences, verdict_tables

    scans = [open_reviewed(folder, reviewed) for folder in {one.resolve(): one for one in folders}.values()]
    names, by_model, refusals = [Path(rival).name for rival in rivals], [], []
    for rival, name in zip(rivals, names, strict=True):
        title = str(rival) if names.count(name) > 1 else None
        try:
            by_model.append(measure_scans(scans, replace(options, model=rival), title))
        except (OddroadError, OSError) as error:
            say(f"{error}" if str(rival) in str(error) else f"{rival}: {error}")
            refusals.append(error)
    reports = [report for of_a_scan in zip(*by_model, strict=True) for report in of_a_scan]
    if not reports:
        raise Exit(2 if all(isinstance(error, UsageError) for error in refusals) else 1)
    if as_json:
        rows = [
            one.as_json() | {"differences": differences(one, reports[:row])}
            for row, one in enumerate(reports)
        ]
        print(strict_json(rows, indent=2))
    else:
        out.print(verdict_tables(reports))
    for report in by_model[0]:
        evaluate.name_failures(report.dataset, report.failed)
    if refusals or any(report.failed for report in reports):
        raise Exit(1)


def _open_all(
    roots: list[Path], split: str | None, coding: Coding | None, images: Path | None
) -> list["Benchmark"]:
    """Finds what is wrong with any data set before a model runs."""
    from oddroad.datasets.benchmarks.layouts import open_benchmark
    from oddroad.datasets.benchmarks.mods import is_mods
    from oddroad.evaluation.measuring.benchmark import require_labels

    benchmarks = []
    for root in {root.resolve(): root for root in roots}.values():
        if is_mods(root):
            raise UsageError(f"{root} is MODS, which has its own metrics; use `oddroad evaluate` on it")
        benchmark = open_benchmark(root, split=split, coding=coding, images=images)
        require_labels(benchmark)
        evaluate.note_unlabelled(benchmark)
        benchmarks.append(benchmark)
    names = Counter(benchmark.name for benchmark in benchmarks)
    return [replace(one, title=str(one.root)) if names[one.name] > 1 else one for one in benchmarks]
