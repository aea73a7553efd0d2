"""A drive past scenery that moves, and ways to cut it into files."""

from itertools import pairwise

import cv2
import numpy as np
from media.synthetic import MAGENTA, jpeg_entry, write_messages, write_tracks

FPS = 10


def moving_drive(seconds, things=(), seed=0):
    """Grey frames, FPS a second. `things` are (start, end, box), in magenta."""
    count = round(seconds * FPS)
    coarse = np.random.default_rng(seed).integers(30, 200, (4, 8 + count // 16), dtype=np.uint8)
    scenery = cv2.resize(coarse, None, fx=16, fy=16, interpolation=cv2.INTER_CUBIC)
    frames = [np.dstack(3 * [scenery[:, index : index + 96]]) for index in range(count)]
    for start, end, (x0, y0, x1, y1) in things:
        for frame in frames[round(start * FPS) : round(end * FPS)]:
            frame[y0:y1, x0:x1] = MAGENTA
    return frames


def write_parts(folder, frames, cuts, name="{:04d}.mp4", overlap=0):
    """Videos or, by the suffix, the parts of a bag with no metadata. `cuts` and `overlap` count frames."""
    folder.mkdir(exist_ok=True)
    paths = []
    for number, (first, end) in enumerate(pairwise([0, *cuts, len(frames)])):
        paths.append(path := folder / name.format(number))
        entries = (jpeg_entry(frames[index], index / FPS) for index in range(first, end))
        if path.suffix == ".bag":
            write_messages(path, entries)
        elif path.suffix == ".db3":
            bag = write_messages(folder.parent / f"{folder.name}-{path.stem}", entries)
            next(bag.glob("*.db3")).rename(path)
        else:
            write_tracks(path, frames[max(0, first - overlap) : end])
    return paths
