"""CVAT's XML 1.1, for images and for video."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from oddroad.core.errors import OddroadError
from oddroad.core.masks import Mask, resized
from oddroad.core.overlay import encode_jpeg
from oddroad.datasets.annotations import shapes
from oddroad.datasets.annotations.image_index import ImageIndex
from oddroad.datasets.annotations.picture import AnnotatedPicture, Annotation
from oddroad.datasets.annotations.sampling import evenly
from oddroad.media.arrays import check_size
from oddroad.media.inputs import find_inputs, open_recordings
from oddroad.media.recording import LazyFrame

_FRAME_NAME = re.compile(r"frame_(\d{6,})")
_LONGEST_TASK = 10**7


def read_cvat(path: Path, images: ImageIndex) -> Iterator[AnnotatedPicture]:
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    if root.find("image") is None:
        yield from _read_tracks(path, root, images)
    elif images.source.is_file():
        by_number = {int(one.attrib["id"]): _in_image(path, one) for one in root.findall("image")}
        yield from _from_video(by_number, _size(root.findall("image")[0].attrib), images)
    else:
        for image in root.findall("image"):
            size, split = _size(image.attrib), image.get("subset", "")
            yield images.annotated(image.attrib["name"], path, _in_image(path, image), size, split)


def _size(values: Mapping[str, str | None]) -> tuple[str | None, str | None]:
    return values.get("height"), values.get("width")


def _in_image(path: Path, image: Element) -> list[Annotation]:
    return [
        Annotation(f"{path.name}, image {image.get('id')}", shape.attrib["label"], partial(_draw, shape))
        for shape in image
        if shape.tag != "tag"
    ]


def _read_tracks(path: Path, root: Element, images: ImageIndex) -> Iterator[AnnotatedPicture]:
    if root.find("meta/project") is not None:
        raise ValueError("a project's tracks do not name their frames; export it as CVAT for images")
    first, last = (int(root.findtext(f"meta/*/{name}_frame") or 0) for name in ("start", "stop"))
    step = int((root.findtext("meta/*/frame_filter") or "step=1").removeprefix("step="))
    if len(task := range(first, last + 1, step)) > _LONGEST_TASK:
        raise ValueError(f"it has over {_LONGEST_TASK:,} frames")
    drawn: dict[int, list[Annotation]] = defaultdict(list)
    # CVAT writes out what it interpolates. Other tools leave it out, and those frames are not empty.
    between: set[int] = set()
    for track in root.findall("track"):
        own = {int(shape.attrib["frame"]): shape for shape in track if shape.tag != "attribute"}
        frames = sorted(own)
        for number, end in zip(frames, [*frames[1:], last + 1], strict=False):
            if own[number].get("outside") != "1":
                origin = f"{path.name}, track {track.get('id')}"
                drawn[number].append(Annotation(origin, track.attrib["label"], partial(_draw, own[number])))
                between.update(range(max(number + 1, first), min(end, last + 1)))
    by_number = {number: drawn.get(number, []) for number in sorted({*task, *drawn} - between)}
    size = _size({side.tag: side.text for side in root.findall(".//original_size/*")})
    if images.source.is_file():
        yield from _from_video(by_number, size, images)
        return
    files = _numbered(images.files, task)
    # Only a video's frames are all of the size that the task gives.
    own_size = size if all(_FRAME_NAME.fullmatch(file.stem) for file in images.files) else None
    for number, annotations in by_number.items():
        if number in files:
            yield images.of_file(files[number], annotations, own_size)
        elif annotations:
            yield images.annotated(f"frame_{number:06}", path, annotations)


def _numbered(files: Collection[Path], task: range) -> dict[int, Path]:
    """A video's frames have their numbers in their names. Other pictures count in the order of theirs."""
    named = {int(match[1]): file for file in files if (match := _FRAME_NAME.fullmatch(file.stem))}
    if len(named) == len(files) and (len(files) != len(task) or named.keys() == set(task)):
        return named
    if len(files) != len(task):
        raise ValueError(
            f"its tracks go by the order of {len(task)} pictures, and there are {len(files)}; "
            "give just those with --images, or export it as CVAT for images"
        )
    return dict(zip(task, sorted(files, key=Path.as_posix), strict=True))


def _from_video(
    by_number: Mapping[int, list[Annotation]], size: tuple[str | None, str | None], images: ImageIndex
) -> Iterator[AnnotatedPicture]:
    opened = open_recordings(find_inputs([images.source]).inputs)
    if len(opened.recordings) != 1:
        raise OddroadError(next(iter(opened.failures.values()), f"{images.source} is not one video"))
    wanted = set(evenly(list(by_number), lambda number: bool(by_number[number])))
    with closing(opened.recordings[0].lazy_frames(0, math.inf)) as frames:
        for number, frame in enumerate(one for one in frames if isinstance(one, LazyFrame)):
            if number in wanted:
                wanted.remove(number)
                image, file = frame.decode().image, images.scratch / f"frame_{number:06}.jpg"
                stored = tuple(int(side or 0) for side in size[::-1])
                if min(stored) > 0 and (stored[0] == image.shape[1] or stored[1] == image.shape[0]):
                    check_size(*stored)
                    image = resized(image, stored[::-1])  # CVAT does not stretch a video to square pixels
                file.write_bytes(encode_jpeg(image, 95))
                yield images.of_file(file, by_number[number], size)
            if not wanted:
                return
    if wanted:
        raise ValueError(f"it has labels for frame {max(wanted)}, and {images.source} ends before that")


def _draw(shape: Element, size: shapes.Size) -> Mask:
    def values(*names: str) -> list[str]:
        return [shape.attrib[name] for name in names]

    match shape.tag:
        case "box":
            return shapes.box(values("xtl", "ytl", "xbr", "ybr"), size, shape.get("rotation", 0))
        case "ellipse":
            return shapes.ellipse(values("cx", "cy"), values("rx", "ry"), size, shape.get("rotation", 0))
        case "polygon":
            return shapes.polygon(re.split("[,;]", shape.attrib["points"]), size)
        case "mask":
            height, width = map(int, values("height", "width"))
            if height * width > 4 * size[0] * size[1]:
                raise ValueError("its mask is larger than the picture")
            patch = shapes.runs(shape.attrib["rle"].split(","), (height, width))
            return shapes.placed(patch, values("left", "top"), size)
    raise shapes.NoAreaError(shape.tag)
