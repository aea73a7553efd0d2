"""Users' own networks: segmenters from transformers, ONNX or plain modules, and ONNX inpainters."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from oddroad.core.errors import OddroadError, UsageError
from oddroad.core.files import file_digest, short_digest
from oddroad.core.labels import OTHER, PARENTS
from oddroad.nn.networks.layers import resize, standardise
from oddroad.nn.networks.segmenters import Segmentation, Segmenter
from oddroad.runtimes.onnx_session import first_line, open_session

STRIDE = 32
"""Most segmenters need sides that are multiples of this."""


class OnnxNetwork(nn.Module):
    """Float N×C×H×W inputs, resized if the file fixes their size; gives the first output."""

    def __init__(self, path: Path, inputs: int) -> None:
        super().__init__()
        self.path, self.session = path, open_session(path)
        self.inputs = self.session.get_inputs()
        if len(self.inputs) != inputs or any(len(entry.shape) != 4 for entry in self.inputs):
            raise UsageError(f"{path} must have {inputs} float input(s) of shape N×C×H×W")

    def run(self, *tensors: Tensor) -> Tensor:
        feeds = {}
        for entry, tensor in zip(self.inputs, tensors, strict=True):
            size = [
                fixed if isinstance(fixed, int) else own
                for fixed, own in zip(entry.shape, tensor.shape, strict=True)
            ]
            tensor = resize(tensor.detach().float(), size[2:])
            feeds[entry.name] = (tensor.ceil() if tensor.shape[1] == 1 else tensor).cpu().contiguous().numpy()
        try:
            outputs = [
                self.session.run(None, {name: array[n : n + 1] for name, array in feeds.items()})[0]
                for n in range(len(tensors[0]))
            ]
        except Exception as error:  # its error classes have no base of their own
            raise OddroadError(f"{self.path} failed: {first_line(error)}") from None
        return torch.cat([torch.from_numpy(output) for output in outputs]).to(tensors[0])


class OnnxLogits(OnnxNetwork):
    def __init__(self, path: Path) -> None:
        super().__init__(path, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.run(image)


class OnnxInpainter(OnnxNetwork):
    """Takes an RGB image in [0, 1] and a mask that is 1 in the hole; gives RGB in [0, 1]."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 2)

    def forward(self, image: Tensor, hole: Tensor) -> Tensor:
        filled = self.run(image * (1 - hole), hole)
        if filled.ndim != 4 or filled.shape[1] != 3 or filled.max() > 2:
            raise OddroadError(f"{self.path} must give RGB N×3×H×W in [0, 1]")
        return torch.lerp(image, resize(filled, image.shape[2:]).clamp(0, 1), hole)


class TransformersLogits(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            import transformers
        except ImportError:
            raise UsageError(
                "this segmenter needs transformers: install oddroad's transformers extra"
            ) from None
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

    traceable = False
    ours: Tensor

    def __init__(self, network: nn.Module, classes: Sequence[str], class_map: Mapping[str, str]) -> None:
        super().__init__(classes)
        # Held outside the module tree: it is the user's, so it is never saved, frozen or set to train.
        self._network = [network.eval()]
        self.differentiable = not isinstance(network, OnnxLogits)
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

    @cached_property
    def fingerprint(self) -> str:
        network, digest = self._network[0], hashlib.sha256()
        for tensor in network.state_dict().values():
            digest.update(tensor.float().cpu().contiguous().numpy().tobytes())
        content = file_digest(network.path) if isinstance(network, OnnxLogits) else digest.hexdigest()
        return short_digest(content, self.ours.tolist())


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
            OnnxLogits(Path(source)) if Path(source).suffix == ".onnx" else TransformersLogits(str(source))
        )
    return ExternalSegmenter(source, classes, class_map)
