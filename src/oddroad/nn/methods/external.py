"""Users' own segmenters, from transformers, ONNX or plain modules."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from oddroad.core.errors import OddroadError, UsageError, first_line, needs_extra
from oddroad.core.fingerprints import object_identity
from oddroad.core.labels import OTHER, PARENTS
from oddroad.nn.networks.layers import resize, standardise
from oddroad.nn.networks.segmenters import Segmentation, Segmenter
from oddroad.runtimes.user_networks import OnnxNetwork

STRIDE = 32
"""Most segmenters need sides that are multiples of this."""


class OnnxModule(nn.Module):
    def __init__(self, network: OnnxNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        arrays = (tensor.detach().float().cpu().numpy() for tensor in tensors)
        return torch.from_numpy(self.network(*arrays)).to(tensors[0])


class TransformersLogits(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            import transformers
        except ImportError:
            raise needs_extra("this segmenter", "transformers") from None
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            by_pixel = type(config) in transformers.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING
            loader: Any = (
                transformers.AutoModelForSemanticSegmentation
                if by_pixel
                else transformers.AutoModelForUniversalSegmentation
            )
            self.model = loader.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            raise OddroadError(f"cannot open the segmenter {name}: {first_line(error)}") from None
        self.names = [config.id2label[index] for index in range(config.num_labels)]

    def forward(self, image: Tensor) -> Tensor:
        output = self.model(pixel_values=standardise(image))
        if "logits" in output:
            return output.logits
        # Mask2Former predicts masks with a class each. Their weighted sum is its score for a class.
        classes = output.class_queries_logits.softmax(2)[..., :-1]
        return (
            torch.einsum("nqk,nqhw->nkhw", classes, output.masks_queries_logits.sigmoid())
            .clamp(min=1e-30)
            .log()
        )


class ExternalSegmenter(Segmenter):
    """Its logits pass through untouched; only the arg-max is translated to our classes."""

    ours: Tensor

    def __init__(self, network: nn.Module, classes: Sequence[str], class_map: Mapping[str, str]) -> None:
        super().__init__(classes)
        # Held outside the module tree: it is the user's, so it is never saved, frozen or set to train.
        self._network = [network.eval()]
        self.differentiable = not isinstance(network, OnnxModule)
        with torch.no_grad():
            probe = self(torch.zeros(1, 3, 4 * STRIDE, 4 * STRIDE))
        names = network.names if isinstance(network, TransformersLogits) else []
        ours = _translate(probe.logits.shape[1], names, self.classes, class_map)
        self.register_buffer("ours", torch.tensor(ours), persistent=False)
        self.layouts = torch.cat([self.layouts, torch.tensor([OTHER])])
        self.embedding_width = 0 if probe.embedding is None else probe.embedding.shape[1]

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> Segmentation:
        network = self._network[0].to(image.device)
        size = [max(round(side / STRIDE), 1) * STRIDE for side in image.shape[2:]]
        seen: list[tuple[Tensor, Tensor]] = []
        convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
        hooks = [
            c.register_forward_hook(lambda _, inputs, out: seen.__setitem__(slice(None), [(inputs[0], out)]))
            for c in convolutions
        ]
        try:
            logits = network(resize(image, size))
        finally:
            for hook in hooks:
                hook.remove()
        if not isinstance(logits, Tensor) or logits.ndim != 4 or logits.shape[1] < 2:
            raise UsageError("a segmenter must return one tensor of logits, N×classes×h×w")
        # If the last convolution to run gave the logits, its input is the classifier's features.
        classified = seen and seen[0][1].shape[1] == logits.shape[1]
        return Segmentation(logits, embedding=seen[0][0] if classified else None)

    def class_map(self, logits: Tensor) -> Tensor:
        return self.ours[logits.argmax(1)]

    @property
    def fingerprint(self) -> str:
        network = self._network[0]
        content = network.network.path if isinstance(network, OnnxModule) else network.state_dict()
        return object_identity(
            (content, repr(network), {type(layer) for layer in network.modules()}, self.ours)
        )


def _translate(
    count: int, names: Sequence[str], classes: Sequence[str], class_map: Mapping[str, str]
) -> list[int]:
    """For each of their classes the index of ours, or one past the last if it has no counterpart."""
    if unknown := set(class_map) - {*names, *map(str, range(count))}:
        raise UsageError(f"class map: the segmenter has no class {min(unknown)!r}")
    if unknown := set(class_map.values()) - {*classes, *PARENTS, "other"}:
        raise UsageError(f"class map: {min(unknown)!r} is none of {', '.join(classes)}, other")
    indices = []
    for index in range(count):
        theirs = names[index] if names else str(index)
        ours = class_map.get(theirs) or class_map.get(str(index)) or theirs.lower()
        ours = ours if ours in classes else PARENTS.get(ours, "other")
        indices.append(classes.index(ours) if ours in classes else len(classes))
    if 0 not in indices:
        raise UsageError(f"none of the segmenter's classes is {classes[0]!r}: say which in a class map")
    return indices


def open_segmenter(
    source: str | Path | nn.Module, classes: Sequence[str], class_map: Mapping[str, str]
) -> Segmenter:
    if not isinstance(source, nn.Module):
        source = (
            OnnxModule(OnnxNetwork(Path(source), 1))
            if Path(source).suffix == ".onnx"
            else TransformersLogits(str(source))
        )
    return ExternalSegmenter(source, classes, class_map)
