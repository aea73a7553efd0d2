"""Anyone's saved score maps: HDF5, NPY or PNG, a file a frame."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest, short_digest
from oddroad.datasets.benchmarks.benchmark import Benchmark, BenchmarkSample, set_name
from oddroad.datasets.benchmarks.frame_names import files_of_frames, name_below
from oddroad.evaluation.sources.prediction import Prediction
from oddroad.evaluation.sources.source import Provenance, ScoreSource, at_label_size
from oddroad.media.arrays import check_size
from oddroad.media.folders import files_below
from oddroad.media.images.masks import read_score_picture

if TYPE_CHECKING:
    import h5py

_ARRAY_SUFFIXES = (".hdf5", ".h5", ".npy")


class FileSource(ScoreSource):
    """Finds a frame's file at any depth, as `NAME.hdf5` or `NAME.jpg.hdf5`."""

    def __init__(
        self, folder: Path, sets: Sequence[Benchmark], *, threshold: float | None, resize: bool
    ) -> None:
        if not folder.is_dir():
            raise UsageError(f"--scores: {folder} is not a folder")
        self.title, self.threshold, self._resize = str(folder), threshold, resize
        names = {
            path: name_below(folder, path)
            for path in files_below(folder)
            if path.suffix.lower() in (*_ARRAY_SUFFIXES, ".png")
        }
        if not names:
            raise UsageError(f"{folder} holds no scores: no .hdf5, .h5, .npy or .png file")
        self._by_frame: dict[tuple[str, Path | None], list[Path]] = {}
        users: dict[Path, Benchmark] = {}
        for benchmark in sets:
            for sample, paths in _files_of_samples(benchmark, names):
                self._by_frame[sample.name, sample.label_file] = paths
                if not (paths and sample.label_file):
                    continue
                if (other := users.setdefault(paths[0], benchmark)) is not benchmark:
                    raise UsageError(
                        f"{paths[0]} could be the scores of {other.name} or of {benchmark.name}; "
                        "put each set's in a subfolder of its name"
                    )

    def predict(self, sample: BenchmarkSample, labels: NDArray) -> Prediction:
        path = self._find(sample)
        return Prediction(at_label_size(read_scores(path), labels, str(path), resize=self._resize))

    def provenance(self, samples: Sequence[BenchmarkSample]) -> Provenance:
        digests = (file_digest(self._find(sample)) for sample in samples)
        return Provenance(self.title, scores_hash=short_digest(*digests))

    def _find(self, sample: BenchmarkSample) -> Path:
        paths = self._by_frame[sample.name, sample.label_file]
        if not paths:
            raise OddroadError(f"no score file in {self.title} has its name")
        if len(paths) > 1:
            raise OddroadError(f"both {paths[0]} and {paths[1]} could be its scores; keep one")
        return paths[0]


def _files_of_samples(
    benchmark: Benchmark, names: dict[Path, str]
) -> Iterator[tuple[BenchmarkSample, list[Path]]]:
    """A subfolder with the set's name holds its files, unless the set has such a subfolder itself."""
    subfolder = f"/{set_name(benchmark.root)}/"
    samples = benchmark.frames + benchmark.others
    frames = {name for frame in samples for name in (frame.name, frame.alias) if name}
    if not any(subfolder in f"/{frame}" for frame in frames):
        names = {path: name for path, name in names.items() if subfolder in f"/{name}"} or names
    by_name = files_of_frames({frame.name for frame in samples}, names)
    by_alias = files_of_frames(frames, names)
    for sample in samples:
        paths = by_name.get(sample.name) or by_alias.get(sample.alias or sample.name, [])
        # A PNG beside an array is most likely a picture of it.
        yield sample, [path for path in paths if path.suffix.lower() in _ARRAY_SUFFIXES] or paths


def read_scores(path: Path) -> NDArray:
    """An H×W array of real numbers, as stored."""
    try:
        match path.suffix.lower():
            case ".png":
                return read_score_picture(path)
            case ".npy":
                return as_score_map(np.lib.format.open_memmap(path, mode="r"), path)
            case _:
                return _read_hdf5(path)
    except (OSError, ValueError, EOFError) as error:
        raise OddroadError(f"{path} is not a readable array of numbers") from error


def _read_hdf5(path: Path) -> NDArray:
    import h5py

    with h5py.File(path, "r") as file:
        stored = file.get("value" if len(file) != 1 else next(iter(file)))
        if not isinstance(stored, h5py.Dataset):
            raise OddroadError(f"{path} has no dataset named value")
        return as_score_map(stored, path)


def as_score_map(stored: "NDArray | h5py.Dataset", origin: object) -> NDArray:
    """Checks the shape before any value is read."""
    shape = stored.shape or ()
    sides = shape if len(shape) == 2 else tuple(side for side in shape if side != 1)
    if len(sides) != 2 or stored.dtype.kind not in "buif":
        raise OddroadError(f"{origin} holds {stored.dtype} of shape {shape}, not H×W numbers")
    check_size(sides[1], sides[0])
    return np.array(stored).reshape(sides)
