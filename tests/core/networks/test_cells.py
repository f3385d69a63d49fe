import pytest
import torch

from gridmatte.core.networks.cells import SparseCellIndex


@pytest.mark.parametrize("seed", range(3))
def test_scatter_inverts_gather_on_unknown_cells(seed):
    torch.manual_seed(seed)
    trimap, cell_map = torch.randint(3, (2, 1, 8, 12)) / 2, torch.rand(2, 5, 4, 6)
    cells, unknown = SparseCellIndex.from_trimap(trimap), torch.max_pool2d(1.0 * (trimap == 0.5), 2)
    values = cells.gather_values(cell_map)
    assert torch.equal(values, cells.gather_features(cell_map).T)
    assert torch.equal(cells.scatter_values(values, torch.zeros_like(cell_map)), cell_map * unknown)
