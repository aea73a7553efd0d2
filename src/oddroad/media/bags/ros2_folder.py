"""The folder of a ROS 2 bag: the parts that it holds, and those that it should."""

from pathlib import Path, PureWindowsPath

from oddroad.media.folders import is_hidden, natural_key

PART_ENDINGS = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
METADATA = "metadata.yaml"


def is_ros2_bag(folder: Path) -> bool:
    return (folder / METADATA).is_file() and bool(parts_in(folder) or _listed(folder))


def parts_in(folder: Path) -> list[Path]:
    files = {path for path in folder.iterdir() if path.name.endswith(PART_ENDINGS) and not is_hidden(path)}
    unpacked = {Path(f"{path}.zstd") for path in files}
    return sorted(files - unpacked, key=natural_key)


def missing_parts(folder: Path) -> list[Path]:
    """None if there are as many as it lists: then they were renamed."""
    listed, present = _listed(folder), {path.name.removesuffix(".zstd") for path in parts_in(folder)}
    return [folder / name for name in listed - present] if len(present) < len(listed) else []


def _listed(folder: Path) -> set[str]:
    """Empty if the metadata cannot be read, which costs no frame."""
    import yaml

    try:
        about = yaml.safe_load((folder / METADATA).read_bytes())["rosbag2_bagfile_information"]
        return {PureWindowsPath(name).name.removesuffix(".zstd") for name in about["relative_file_paths"]}
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return set()
