import numpy as np
import pytest
import torch
from streets import scene

from oddroad.models.folder import find_model
from oddroad.nn.networks.bands import plan_bands
from oddroad.nn.networks.dinov2 import PATCH, Dinov2
from oddroad.nn.tracing.recorder import trace
from oddroad.nn.weights import load_method
from oddroad.runtimes.binding import as_model, with_weights
from oddroad.runtimes.engine import compile_model
from oddroad.runtimes.integers import with_portable_integers

PREFIX = 5
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def backbone():
    return load_method(find_model("default")).backbone


def test_every_token_sees_its_neighbours_and_keys_that_stand_for_all():
    random = np.random.default_rng(0)
    sizes = [(6, 1, 1), (6, 2, 2), (6, 1, 90), (6, 24, 42), *random.integers((2, 1, 1), (9, 50, 50), (40, 3))]
    for bands, rows, columns in (map(int, size) for size in sizes):
        count = PREFIX + rows * columns
        for plan in plan_bands(bands, 2, PREFIX, (rows, columns), CPU):
            assert plan.queries.flatten()[plan.answers].tolist() == list(range(count))
            assert plan.bias.exp().sum().item() == pytest.approx(count, rel=1e-4)
            for queries, keys in zip(plan.queries, plan.keys, strict=True):
                assert len(keys.unique()) == len(keys)
                assert 0 <= keys.min() <= keys.max() < count
                around = (queries[PREFIX:, None] + torch.tensor([-columns, 0, columns])).clamp(0, count - 1)
                whole = set(keys[plan.bias.flatten() == 0].tolist())
                assert whole >= {*range(PREFIX), *around.flatten().tolist()}


@pytest.mark.parametrize("columns", [32, 40, 42, 48])
def test_samples_cover_the_columns_and_the_blocks_cover_all_tokens(columns):
    plans = plan_bands(6, 12, PREFIX, (24, columns), CPU)
    drawn = plans[0].keys[0, plans[0].bias.flatten() > 0] - PREFIX
    assert len((drawn % columns).unique()) > 2 / 3 * columns  # every eighth token would give half at most
    assert len(torch.cat([plan.keys[0] for plan in plans]).unique()) == PREFIX + 24 * columns


@torch.no_grad()
@pytest.mark.slow
def test_bands_change_the_tokens_little_and_keep_a_batch_apart(backbone):
    image = torch.from_numpy(scene()).permute(2, 0, 1)[None] / 255
    images = torch.cat([image, image.flip(2)])
    banded = backbone(images, 6)
    assert 0.95 < torch.cosine_similarity(banded, backbone(images)).mean() < 0.9999
    assert torch.allclose(banded[1:], backbone(images[1:], 6), atol=1e-3)


@pytest.mark.slow
@torch.no_grad()
def test_a_graph_with_bands_holds_at_other_sizes(backbone, monkeypatch):
    monkeypatch.setattr("oddroad.runtimes.engine.float_format", lambda: "f32")

    class Banded(Dinov2):
        def forward(self, image):
            return super().forward(image, 6)

    short = Banded(backbone.source, 384, 4, (2,))
    short.load_state_dict(backbone.state_dict(), strict=False)
    graph = trace(short, {"image": torch.zeros(2, 3, 4 * PATCH, 6 * PATCH)}, free=(0, 2, 3))
    weights = {name: tensor.numpy() for name, tensor in short.state_dict().items()}
    compiled = compile_model(as_model(with_weights(with_portable_integers(as_model(graph)), weights)), 1)
    torch.manual_seed(0)
    for count, rows, columns in ((1, 2, 2), (1, 2, 60), (3, 13, 7), (1, 24, 42)):
        image = torch.rand(count, 3, rows * PATCH, columns * PATCH)
        np.testing.assert_allclose(compiled(image.numpy())[0], short(image), atol=2e-3)
