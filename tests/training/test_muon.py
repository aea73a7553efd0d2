import copy

import pytest
import torch
from torch import nn

from oddroad.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(24, 100), (100, 24)])
def test_singular_values_come_out_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalised(1000 * matrix))
    assert 0.6 < values.min() < values.max() < 1.25


def test_it_learns_and_resumes_as_if_unbroken():
    torch.manual_seed(0)
    inputs = torch.randn(64, 16, 3, 3)
    network = nn.Sequential(nn.Conv2d(16, 32, 3), nn.Flatten(), nn.GELU(), nn.Linear(32, 1))

    def run(network, optimiser, steps):
        for _ in range(steps):
            optimiser.zero_grad()
            loss = (network(inputs)[:, 0] - inputs[:, 0, 0, 0]).square().mean()
            loss.backward()
            optimiser.step()
        return loss.item()

    optimiser = Muon(network.parameters(), lr=0.01)
    first = run(network, optimiser, 2)
    twin = copy.deepcopy(network)
    resumed = Muon(twin.parameters(), lr=0.01)
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert run(network, optimiser, 30) == run(twin, resumed, 30) < first / 10
