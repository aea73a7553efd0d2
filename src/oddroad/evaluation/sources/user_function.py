"""A researcher's own method, named as `module:function` or `file.py:function`."""

import hashlib
import importlib
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import short_digest
from oddroad.datasets.benchmarks.benchmark import BenchmarkSample
from oddroad.evaluation.metrics.frames import as_floats
from oddroad.evaluation.sources.prediction import Prediction, PredictionStore
from oddroad.evaluation.sources.score_files import as_score_map
from oddroad.evaluation.sources.source import Provenance, ScoreSource, at_label_size, require_one_size
from oddroad.media.arrays import as_array

_NAME = re.compile(r"(.+\.py|[\w.-]+):[\w.]+")


@dataclass
class FunctionSource(ScoreSource):
    """Its store must last for one run only: nobody can tell which files and settings a function reads."""

    title: str
    function: Callable[[NDArray[np.uint8]], Any]
    store: PredictionStore
    threshold: float | None
    resize: bool
    _score_digests: dict[str, str] = field(default_factory=dict)

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        def run() -> Prediction:
            image = sample.image()
            require_one_size(image[..., 0], labels, "the image")
            started = time.perf_counter()
            with _users_code(f"{self.title} raised", OddroadError):
                returned = as_array(self.function(image.copy()))  # copied, so that the function may change it
            score = as_floats(as_score_map(returned, f"what {self.title} returned"))
            seconds = time.perf_counter() - started
            self._score_digests[sample.image_digest] = hashlib.sha256(score.tobytes()).hexdigest()
            return Prediction(score, None, seconds)

        prediction = self.store.get_or_make(sample.image_digest, run)
        score = at_label_size(prediction.score, labels, f"the score of {self.title}", resize=self.resize)
        return replace(prediction, score=score)

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        digests = (self._score_digests[sample.image_digest] for sample in samples)
        return Provenance(self.title, runtime="python", scores_hash=short_digest(*digests))


def names_function(model: str) -> bool:
    return bool(_NAME.fullmatch(model)) and not Path(model).exists()


@contextmanager
def imported_function(name: str) -> Iterator[Callable[..., Any]]:
    """A module is looked for in the working directory first, as by `python -m`."""
    place, _, attribute = name.rpartition(":")
    file = Path(place).absolute() if place.endswith(".py") else None
    if file and not file.is_file():
        raise UsageError(f"there is no file {place}")
    with _importing_from(file.parent if file else Path.cwd()):
        with _users_code(f"{name} cannot be imported:", UsageError):
            module = importlib.import_module(file.stem if file else place)
        if file and Path(module.__file__ or "").resolve() != file.resolve():
            raise UsageError(f"another module is named {file.stem}; rename {place}")
        function: Any = module
        for part in attribute.split("."):
            function = getattr(function, part, None)
        if not callable(function):
            raise UsageError(f"{module.__file__ or module.__name__} has no function {attribute}")
        yield function


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Afterwards the folder's modules are forgotten, so that the next method may use the same names."""
    known, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    # Python would trust its bytecode after an edit that keeps the file's size and its time in seconds.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in set(sys.modules) - known:
            package, file = folder / name.partition(".")[0], getattr(sys.modules[name], "__file__", None)
            if file and (Path(file).is_relative_to(package) or Path(file) == package.with_suffix(".py")):
                del sys.modules[name]
        sys.dont_write_bytecode = wrote_bytecode
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


@contextmanager
def _users_code(subject: str, error_type: type[OddroadError]) -> Iterator[None]:
    """Keeps its prints out of `--json`, and turns whatever it raises into one line that says where."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        ours = (__file__, importlib.__file__)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename not in ours and not frame.filename.startswith("<")
        ]
        place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
        raise error_type(f"{subject} {type(error).__name__}: {error}{place}") from error
