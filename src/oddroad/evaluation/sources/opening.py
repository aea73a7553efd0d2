"""From what `--model` names to a source of scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from oddroad.core.cache import Cache
from oddroad.datasets.benchmarks.benchmark import Benchmark
from oddroad.detector import DetectorOptions
from oddroad.evaluation.metrics.scratch import scratch_parent
from oddroad.evaluation.sources.prediction import PredictionStore
from oddroad.evaluation.sources.score_files import FileSource
from oddroad.evaluation.sources.source import ModelSource, ScoreSource
from oddroad.evaluation.sources.user_function import FunctionSource, imported_function, names_function
from oddroad.models.folder import INFO, bundled_names


def as_source(model: str) -> str | Path:
    """A `Path` if it names saved scores. A bundled model's name stays a name, even beside a folder of that name."""
    folder = Path(model)
    is_model = model in bundled_names() or (folder / INFO).exists() or any(folder.glob("*.safetensors"))
    return folder if folder.is_dir() and not is_model else model


def names_model(source: str | Path) -> bool:
    return isinstance(source, str) and not names_function(source)


@contextmanager
def open_source(
    options: DetectorOptions, sets: Sequence[Benchmark] = (), *, cache: bool = True, resize: bool = False
) -> Iterator[ScoreSource]:
    """Of the options, a function or saved scores take only the threshold. Saved scores are named by a `Path`."""
    model, threshold = options.model, options.threshold
    with TemporaryFile(dir=scratch_parent()) as scratch:
        if isinstance(model, Path):
            yield FileSource(model, sets, threshold=threshold, resize=resize)
        elif names_function(model):
            with imported_function(model) as function:
                yield FunctionSource(model, function, PredictionStore(scratch, None), threshold, resize)
        else:
            yield ModelSource(options, PredictionStore(scratch, Cache("results") if cache else None))
