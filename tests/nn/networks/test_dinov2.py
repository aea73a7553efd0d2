import pytest
import torch
from streets import street

from oddroad.nn.methods.segmenter import DINOV2_SMALL
from oddroad.nn.networks.dinov2 import Dinov2, cubic_weights
from oddroad.nn.networks.layers import standardise
from oddroad.nn.weights import load_published_parts


@pytest.mark.slow
@pytest.mark.parametrize("size", [(518, 518), (98, 182), (56, 700)])
def test_the_backbone_matches_transformers(size):
    from transformers import AutoModel

    ours = Dinov2(DINOV2_SMALL, 384, 4, (2,), antialias=True)
    load_published_parts(ours)
    theirs = AutoModel.from_pretrained(DINOV2_SMALL.name, revision=DINOV2_SMALL.revision, num_hidden_layers=2)
    image = torch.from_numpy(street(0, *size)[0]).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        expected = theirs(standardise(image)).last_hidden_state[:, 5:]
        assert torch.allclose(ours(image).flatten(2).mT, expected, atol=2e-3)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("count", [1, 6, 36, 37, 38, 115])
def test_positions_are_resized_as_torch_does(count, antialias):
    line = torch.linspace(0, 50, 37).sin()
    expected = torch.nn.functional.interpolate(
        line.view(1, 1, 1, 37), (1, count), mode="bicubic", antialias=antialias
    )
    assert torch.allclose(cubic_weights(count, line, antialias) @ line, expected.flatten(), atol=1e-4)
