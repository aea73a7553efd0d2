"""Inputs, told apart from the output that may lie among them."""

from collections.abc import Iterable
from pathlib import Path

from oddroad.core.errors import UsageError
from oddroad.media.folders import files_below
from oddroad.media.inputs import Found, find_inputs
from oddroad.writers.output import OutputFolder


def inputs_besides(output: OutputFolder, paths: Iterable[Path]) -> Found:
    """Passes over the files that oddroad wrote there, and no others. Naming only such files is refused."""
    paths = list(paths)
    for path in paths:
        if path.resolve().is_relative_to(output.path.resolve()) and _is_all_output(output, path):
            raise UsageError(f"{path} is oddroad's own output in {output.path}: name another output folder")
    return find_inputs(paths, skip=output.wrote)


def _is_all_output(output: OutputFolder, path: Path) -> bool:
    if not path.is_dir():
        return output.wrote(path)
    ours = map(output.wrote, files_below(path))
    return next(ours, False) and all(ours)
