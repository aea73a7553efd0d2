"""`oddroad evaluate`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from oddroad.cli import options
from oddroad.cli.console import out, say
from oddroad.cli.reviewed import Reviewed, are_scans, measure_scans, open_reviewed, refuse_for_scans
from oddroad.core.errors import UsageError, installed, needs_extra
from oddroad.core.names import strict_json
from oddroad.datasets.benchmarks.conventions import Coding, ComponentTrack, Protocol
from oddroad.detector import DetectorOptions

if TYPE_CHECKING:
    from oddroad.datasets.benchmarks.benchmark import Benchmark
    from oddroad.evaluation.measuring.report import Failure, Measurement

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_FAILURES_NAMED = 20

ProtocolOption = Annotated[
    Protocol, Option(help="exact ranks every pixel; smiyc bins scores as the SegmentMeIfYouCan toolkit does.")
]
TrackOption = Annotated[
    ComponentTrack | None,
    Option(help="Sets the smallest components that count. By default, the data set's own."),
]
_data_option = partial(Option, rich_help_panel="Data")
SplitOption = Annotated[str | None, _data_option(help="Such as validation, test or test-no-known.")]
LabelsOption = Annotated[
    Coding | None, _data_option(help="What the masks' values mean, where that is ambiguous.")
]
ImagesOption = Annotated[
    Path | None, _data_option(help="For Fishyscapes: the root of LostAndFound or Cityscapes.")
]
CacheOption = Annotated[bool, Option(help="Keep a model's results, and reuse those of earlier runs.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, with rates as fractions.")]
ResizeOption = Annotated[
    bool, Option("--resize-scores", help="Resize saved score maps, or a function's, to their frames' size.")
]


@options.with_model_options(but=("rotate", "surface"))
def evaluate(
    context: Context,
    dataset: Annotated[
        Path,
        Argument(
            help="A benchmark's folder, one with images/ and labels_masks/, one of ordinary frames, or a reviewed scan."
        ),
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
        _data_option(
            "--ordinary", help="Every picture is a frame with no anomaly, even if some look like labels."
        ),
    ] = False,
    reviewed: Reviewed = None,
    *,
    detector_options: DetectorOptions,
) -> None:
    """Measure a model, a module:function or saved scores on a labelled set. On ordinary frames, count false objects.

    On a reviewed scan, count the accepted things that a model keeps and the false alarms that it drops.
    """
    from oddroad.datasets.benchmarks.benchmark import Request, set_name
    from oddroad.datasets.benchmarks.layouts import recognise_layout
    from oddroad.datasets.benchmarks.mods import is_mods
    from oddroad.datasets.benchmarks.ordinary import open_ordinary
    from oddroad.evaluation.measuring.benchmark import measure, require_images, require_labels
    from oddroad.evaluation.measuring.mods import measure_mods
    from oddroad.evaluation.measuring.ordinary import measure_ordinary
    from oddroad.evaluation.measuring.submission import method_folder, write_submission
    from oddroad.evaluation.reporting.tables import mods_tables, ordinary_tables, report_tables
    from oddroad.evaluation.reporting.verdicts import verdict_tables
    from oddroad.evaluation.sources.opening import as_source, names_model, open_source
    from oddroad.evaluation.sources.source import ModelSource
    from oddroad.writers.output import claim_file, claim_folder

    def show(report: "Measurement", tables: object) -> None:
        if as_json:
            print(strict_json(report.as_json(), indent=2))
        else:
            out.print(tables)
        failures.extend(report.failed)

    model, given = str(detector_options.model), context.get_parameter_source("model")
    chosen = replace(detector_options, model=scores or as_source(model))
    is_model, is_saved = names_model(chosen.model), isinstance(chosen.model, Path)
    has_options = detector_options != DetectorOptions(model, threshold=detector_options.threshold)
    if scores and (has_options or (given is not None and given.name != "DEFAULT")):
        raise UsageError("--scores runs no model, so it cannot go with --model or its options")
    if not is_model and has_options:
        raise UsageError(f"{model} is none of oddroad's models, so it takes none of their options")
    if resize_scores and is_model:
        raise UsageError("--resize-scores needs --scores, or a function")
    if curves and curves.suffix.lower() not in _PICTURE_SUFFIXES:
        raise UsageError(f"--curves takes a file name that ends in {', '.join(_PICTURE_SUFFIXES)}")
    if curves and not installed("matplotlib"):
        raise needs_extra("--curves", "plots")
    for folder in dataset, scores:
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")

    needs_masks = any(
        [protocol is Protocol.SMIYC, track, curves, submission, resize_scores, split, labels, images]
    )
    failures: list[Failure] = []
    if are_scans([dataset], reviewed):
        refuse_for_scans(scores=scores, protocol=protocol is Protocol.SMIYC, track=track, curves=curves)
        refuse_for_scans(submission=submission, split=split, labels=labels, images=images, ordinary=ordinary)
        reports = measure_scans([open_reviewed(dataset, reviewed)], chosen)
        show(reports[0], verdict_tables(reports))
    elif is_mods(dataset) and not ordinary:
        if needs_masks or not (is_model or is_saved):
            raise UsageError(
                "MODS has its own protocol: it takes only a model, its options, --scores and --json"
            )
        on_mods = measure_mods(dataset, chosen)
        show(on_mods, mods_tables(on_mods))
    elif ordinary or not (benchmark := recognise_layout(Request(dataset, split, labels, images))):
        frames = open_ordinary(dataset, trusted=ordinary)
        if needs_masks or not is_model:
            raise UsageError(
                f"{dataset} has no labels, so only a model's false objects can be counted: "
                "it takes only a model, its options, --no-cache and --json"
            )
        for path in frames.recordings:
            say(f"{path} is left out: only single images are measured")
        with open_source(chosen, cache=cache) as source:
            assert isinstance(source, ModelSource)
            counted = measure_ordinary(frames, source)
        show(counted, ordinary_tables(counted))
    else:
        if not is_saved:
            require_images(benchmark)
        if not submission:
            require_labels(benchmark)
        with ExitStack() as stack:
            if curves and benchmark.samples:
                from oddroad.evaluation.reporting.curves import is_our_figure, write_curves

                picture = stack.enter_context(claim_file(curves, is_our_figure, overwrite))
            outputs = submission and stack.enter_context(claim_folder(submission, "submission", adds=True))
            source = stack.enter_context(open_source(chosen, [benchmark], cache=cache, resize=resize_scores))
            note_unlabelled(benchmark)
            if outputs:
                failures += write_submission(benchmark, source, outputs, track, overwrite=overwrite)
                say(f"Score files are in {outputs.path / method_folder(source.title)}")
            if benchmark.samples:
                report = measure(benchmark, source, protocol, track)
                show(report, report_tables(report))
                if curves:
                    write_curves(picture, report)
            else:
                say(f"Split {benchmark.split} has no labels, so nothing is measured")
    if failures:
        name_failures(set_name(dataset), list(dict.fromkeys(failures)))
        raise Exit(1)


def note_unlabelled(benchmark: "Benchmark") -> None:
    if benchmark.unlabelled and benchmark.samples:
        count = f"{benchmark.unlabelled} of {len(benchmark.frames)}"
        say(f"{benchmark.name}: {count} images have no labels and are left out")


def name_failures(subject: str, failures: Sequence["Failure"]) -> None:
    for failure in failures[:_FAILURES_NAMED]:
        say(str(failure))
    if failures:
        count = "1 frame failed and is" if len(failures) == 1 else f"{len(failures)} frames failed and are"
        rest = "; --json lists them all" if len(failures) > _FAILURES_NAMED else ""
        say(f"{subject}: {count} left out{rest}")
