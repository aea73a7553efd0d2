"""From what `--model` names to a source of scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from oddroad.datasets.benchmarks.benchmark import Benchmark
from oddroad.detector import DetectorOptions
from oddroad.evaluation.sources.source import FileSource, FunctionSource, ModelSource, ScoreSource
from oddroad.evaluation.sources.store import prediction_store
from oddroad.evaluation.sources.user_function import imported_function, names_function
from oddroad.models.folder import INFO, bundled_names


def names_scores(model: str) -> bool:
    """A bundled model's name stays a name, even beside a folder of that name."""
    folder = Path(model)
    if model in bundled_names() or not folder.is_dir():
        return False
    return not (folder / INFO).exists() and not any(folder.glob("*.safetensors"))


def names_model(model: str) -> bool:
    return not names_function(model) and not names_scores(model)


def model_title(name: str, options: DetectorOptions) -> str:
    return f"{name} + inpaint filter" if options.inpaint_filter else name


@contextmanager
def open_model(options: DetectorOptions, *, cache: bool) -> Iterator[ModelSource]:
    detector = options.load()
    with prediction_store(lasting=cache) as store:
        yield ModelSource(detector, store, model_title(detector.name, options))


@contextmanager
def open_source(
    options: DetectorOptions, sets: Sequence[Benchmark], *, cache: bool, resize: bool
) -> Iterator[ScoreSource]:
    """Of the options, a function or saved scores take only the threshold. A `Path` is always saved scores."""
    model, threshold = options.model, options.threshold
    if isinstance(model, Path) or names_scores(model):
        yield FileSource(Path(model), sets, threshold=threshold, resize=resize)
    elif names_function(model):
        with imported_function(model) as function, prediction_store(lasting=False) as store:
            yield FunctionSource(function, store, threshold=threshold, resize=resize)
    else:
        with open_model(options, cache=cache) as source:
            yield source
