"""Small pieces that several networks share."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from oddroad.core.schema import Published

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Pretrained(nn.Module):
    """A network whose weights are someone else's. Those that training leaves alone stay out of our model folders."""

    kind = "plain"
    """How its checkpoint is laid out; see `oddroad.models.published`."""
    fine_tuned = False

    def __init__(self, source: Published) -> None:
        super().__init__()
        self.source = source

    def is_ours(self, name: str) -> bool:
        return self.fine_tuned


class Mixer(nn.Module):
    """A residual depthwise 3×3 and perceptron."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.Conv2d(width, 2 * width, 1),
            nn.GELU(),
            nn.Conv2d(2 * width, width, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


def standardise(image: Tensor) -> Tensor:
    """RGB N×3×H×W in [0, 1] → ImageNet's standard units."""
    return (image - _channels(IMAGENET_MEAN, image)) / _channels(IMAGENET_STD, image)


def unstandardise(image: Tensor) -> Tensor:
    return image * _channels(IMAGENET_STD, image) + _channels(IMAGENET_MEAN, image)


def _channels(values: Sequence[float], like: Tensor) -> Tensor:
    return like.new_tensor(values).view(1, -1, 1, 1)


def to_bytes(picture: Tensor) -> Tensor:
    return (picture.float().clamp(0, 1) * 255).round().byte()


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear, on pixel centres."""
    return F.interpolate(maps, tuple(size), mode="bilinear")


def shares(mask: Tensor, size: Sequence[int]) -> Tensor:
    """The share of each cell of a coarser grid that a mask N×C×H×W covers."""
    return F.adaptive_avg_pool2d(mask.float(), (size[0], size[1]))


def conv_bn_relu(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def masked_mean(features: Tensor, mask: Tensor) -> Tensor:
    """Each image's mean of N×C×h×w `features`, weighted by N×1×h×w `mask`; zero if the mask is empty."""
    return (features * mask).mean((2, 3), keepdim=True) / mask.mean((2, 3), keepdim=True).clamp(min=1e-6)
