import numpy as np
import pytest
import torch

from oddroad.nn.methods.outlier_head.far_road import far_road_corner, far_window, place_window, take_window


@pytest.mark.parametrize("seed", range(20))
def test_the_window_fits_the_frame_and_holds_the_far_end_of_the_road(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(6, 90, 2).tolist()
    window = far_window(rows, columns, rng.integers(6, 33, 2).tolist())
    road, row, column = torch.zeros(1, rows, columns), rng.integers(rows), rng.integers(columns)
    road[:, row, column] = 1000
    ((top, left),) = far_road_corner(road, (rows, columns), window).tolist()
    assert 0 <= top <= row < top + window[0] + 1 <= rows + 1
    assert 0 <= left <= column < left + window[1] + 1 <= columns + 1


@pytest.mark.parametrize("feather", [1, 3, 8])
def test_a_window_goes_back_where_it_was_and_fades_over_its_feather(feather):
    maps, corner = torch.rand(1, 1, 60, 80), torch.tensor([[7, 20]])
    placed, weight = place_window(take_window(maps, corner, (32, 40)), corner, (60, 80), feather)
    inside, middle = (
        np.s_[..., 7:39, 20:60],
        np.s_[..., 7 + feather : 39 - feather, 20 + feather : 60 - feather],
    )
    assert torch.equal(placed[inside], maps[inside])
    assert weight.count_nonzero() == weight[inside].count_nonzero()
    assert (weight > 0.999).sum() == (weight[middle] > 0.999).sum() == weight[middle].numel()
