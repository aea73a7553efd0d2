"""An event's embedding, from a close-up of its best frame."""

from oddroad.core.close_up import CloseUp
from oddroad.core.masks import Box, Mask
from oddroad.core.scorer import Rgb
from oddroad.detector import Detector
from oddroad.events.embeddings import Vectors
from oddroad.runtimes.base import tokeniser_of


def embed_close_up(detector: Detector, image: Rgb, box: Box, mask: Mask) -> Vectors:
    """`mask` is of the whole frame. A whole pass costs more than `Scorer.tokens`, but is loaded already."""
    plain = Detector(tokeniser_of(detector.scorer))
    return CloseUp(lambda picture: plain.scores([picture])[0].tokens, image, box).embed(mask)
