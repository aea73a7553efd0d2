"""ImageNet VGG features, for perceptual errors and as an image encoder."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from oddroad.core.schema import Published, Schema
from oddroad.nn.networks.layers import Pretrained, standardise

VGG16 = Published(name="timm/vgg16.tv_in1k", revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
WIDTHS = (64, 128, 256, 512, 512)
CONVOLUTIONS = {16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VggSettings(Schema):
    weights: Published = VGG16
    depth: Literal[16, 19] = 16


class Vgg(Pretrained):
    """RGB N×3×H×W in [0, 1] → the features after the ReLU of each of `taps`, such as "3_3" for conv3_3."""

    def __init__(self, settings: VggSettings, taps: Sequence[str], *, fine_tuned: bool = False) -> None:
        super().__init__(settings.weights)
        layers: list[nn.Module] = []
        places, inputs = {}, 3
        for stage, (width, count) in enumerate(zip(WIDTHS, CONVOLUTIONS[settings.depth], strict=True), 1):
            for number in range(1, count + 1):
                if max(taps) >= f"{stage}_{number}":
                    layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
                    places[f"{stage}_{number}"], inputs = len(layers) - 1, width
            layers.append(nn.MaxPool2d(2))
        self.places = [places[tap] for tap in taps]
        self.features = nn.Sequential(*layers[: max(self.places) + 1])
        self.fine_tuned = fine_tuned
        self.requires_grad_(fine_tuned)

    def forward(self, image: Tensor) -> list[Tensor]:
        features, tapped = standardise(image), []
        for place, layer in enumerate(self.features):
            features = layer(features)
            if place in self.places:
                tapped.append(features)
        return tapped

    def differences(self, first: Tensor, second: Tensor) -> list[Tensor]:
        """At each tap, N×1×h×w: the mean over channels of the absolute difference."""
        return [(a - b).abs().mean(1, keepdim=True) for a, b in zip(self(first), self(second), strict=True)]
