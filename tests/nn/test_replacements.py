"""Users' own segmenters and inpainters."""

import math

import numpy as np
import onnx
import pytest
import torch
import transformers
from streets import shrunken, street
from torch import nn

import oddroad
from oddroad.core.decision import Decision
from oddroad.core.errors import UsageError
from oddroad.nn.methods.external import open_segmenter
from oddroad.runtimes.inpaint_filter import InpaintFilter
from oddroad.runtimes.user_networks import OnnxInpainter

pytestmark = pytest.mark.slow

NAMES = ["road", "sky", "truck", "lamp"]


def onnx_file(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {text}'), path)
    return path


@pytest.fixture(scope="module", params=["segformer", "mask2former", "module", "onnx"])
def own(request, tmp_path_factory):
    """A segmenter and the class map that it needs."""
    torch.manual_seed(0)
    folder, labels = tmp_path_factory.mktemp("own"), {"id2label": dict(enumerate(NAMES))}
    if request.param == "module":
        return nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.Conv2d(8, 4, 1)), {"0": "road"}
    if request.param == "onnx":
        text = "g (float[1, 3, 64, 96] x) => (float[1, 3, 64, 96] y) { y = Exp (x) }"
        return onnx_file(folder / "own.onnx", text), ["road", "vegetation", "sky"]
    if request.param == "segformer":
        config = transformers.SegformerConfig(depths=[1] * 4, decoder_hidden_size=16, **labels)
        transformers.SegformerForSemanticSegmentation(config).save_pretrained(folder)
    else:
        stages = [f"stage{number}" for number in range(1, 5)]
        swin = transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_features=stages)
        sizes = {"feature_size": 32, "mask_feature_size": 32, "hidden_dim": 32, "num_queries": 6}
        config = transformers.Mask2FormerConfig(
            backbone_config=swin, encoder_layers=1, decoder_layers=2, **sizes, **labels
        )
        transformers.Mask2FormerForUniversalSegmentation(config).save_pretrained(folder)
    return folder, {"lamp": "pole"}


@pytest.mark.parametrize("name", ["synboost", "entropy", "odin"])
def test_methods_wrap_any_segmenter(own, name, tmp_path):
    folder, image = shrunken(name, tmp_path / name), street()[0]
    if name == "odin" and str(own[0]).endswith(".onnx"):
        with pytest.raises(UsageError, match="gradients"):
            oddroad.load(folder, segmenter=own[0], class_map=own[1])
        return
    detector = oddroad.load(folder, segmenter=own[0], class_map=own[1])
    bundled = oddroad.load(folder, runtime="eager")
    assert detector(image).score.shape == image.shape[:2]
    assert not np.allclose(detector(image).score, bundled(image).score)
    assert detector.fingerprint != bundled.fingerprint


def test_the_segmenter_is_left_as_it_was(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.Conv2d(8, 4, 1)).eval()
    image = torch.rand(1, 3, 64, 96)
    before = network(image)
    for name in ("synboost", "odin"):
        oddroad.load(
            shrunken(name, tmp_path / name), segmenter=network, class_map={"0": "road"}, threshold=0
        )(street()[0])
    wrapped = open_segmenter(network, ("road", "sky"), {"0": "road"})
    assert torch.equal(wrapped(image).logits, before)
    assert wrapped.embedding_width == 8
    assert all(parameter.requires_grad and parameter.grad is None for parameter in network.parameters())


class Constant(nn.Module):
    def forward(self, image):
        return torch.tensor([2.0, 1, 1]).log().view(1, 3, 1, 1).expand(len(image), 3, 8, 8)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("max-softmax", 0), ("entropy", 1.5 * math.log(2) / math.log(3)), ("max-logit", -math.log(2))],
)
def test_baselines_on_known_logits(name, expected):
    result = oddroad.load(name, segmenter=Constant(), class_map=["road", "sky", "other"], threshold=0)(
        street()[0]
    )
    assert result.score == pytest.approx(expected, abs=1e-5)
    assert result.drivable.all()


def test_your_segmenter_gets_a_threshold_on_its_own_scale():
    class Scaled(Constant):
        def forward(self, image):
            return super().forward(image) + 100

    plain, shifted = (
        oddroad.load("max-logit", segmenter=kind(), class_map=["road"]) for kind in (Constant, Scaled)
    )
    assert shifted.threshold == pytest.approx(plain.threshold - 100, abs=1e-3)
    with pytest.raises(UsageError, match="give a threshold"):
        oddroad.load("max-logit", segmenter=Constant(), class_map=["road"], false_alarms=0.1)


@pytest.mark.parametrize(
    ("name", "class_map", "words"),
    [
        ("default", ["road"], "fitted to its own"),
        ("entropy", None, "say which"),
        ("entropy", ["street"], "'street' is none of"),
        ("entropy", {"7": "road"}, "no class '7'"),
    ],
)
def test_wrong_wrapping_is_named(name, class_map, words):
    with pytest.raises(UsageError, match=words):
        oddroad.load(name, segmenter=Constant(), class_map=class_map)


@pytest.fixture
def white_inpainter(tmp_path):
    text = "g (float[1, 3, h, w] image, float[1, 1, h, w] mask) => (float[1, 3, h, w] y) { y = Add (image, mask) }"
    return onnx_file(tmp_path / "white.onnx", text)


def test_dacup_takes_an_onnx_inpainter_in_either_runtime(white_inpainter, tmp_path):
    folder, image = shrunken("dacup", tmp_path / "dacup"), street()[0]
    bundled = oddroad.load(folder, runtime="eager")
    eager, compiled = (
        oddroad.load(folder, inpainter=white_inpainter, runtime=r) for r in ("eager", "compiled")
    )
    white = [(one.explain(image)["inpainting"] == 255).all(2).mean() for one in (bundled, eager, compiled)]
    assert white[0] + 0.1 < white[1] == pytest.approx(white[2], abs=0.05)
    assert eager.fingerprint != bundled.fingerprint


def test_the_filter_lowers_only_what_inpainting_explains(white_inpainter):
    frame = np.full((252, 448, 3), 110, np.uint8)
    frame[100:130, 300:340] = (220, 40, 30)
    score = np.full((252, 448), -5, np.float32)
    score[100:130, 100:140] = score[100:130, 300:340] = 1
    filtered = InpaintFilter(None, 1)(frame, score, Decision())
    assert filtered[100:130, 100:140].max() < 0 < filtered[100:130, 300:340].max()
    assert np.array_equal(filtered[:90], score[:90])
    # A white fill explains nothing.
    filtered = InpaintFilter(OnnxInpainter(white_inpainter), 1)(frame, score, Decision())
    assert filtered[100:130, 100:140].max() > 0
