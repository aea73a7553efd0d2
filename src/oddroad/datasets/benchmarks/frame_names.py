"""Which frame a file belongs to. A frame's name is its path below the set's folder, without a suffix."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from oddroad.core.errors import OddroadError
from oddroad.media.folders import files_below
from oddroad.media.images.stills import IMAGE_SUFFIXES


def name_below(folder: Path, path: Path) -> str:
    """Without the suffix, and without the image's own in `NAME.jpg.npy`."""
    name = path.relative_to(folder).with_suffix("")
    return (name.with_suffix("") if name.suffix.lower() in IMAGE_SUFFIXES else name).as_posix()


def pictures_below(folder: Path, endings: Sequence[str] = ("",)) -> dict[str, Path]:
    return by_name(files_below(folder), endings, folder) if folder.is_dir() else {}


def by_name(
    paths: Iterable[Path], endings: Sequence[str] = ("",), below: Path | None = None
) -> dict[str, Path]:
    """The pictures whose name has one of the endings, by the name without it. By default that is the stem."""
    found: dict[str, Path] = {}
    for path in sorted(paths):
        if path.name.startswith(".") or path.suffix.lower() not in IMAGE_SUFFIXES:
            continue
        name = name_below(below, path) if below else path.stem
        if (ending := next((ending for ending in endings if name.endswith(ending)), None)) is not None:
            name = name.removesuffix(ending)
            found[name] = only_file(name, [found[name], path] if name in found else [path])
    return found


def only_file(frame: str, paths: Sequence[Path]) -> Path:
    if len(paths) > 1:
        raise OddroadError(f"{paths[0]} and {paths[1]} are both frame {frame}; rename or remove one")
    return paths[0]


def files_of_frames(
    frames: Collection[str], files: Mapping[Path, str], endings: Sequence[str] = ()
) -> dict[str, list[Path]]:
    """Gives each file, by its name, to the frame with the longest name that it ends in.

    Where the files lack the frames' subfolders, a stem that only one frame has is enough. A name that fits
    no frame is tried without each of the `endings`.
    """
    stems = Counter(PurePosixPath(frame).name for frame in frames)
    by_stem = {stem: frame for frame in frames if stems[stem := PurePosixPath(frame).name] == 1}
    folders = {folder for frame in frames for folder in frame.split("/")[:-1]}

    def candidates(name: str) -> Iterator[str | None]:
        for spelling in name, *map(name.removesuffix, endings):
            parts = spelling.split("/")
            yield from ("/".join(parts[start:]) for start in range(len(parts)))
            yield None if folders.intersection(parts[:-1]) else by_stem.get(parts[-1])

    found = defaultdict(list)
    for path, name in files.items():
        if frame := next((one for one in candidates(name) if one and one in frames), None):
            found[frame].append(path)
    return found
