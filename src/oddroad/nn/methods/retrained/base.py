"""A baseline whose segmenter learns."""

from oddroad.core.errors import UsageError
from oddroad.nn.methods.baselines import Baseline
from oddroad.nn.methods.segmenter import WrapperSettings


class Retrained(Baseline):
    accepts_any_segmenter = False

    def __init__(self, settings: WrapperSettings) -> None:
        if settings.segmenter.kind == "external":
            raise UsageError("this method retrains its segmenter, so it cannot wrap yours")
        super().__init__(settings)
        self.unfreeze_segmenter()
