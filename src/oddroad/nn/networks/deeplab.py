"""DeepLabV3+ (Chen et al., 2018) on a ResNet at output stride 16: the segmenter of DaCUP's paper."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetModel

from oddroad.core.schema import Published
from oddroad.nn.networks.aspp import Aspp
from oddroad.nn.networks.layers import Pretrained, conv_bn_relu, resize, standardise
from oddroad.nn.networks.segmenters import Segmentation, Segmenter


class DilatedResNet(Pretrained):
    fine_tuned = True

    def __init__(self, source: Published, depths: Sequence[int]) -> None:
        super().__init__(source)
        self.resnet = ResNetModel(ResNetConfig(depths=list(depths)))
        for number, block in enumerate(self.resnet.get_submodule("encoder.stages.3.layers").children()):
            for layer in block.modules():
                if isinstance(layer, nn.Conv2d):
                    layer.stride = (1, 1)
                    if layer.kernel_size == (3, 3):
                        layer.dilation = layer.padding = (2 << number, 2 << number)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Features at strides 4 and 16."""
        stages = self.resnet(standardise(image), output_hidden_states=True).hidden_states
        return stages[1], stages[-1]


class DeepLab(Segmenter):
    feature_width = 2048
    embedding_width = 256

    def __init__(self, backbone: DilatedResNet, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.backbone = backbone
        self.context = Aspp(2048, 256)
        self.skip = conv_bn_relu(256, 48, 1)
        self.head = nn.Sequential(
            conv_bn_relu(304, 256), nn.Dropout(0.5), conv_bn_relu(256, 256), nn.Dropout(0.1)
        )
        self.classifier = nn.Conv2d(256, len(classes), 1)

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> Segmentation:
        fine, features = self.backbone(image)
        embedding = self.head(torch.cat([resize(self.context(features), fine.shape[2:]), self.skip(fine)], 1))
        return Segmentation(self.classifier(embedding), features, embedding)
