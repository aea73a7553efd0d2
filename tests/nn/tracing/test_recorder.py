"""What the contract suite does not reach: calls that a new network may make."""

import numpy as np
import pytest
import torch
from torch import nn

from oddroad.nn.tracing.nodes import Untraceable
from oddroad.nn.tracing.recorder import trace
from oddroad.runtimes.binding import as_model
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
