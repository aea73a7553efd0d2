"""`oddroad evaluate`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import out, say
from oddroad.core.errors import UsageError, installed, needs_extra
from oddroad.core.names import strict_json
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack
from oddroad.detector import DetectorOptions
from oddroad.evaluation.metrics.protocol import Protocol

if TYPE_CHECKING:
    from oddroad.datasets.benchmarks.benchmark import Benchmark
    from oddroad.datasets.benchmarks.ordinary import OrdinaryFrames
    from oddroad.evaluation.measuring.report import Failure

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


ResizeOption = Annotated[
    bool, Option("--resize-scores", help="Resize saved score maps, or a function's, to their labels' size.")
]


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
    overwrite: options.Overwrite = False,
    resize_scores: ResizeOption = False,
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
    """Measure a model, a module:function or saved scores on a labelled set. On ordinary frames, count false objects."""
    from oddroad.datasets.benchmarks.benchmark import Request
    from oddroad.datasets.benchmarks.layouts import recognise_layout
    from oddroad.datasets.benchmarks.mods import is_mods
    from oddroad.datasets.benchmarks.ordinary import open_ordinary
    from oddroad.evaluation.sources.opening import names_model, names_scores

    model, given = str(detector_options.model), context.get_parameter_source("model")
    is_model = not scores and names_model(model)
    has_options = detector_options != DetectorOptions(model, threshold=detector_options.threshold)
    if scores and (has_options or submission or (given is not None and given.name != "DEFAULT")):
        raise UsageError("--scores runs no model, so it cannot go with --model, its options or --submission")
    if not is_model and (has_options or submission):
        raise UsageError(
            f"{model} is none of oddroad's models, so it takes neither their options nor --submission"
        )
    if resize_scores and is_model:
        raise UsageError("--resize-scores needs --scores, or a function")
    if curves and curves.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"--curves takes a file name that ends in {', '.join(_PICTURE_SUFFIXES)}")
    if curves and not installed("matplotlib"):
        raise needs_extra("--curves", "plots")
    if not dataset.is_dir():
        raise UsageError(f"{dataset} is not a folder")
    scores = scores or (Path(model) if names_scores(model) else None)

    needs_masks = any(
        [protocol is Protocol.SMIYC, track, curves, submission, resize_scores, split, labels, images]
    )
    if is_mods(dataset) and not ordinary:
        if needs_masks or not (is_model or scores):
            raise UsageError(
                "MODS has its own protocol: it takes only a model, its options, --scores and --json"
            )
        _evaluate_mods(dataset, detector_options, scores, as_json)
    elif not ordinary and (benchmark := recognise_layout(Request(dataset, split, labels, images))):
        outputs = _Outputs(as_json, curves, submission, overwrite)
        source_options = replace(detector_options, model=scores) if scores else detector_options
        _evaluate_labelled(
            benchmark, source_options, protocol, track, outputs, cache=cache, resize=resize_scores
        )
    else:
        frames = open_ordinary(dataset, trusted=ordinary)
        if needs_masks or not is_model:
            raise UsageError(
                f"{dataset} has no labels, so only a model's false objects can be counted: "
                "it takes only a model, its options, --no-cache and --json"
            )
        _evaluate_ordinary(frames, detector_options, cache, as_json)


@dataclass(frozen=True)
class _Outputs:
    as_json: bool
    curves: Path | None
    submission: Path | None
    overwrite: bool


def note_unlabelled(benchmark: "Benchmark") -> None:
    if benchmark.unlabelled and benchmark.samples:
        count = f"{benchmark.unlabelled} of {len(benchmark.frames)}"
        say(f"{benchmark.name}: {count} images have no labels and are left out")


def name_failures(subject: str, failures: Sequence["Failure"]) -> None:

    for failure in failures[:_FAILURES_NAMED]:
        say(f"{failure}")
    if failures:
        count = "1 frame failed and is" if len(failures) == 1 else f"{len(failures)} frames failed and are"
        rest = "; --json lists them all" if len(failures) > _FAILURES_NAMED else ""
        say(f"{subject}: {count} left out{rest}")


def _evaluate_labelled(
    benchmark: "Benchmark",
    source_options: DetectorOptions,
    protocol: Protocol,
    track: ComponentTrack | None,
    outputs: _Outputs,
    *,
    cache: bool,
    resize: bool,
) -> None:
    from oddroad.evaluation.measuring.benchmark import measure, require_images, require_labels
    from oddroad.evaluation.measuring.submission import method_folder, write_submission
    from oddroad.evaluation.reporting.tables import report_tables
    from oddroad.evaluation.sources.opening import open_source
    from oddroad.evaluation.sources.source import ModelSource
    from oddroad.writers.output import claim_file, claim_folder

    if not isinstance(source_options.model, Path):
        require_images(benchmark)
    if not outputs.submission:
        require_labels(benchmark)
    failures = []
    with ExitStack() as stack:
        curves = submission = None
        if outputs.curves:
            from oddroad.evaluation.reporting.curves import is_our_figure, write_curves

            curves = stack.enter_context(claim_file(outputs.curves, is_our_figure, outputs.overwrite))
        if outputs.submission:
            submission = stack.enter_context(claim_folder(outputs.submission, "submission", adds=True))
        source = stack.enter_context(open_source(source_options, [benchmark], cache=cache, resize=resize))
        note_unlabelled(benchmark)
        if submission and isinstance(source, ModelSource):
            chosen = track or benchmark.track
            failures += write_submission(benchmark, source, submission, chosen, overwrite=outputs.overwrite)
            say(f"Score files are in {submission.path / method_folder(source.title)}")
        if benchmark.samples:
            report = measure(benchmark, source, protocol, track)
            failures += report.failures
            _show(report.as_json() if outputs.as_json else report_tables(report))
            if curves:
                with curves.writing() as scratch:
                    write_curves(scratch, report)
        else:
            say(f"Split {benchmark.split} has no labels, so nothing is measured")
    _finish(benchmark.name, list(dict.fromkeys(failures)))


def _evaluate_mods(root: Path, detector_options: DetectorOptions, masks: Path | None, as_json: bool) -> None:
    from oddroad.datasets.benchmarks.mods import read_mods
    from oddroad.evaluation.measuring.mods import measure_detector, measure_masks
    from oddroad.evaluation.reporting.tables import mods_tables
    from oddroad.evaluation.sources.opening import model_title

    samples = read_mods(root)
    if masks and detector_options.threshold is not None:
        raise UsageError("MODS predictions are masks, which take no --threshold")
    if masks:
        report = measure_masks(root, samples, masks)
    else:
        detector = detector_options.load()
        report = measure_detector(root, samples, detector, model_title(detector.name, detector_options))
    _show(report.as_json() if as_json else mods_tables(report))
    _finish(report.dataset, report.failures)


def _evaluate_ordinary(
    frames: "OrdinaryFrames", detector_options: DetectorOptions, cache: bool, as_json: bool
) -> None:
    from oddroad.evaluation.measuring.ordinary import measure_ordinary
    from oddroad.evaluation.reporting.tables import ordinary_tables
    from oddroad.evaluation.sources.opening import open_model

    for path in frames.recordings:
        say(f"{path} is left out: only single images are measured")
    with open_model(detector_options, cache=cache) as source:
        report = measure_ordinary(frames, source)
    _show(report.as_json() if as_json else ordinary_tables(report))
    _finish(report.dataset, report.failures)


def _show(content: object) -> None:
    if isinstance(content, dict):
        print(strict_json(content, indent=2))
    else:
        out.print(content)


def _finish(subject: str, failures: Sequence["Failure"]) -> None:
    name_failures(subject, failures)
    if failures:
        raise Exit(1)
