"""`oddroad evaluate`."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import err, out
from oddroad.core.errors import UsageError
from oddroad.core.names import printable
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.detector import DetectorOptions
from oddroad.evaluation.protocol import Protocol

if TYPE_CHECKING:
    from oddroad.datasets.benchmarks.benchmark import Benchmark
    from oddroad.datasets.benchmarks.ordinary import OrdinaryFrames
    from oddroad.evaluation.report import Failure, Report

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_FAILURES_NAMED = 20

ProtocolOption = Annotated[
    Protocol, Option(help="exact ranks every pixel; smiyc bins scores as the SegmentMeIfYouCan toolkit does.")
]
TrackOption = Annotated[
    ComponentTrack | None,
    Option(help="Sets the smallest components that count. By default, the data set's own."),
]
SplitOption = Annotated[
    str | None, Option(help="Such as validation, test or test-no-known.", rich_help_panel="Data")
]
LabelsOption = Annotated[
    Coding | None,
    Option(help="What the masks' values mean, where that is ambiguous.", rich_help_panel="Data"),
]
ImagesOption = Annotated[
    Path | None,
    Option(help="For Fishyscapes: the root of LostAndFound or Cityscapes.", rich_help_panel="Data"),
]
CacheOption = Annotated[bool, Option(help="Keep a model's results, and reuse those of earlier runs.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, with rates as fractions.")]


@options.with_model_options()
def evaluate(
    context: Context,
    dataset: Annotated[
        Path,
        Argument(help="A benchmark's folder, one with images/ and labels_masks/, or one of ordinary frames."),
    ],
    scores: Annotated[
        Path | None, Option(help="Measure saved score maps (HDF5, NPY or PNG) in place of a model.")
    ] = None,
    protocol: ProtocolOption = Protocol.EXACT,
    track: TrackOption = None,
    as_json: JsonOption = False,
    curves: Annotated[Path | None, Option(help="Draw the curves in this PNG, SVG or PDF file.")] = None,
    submission: Annotated[
        Path | None, Option(help="Write SegmentMeIfYouCan score files for every frame under this folder.")
    ] = None,
    resize_scores: Annotated[
        bool, Option("--resize-scores", help="Resize saved score maps to their labels' size.")
    ] = False,
    cache: CacheOption = True,
    split: SplitOption = None,
    labels: LabelsOption = None,
    images: ImagesOption = None,
    ordinary: Annotated[
        bool,
        Option(
            "--ordinary",
            help="Every picture is a frame with no anomaly, even if some look like labels.",
            rich_help_panel="Data",
        ),
    ] = False,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Measure a model, or saved score maps, on a labelled data set. On ordinary frames, count false objects."""
    from oddroad.datasets.benchmarks.benchmark import Request
    from oddroad.datasets.benchmarks.layouts import recognise
    from oddroad.datasets.benchmarks.mods import is_mods
    from oddroad.datasets.benchmarks.ordinary import open_ordinary
    from oddroad.evaluation.measure import measure
    from oddroad.evaluation.sources import FileSource

    threshold = detector_options.threshold
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError("--threshold must be a finite number")
    model_source = context.get_parameter_source("model")
    names_model = model_source is not None and model_source.name != "DEFAULT"
    if scores and (names_model or detector_options != DetectorOptions(threshold=threshold) or submission):
        raise UsageError("--scores runs no model, so it cannot go with --model, its options or --submission")
    if resize_scores and not scores:
        raise UsageError("--resize-scores needs --scores")
    if curves and curves.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"--curves takes a file name that ends in {', '.join(_PICTURE_SUFFIXES)}")

    needs_masks = any(
        [protocol is Protocol.SMIYC, track, curves, submission, resize_scores, split, labels, images]
    )
    if is_mods(dataset) and not ordinary:
        if needs_masks:
            raise UsageError(
                "MODS has its own protocol: it takes only a model's options, --scores and --json"
            )
        _evaluate_mods(dataset, detector_options, scores, as_json)
        return

    if not dataset.is_dir():
        raise UsageError(f"{dataset} is not a folder")
    benchmark = None if ordinary else recognise(Request(dataset, split, labels, images))
    if not benchmark:
        frames = open_ordinary(dataset, trusted=ordinary)
        if needs_masks or scores:
            raise UsageError(
                f"{dataset} has no labels, so only a model's false objects can be counted: "
                "it takes only a model's options, --no-cache and --json"
            )
        _evaluate_ordinary(frames, detector_options, cache, as_json)
        return

    saved = FileSource(scores, threshold=threshold, resize=resize_scores) if scores else None
    if curves:
        refuse_overwriting(
            [curves], [*benchmark.files, *(saved.scores.files if saved else []), detector_options.ignore_mask]
        )
    note_unlabelled(benchmark)
    report: Report | None
    unwritten: list[Failure]
    if saved:
        report, unwritten = measure(benchmark, saved, protocol, track), []
    else:
        report, unwritten = _run_model(benchmark, detector_options, protocol, track, submission, cache)
    if report:
        _show(report, as_json, curves)
    _finish(benchmark.name, list(dict.fromkeys([*(report.failures if report else []), *unwritten])))


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in outputs:
        if path.resolve() in taken:
            raise UsageError(f"{path} is one of the inputs; write somewhere else")


def note_unlabelled(benchmark: "Benchmark") -> None:
    if benchmark.unlabelled and benchmark.samples:
        count = f"{benchmark.unlabelled} of {len(benchmark.frames)}"
        err.print(f"oddroad: {benchmark.name}: {count} images have no labels and are left out")


def name_failures(subject: str, failures: Sequence["Failure"]) -> None:

    for failure in failures[:_FAILURES_NAMED]:
        err.print(printable(f"oddroad: {failure}"))
    if failures:
        count = "1 frame failed and is" if len(failures) == 1 else f"{len(failures)} frames failed and are"
        rest = "; --json lists them all" if len(failures) > _FAILURES_NAMED else ""
        err.print(printable(f"oddroad: {subject}: {count} left out{rest}"))


def _run_model(
    benchmark: "Benchmark",
    detector_options: DetectorOptions,
    protocol: Protocol,
    track: ComponentTrack | None,
    submission: Path | None,
    keep_results: bool,
) -> tuple["Report | None", list["Failure"]]:
    """The report, unless this is a submission with no labels; and the frames that the submission lacks."""
    from oddroad.evaluation.measure import measure, require_images, require_labels
    from oddroad.evaluation.sources import ModelSource, model_title, result_cache
    from oddroad.evaluation.submission import method_folder, write_submission

    require_images(benchmark)
    if not submission:
        require_labels(benchmark)
    detector = detector_options.load()
    title = model_title(detector.name, inpaint_filter=detector_options.inpaint_filter)
    unwritten = []
    with result_cache(keep=keep_results) as cache:
        source = ModelSource(detector, cache, title)
        if submission:
            folder = method_folder(submission, title)
            unwritten = write_submission(benchmark, source, folder, track or benchmark.track)
            err.print(f"Score files are in {folder}")
        if not benchmark.samples:
            err.print(f"Split {benchmark.split} has no labels, so nothing is measured")
            return None, unwritten
        return measure(benchmark, source, protocol, track), unwritten


def _show(report: "Report", as_json: bool, curves: Path | None) -> None:
    from oddroad.evaluation.reporting.tables import report_tables

    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        out.print(report_tables(report))
    if curves:
        from oddroad.evaluation.reporting.curves import write_curves

        write_curves(curves, report)


def _evaluate_mods(root: Path, detector_options: DetectorOptions, masks: Path | None, as_json: bool) -> None:
    from oddroad.datasets.benchmarks.mods import read_mods
    from oddroad.evaluation.measure_mods import measure_detector, measure_masks
    from oddroad.evaluation.reporting.tables import mods_tables
    from oddroad.evaluation.sources import model_title

    samples = read_mods(root)
    if masks and detector_options.threshold is not None:
        raise UsageError("MODS predictions are masks, which take no --threshold")
    if masks:
        report = measure_masks(root, samples, masks)
    else:
        detector = detector_options.load()
        title = model_title(detector.name, inpaint_filter=detector_options.inpaint_filter)
        report = measure_detector(root, samples, detector, title)
    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        out.print(mods_tables(report))
    _finish(report.dataset, report.failures)


def _evaluate_ordinary(
    frames: "OrdinaryFrames", detector_options: DetectorOptions, keep_results: bool, as_json: bool
) -> None:
    from oddroad.evaluation.measure_ordinary import measure_ordinary
    from oddroad.evaluation.reporting.tables import ordinary_tables
    from oddroad.evaluation.sources import ModelSource, model_title, result_cache

    for path in frames.recordings:
        err.print(printable(f"oddroad: {path} is left out: only images are measured"))
    detector = detector_options.load()
    title = model_title(detector.name, inpaint_filter=detector_options.inpaint_filter)
    with result_cache(keep=keep_results) as cache:
        report = measure_ordinary(frames, ModelSource(detector, cache, title))
    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        out.print(ordinary_tables(report))
    _finish(report.dataset, report.failures)


def _finish(subject: str, failures: Sequence["Failure"]) -> None:
    name_failures(subject, failures)
    if failures:
        raise Exit(1)
