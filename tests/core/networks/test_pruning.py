"""Pruning of the cells whose coarse alpha is saturated."""

import pytest
import torch
from helpers.scenes import make_disc_scene

import gridmatte
from gridmatte.core.networks import pruning
from gridmatte.core.networks.cells import SparseCellIndex


def prune_row(alpha_row, trimap_row=None):
    """Prune an image of 2 rows of pixels, and return the active and the foreground cells."""
    alpha = torch.tensor(alpha_row).expand(1, 1, 2, -1)
    trimap = torch.tensor(trimap_row or [0.5] * len(alpha_row)).expand_as(alpha)
    cells = SparseCellIndex.from_trimap(trimap)
    pruned = pruning.prune_cells(*(cells.gather_pixels(x)[0] for x in (alpha, trimap)), cells)
    return pruned and (pruned.unknown[0, 0].int().tolist(), pruned.known[0, 0, 0].tolist())


def test_soft_cells_and_their_neighbors_stay_active():
    active, foreground = prune_row([-0.1] * 6 + [0.3, 0.8] + [1.1] * 6)
    assert active == [0, 0, 1, 1, 1, 0, 0]
    assert foreground == [0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("faint_alpha", [0.0, 0.002])
def test_one_faint_pixel_keeps_its_cell_active(faint_alpha):
    active, _ = prune_row([-0.1] * 7 + [faint_alpha] + [-0.1] * 6)
    assert active == [0, 0, 1, 1, 1, 0, 0]


def test_known_pixel_that_contradicts_its_cell_keeps_it_active():
    active, _ = prune_row([-0.1] * 14, [0.5] * 7 + [1.0] + [0.5] * 6)
    assert active == [0, 0, 1, 1, 1, 0, 0]


def test_mostly_soft_cells_are_not_pruned():
    assert prune_row([0.4] * 12 + [1.1] * 2) is None


@pytest.mark.parametrize("seed", range(3))
def test_subset_indices_select_the_same_cells(seed):
    torch.manual_seed(seed)
    cell_map, unknown = torch.rand(1, 2, 12, 16), torch.rand(1, 12, 16) < 0.7
    cells = SparseCellIndex(cell_map, unknown)
    subset = SparseCellIndex(cell_map, unknown & (torch.rand(1, 12, 16) < 0.5))
    values = cells.gather_values(cell_map)[:, subset.find_indices_in(cells)]
    assert torch.equal(subset.scatter_values(values, cell_map * 0), cell_map * subset.unknown)


@torch.inference_mode()
def test_bundled_weights_keep_their_alpha(monkeypatch):
    network, scene = gridmatte.load(device="cpu").module.float(), make_disc_scene(256, 256)
    image = torch.from_numpy(scene.image).permute(2, 0, 1)[None] / 255
    unknown = torch.max_pool2d(torch.from_numpy(scene.trimap == 128)[None].float(), 21, 1, 10)
    trimap = torch.where(unknown > 0, 0.5, torch.from_numpy(scene.trimap) / 255)[None]
    alphas = []
    for max_active_fraction in 0, 1:
        monkeypatch.setattr(pruning, "_MAX_ACTIVE_FRACTION", max_active_fraction)
        alphas.append(network(image, trimap, sparse_context=True))
    assert 0 < (alphas[0] - alphas[1]).abs()[trimap == 0.5].mean() < 0.001


@torch.inference_mode()
def test_every_cell_can_be_pruned():
    network = gridmatte.load(device="cpu").module
    network.head[0].output_projection.bias[-2] = 100  # the offset of the coarse alpha
    trimap = torch.full((1, 1, 32, 32), 0.5)
    assert (network(torch.rand(1, 3, 32, 32), trimap, sparse_context=True) == 1).all()
