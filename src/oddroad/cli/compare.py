"""`oddroad compare`."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddroad.cli import evaluate, options
from oddroad.cli.console import err, out
from oddroad.core.errors import OddroadError, UsageError
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.detector import DetectorOptions
from oddroad.evaluation.protocol import Protocol

if TYPE_CHECKING:
    from oddroad.datasets.benchmarks.benchmark import Benchmark
    from oddroad.evaluation.report import Report
    from oddroad.evaluation.reporting.comparison_folder import ComparisonFolder
    from oddroad.evaluation.sources import ScoreSource


@options.with_model_options(but=("model",))
def compare(
    datasets: Annotated[list[Path], Argument(help="Labelled data sets, as `evaluate` takes them.")],
    models: Annotated[
        list[str],
        Option(
            "--model", "-m", help="A model's name, folder or file. Repeat it.", rich_help_panel=options.PANEL
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for Markdown, CSV, JSON, curves and pictures.")
    ] = None,
    pictures: Annotated[int, Option(min=0, max=20, help="Frames of each data set in the picture grid.")] = 2,
    protocol: evaluate.ProtocolOption = Protocol.EXACT,
    track: evaluate.TrackOption = None,
    as_json: evaluate.JsonOption = False,
    cache: evaluate.CacheOption = True,
    split: evaluate.SplitOption = None,
    labels: evaluate.LabelsOption = None,
    images: evaluate.ImagesOption = None,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Measure several models on several data sets, in one table."""
    from oddroad.evaluation.reporting.comparison import comparison_tables
    from oddroad.evaluation.reporting.comparison_folder import FILE_NAMES, ComparisonFolder
    from oddroad.evaluation.sources import ModelSource, model_title, result_cache

    benchmarks = _open_all(datasets, split, labels, images)
    folder = None
    if output:
        inputs = [
            detector_options.ignore_mask,
            *(path for benchmark in benchmarks for path in benchmark.files),
        ]
        evaluate.refuse_overwriting([output / name for name in FILE_NAMES], inputs)
        folder = ComparisonFolder(output, pictures)

    models = list(dict.fromkeys(models))
    reports: list[Report] = []
    names: Counter[str] = Counter()
    refusals: list[Exception] = []
    with result_cache(keep=cache) as results:
        for model in models:
            try:
                detector = replace(detector_options, model=model).load()
            except (OddroadError, OSError) as error:
                err.print(f"oddroad: {model}: {error}")
                refusals.append(error)
                continue
            names[detector.name] += 1
            name = detector.name if names[detector.name] == 1 else f"{detector.name} ({model})"
            title = model_title(name, inpaint_filter=detector_options.inpaint_filter)
            reports += _measure_all(
                ModelSource(detector, results, title), title, benchmarks, protocol, track, folder
            )
            del detector  # or it would still be in memory while the next one loads

    if not reports:
        raise Exit(2 if refusals and all(isinstance(error, UsageError) for error in refusals) else 1)
    if as_json:
        print(json.dumps([report.as_json() for report in reports], indent=2))
    else:
        out.print(comparison_tables(reports))
    if folder:
        folder.draw()
        err.print(f"Tables and pictures are in {output}")
    if len(reports) < len(models) * len(benchmarks) or any(report.failures for report in reports):
        raise Exit(1)


def _open_all(
    roots: list[Path], split: str | None, coding: Coding | None, images: Path | None
) -> list["Benchmark"]:
    """Finds what is wrong with any data set before a model runs."""
    from oddroad.datasets.benchmarks.layouts import open_benchmark
    from oddroad.datasets.benchmarks.mods import is_mods
    from oddroad.evaluation.measure import require_images, require_labels

    benchmarks = []
    for root in {root.resolve(): root for root in roots}.values():
        if is_mods(root):
            raise UsageError(f"{root} is MODS, which has its own metrics; use `oddroad evaluate` on it")
        benchmark = open_benchmark(root, split=split, coding=coding, images=images)
        require_labels(benchmark)
        require_images(benchmark)
        evaluate.note_unlabelled(benchmark)
        benchmarks.append(benchmark)
    names = Counter(benchmark.name for benchmark in benchmarks)
    return [replace(one, title=str(one.root)) if names[one.name] > 1 else one for one in benchmarks]


def _measure_all(
    source: "ScoreSource",
    title: str,
    benchmarks: list["Benchmark"],
    protocol: Protocol,
    track: ComponentTrack | None,
    folder: "ComparisonFolder | None",
) -> list["Report"]:
    from oddroad.evaluation.measure import measure

    reports = []
    for benchmark in benchmarks:
        subject = f"{title} on {benchmark.name}"
        try:
            report = measure(benchmark, source, protocol, track)
        except OddroadError as error:
            err.print(f"oddroad: {subject}: {error}")
            continue
        evaluate.name_failures(subject, report.failures)
        err.print(f"{subject}: AP {report.pixels.ap:.1%}, FPR95 {report.pixels.fpr95:.2%}")
        reports.append(report)
        if folder:
            folder.add(report, benchmark, source)
    return reports
