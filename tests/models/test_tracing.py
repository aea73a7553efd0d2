"""What the contract suite does not reach: calls that a new network may make."""

import numpy as np
import pytest
import torch
from torch import nn

from oddroad.nn.tracing.nodes import Untraceable
from oddroad.nn.tracing.recorder import trace
from oddroad.runtimes.binding import as_model, with_weights
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.nodes import branched
from oddroad.runtimes.onnx_file import open_session


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, None, 1 : x.shape[1] // 2 + 1, ..., -1],
        lambda x: x[:, -(x.size(1) - 2) :: 2],
        lambda x: (x * 10 - 5).long() // 3 + x.shape[2],
        lambda x: x.flatten(0, 1).T.clamp(0.2, 0.7) / x.shape[1],
        lambda x: torch.stack([2 - x, 2 / x, x**2]).amin((0, 2)),
        lambda x: torch.where((x > 0.5) | (x <= 0.1), x, 0).sort(2, descending=True).values,
    ],
)
def test_a_graph_holds_at_other_sizes(function):
    torch.manual_seed(0)
    graph = trace(Calls(function), {"x": torch.rand(2, 4, 3)}, free=(0, 1))
    other = torch.rand(3, 9, 3) / 2 + 0.5 * (torch.rand(3, 9, 3) > 0.5) + 1e-3
    session = open_session(as_model(graph).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"x": other.numpy()})[0], function(other), rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (torch.lgamma, "lgamma"),
        (lambda x: x if x.sum() > 0 else -x, "reads or writes"),
        (lambda x: x[:, : int(x.shape[1] * 0.5)], "fraction"),
        (lambda x: x[:, : round(x.shape[1] / 2)], "fraction"),
        (lambda x: x[x > 0], "masks"),
    ],
)
def test_what_cannot_be_recorded_is_refused(function, words):
    with pytest.raises(Untraceable, match=words):
        trace(Calls(function), {"x": torch.ones(2, 4)}, free=(0, 1))


class Choosing(nn.Module):
    """The first side of its choice would fail whenever it is not taken."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)

    def forward(self, x):
        halved = x / 2
        plain = self.layer(halved)
        above = (x[:, 0] > 1).nonzero()[:, 0]
        costly = plain + self.layer(halved[above[:1]]).reshape(1, 3)
        return torch.where((x[:, 0] > 1).long().sum(0) > 0, costly, plain) + halved


def test_a_whole_choice_works_out_only_the_side_that_it_takes():
    module = Choosing().requires_grad_(False)
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    graph = with_weights(trace(module, {"x": torch.full((2, 3), 2.0)}, free=(0,)), weights)
    model = branched(as_model(graph))
    session, compiled = open_session(model.SerializeToString()), compile_model(model, 1, "f32")
    high, low = torch.rand(4, 3) + 1, torch.rand(5, 3)
    for x, expected in ((high, module(high)), (low, module.layer(low / 2) + low / 2)):
        np.testing.assert_allclose(session.run(None, {"x": x.numpy()})[0], expected, atol=1e-5)
        np.testing.assert_allclose(compiled(x.numpy())[0], expected, atol=1e-5)
