"""Proposes lines for recipes/labels/kinds.json: SigLIP 2 names what a model flags in a folder of frames.

python -m oddroad.training.kinds.labelling DATA FOLDER

Look at them before they teach. It calls most small, blurred things artefacts.
"""

import json
import sys
from pathlib import Path

import numpy as np

from oddroad import load
from oddroad.core.boxes import square_around
from oddroad.core.close_up import CONTEXT
from oddroad.datasets.training_sets.semantic import pictures
from oddroad.media.images.stills import read_image
from oddroad.nn.siglip import PROMPT, Siglip
from oddroad.training.kinds.scenes import LABELS

KEEN, SMALLEST_SIDE, SURE = -1.0, 20, 0.65


def propose(data: Path, folder: str, model: str = "medium") -> None:
    by_kind = json.loads((LABELS / "phrases.json").read_bytes())
    kinds, phrases = zip(*((kind, phrase) for kind in by_kind for phrase in by_kind[kind]), strict=True)
    detector, siglip = load(model, threshold=KEEN), Siglip(lambda message: print(message, file=sys.stderr))
    embedded = siglip.embed_phrases([PROMPT.format(phrase) for phrase in phrases]) * siglip.scale
    for path in pictures(data / folder, "**/*"):
        frame, things = read_image(path), []
        for box in (found.box for found in detector(frame).objects):
            if max(box[2] - box[0], box[3] - box[1]) >= SMALLEST_SIDE:
                odds = np.exp(
                    embedded @ siglip.embed_pictures([frame[square_around(box, frame.shape, CONTEXT)]])[0]
                )
                things += [
                    (box, kind) for kind in by_kind if odds[np.equal(kinds, kind)].sum() >= SURE * odds.sum()
                ]
        if things:
            print(f"{json.dumps(path.relative_to(data).as_posix())}:{json.dumps(things)},", flush=True)


if __name__ == "__main__":
    propose(Path(sys.argv[1]), *sys.argv[2:])
