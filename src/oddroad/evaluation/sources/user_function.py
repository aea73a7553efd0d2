"""A researcher's own method, named as `module:function` or `file.py:function`."""

import importlib
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.evaluation.metrics.frames import as_floats
from oddroad.evaluation.sources.score_files import as_score_map
from oddroad.media.arrays import as_array

_NAME = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>[\w.-]+)):(?P<function>[\w.]+)")


@dataclass(frozen=True)
class UserFunction:
    name: str
    function: Callable[[NDArray[np.uint8]], Any]

    def __call__(self, image: NDArray[np.uint8]) -> NDArray[np.floating]:
        with _users_code(f"{self.name} raised", OddroadError):
            # Copied, so that the function may change it.
            score = as_array(self.function(image.copy()))
        return as_floats(as_score_map(score, f"what {self.name} returned"))


def names_function(model: str) -> bool:
    return bool(_NAME.fullmatch(model)) and not Path(model).exists()


@contextmanager
def imported_function(name: str) -> Iterator[UserFunction]:
    """A module is looked for in the working directory first, as by `python -m`."""
    match = _NAME.fullmatch(name)
    if not match:
        raise UsageError(f"{name} is not of the form module:function")
    file = Path(match["file"]).absolute() if match["file"] else None
    if file and not file.is_file():
        raise UsageError(f"there is no file {match['file']}")
    with _importing_from(file.parent if file else Path.cwd()):
        with _users_code(f"{name} cannot be imported:", UsageError):
            module = importlib.import_module(file.stem if file else match["module"])
        if file and Path(module.__file__ or "").resolve() != file.resolve():
            raise UsageError(f"another module is named {file.stem}; rename {match['file']}")
        function: Any = module
        for part in match["function"].split("."):
            function = getattr(function, part, None)
        if not callable(function):
            raise UsageError(f"{module.__file__ or module.__name__} has no function {match['function']}")
        yield UserFunction(name, function)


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
        own = (__file__, importlib.__file__)
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename not in own and not frame.filename.startswith("<")
        ]
        place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
        raise error_type(f"{subject} {type(error).__name__}: {error}{place}") from error
