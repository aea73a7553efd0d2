"""Every method, by name. A new one needs a line here and a recipe."""

from importlib import import_module
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.nn.methods.base import Method
from oddroad.nn.methods.tuned_head import TUNED_HEADS, TunedHeadSettings, add_tuned_heads

METHODS = {
    "segmenter": "segmenter:SegmenterTraining",
    "outlier-head": "outlier_head.method:OutlierHead",
    "dacup": "dacup.dacup:Dacup",
    "jsrnet": "dacup.jsrnet:JsrNet",
    "inpainter": "inpainter.method:InpainterTraining",
    "synthesiser": "synboost.synthesiser:SynthesiserTraining",
    "synboost": "synboost.synboost:SynBoost",
    "road-inpainting": "road_inpainting:RoadInpainting",
    "max-softmax": "baselines:MaxSoftmax",
    "entropy": "baselines:Entropy",
    "max-logit": "baselines:MaxLogit",
    "odin": "baselines:Odin",
    "mahalanobis": "baselines:Mahalanobis",
    "max-entropy": "retrained.max_entropy:MaxEntropy",
    "meta-classifier": "retrained.max_entropy:MetaClassifier",
    "nflowjs": "retrained.nflowjs:NFlowJs",
    "bayesian": "retrained.bayesian:Bayesian",
    "dirichlet": "retrained.dirichlet:PriorNetwork",
}


def build_method(
    name: str, settings: dict[str, Any], origin: object, error: type[OddroadError] = OddroadError
) -> Method:
    """A method with untrained weights. Wrong settings raise `error`, naming `origin`."""
    if name not in METHODS:
        raise error(f"{origin}: no method is called {name!r}; choose from {', '.join(METHODS)}")
    module, _, class_name = METHODS[name].partition(":")
    method = getattr(import_module(f"oddroad.nn.methods.{module}"), class_name)
    own = {key: value for key, value in settings.items() if key != TUNED_HEADS}
    built = method(method.Settings.parse(own, f"{origin}: settings", error))
    if heads := settings.get(TUNED_HEADS):
        add_tuned_heads(
            built, [TunedHeadSettings.parse(one, f"{origin}: {TUNED_HEADS}", error) for one in heads]
        )
    return built
