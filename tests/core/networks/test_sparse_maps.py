"""Sparse feature maps, against dense ones that are filled from the nearest active positions."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers.scenes import make_disc_scene

import gridmatte
from gridmatte.config import NetworkConfig
from gridmatte.core.networks import sparse_maps
from gridmatte.core.networks.encoder import BasicBlock, supports_int8
from gridmatte.core.networks.quantization import QuantizedBasicBlock
from gridmatte.core.networks.sparse import SparseNetwork
from gridmatte.core.networks.sparse_maps import Level, plan_levels, to_dense, to_sparse


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.inference_mode():
        yield


def create_levels(seed, shape=(24, 40)):
    torch.manual_seed(seed)
    return (Level(torch.rand(1, *shape) < 0.1 + 0.25 * seed, (16, 8)),)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kernel_size", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2)])
def test_convolution_matches_dense_at_active_positions(seed, kernel_size, stride):
    [level] = levels = create_levels(seed)
    layer, x = (
        torch.nn.Conv2d(5, 7, kernel_size, stride, kernel_size // 2),
        torch.rand(1, 5, 24, 40),
    )
    x = to_sparse(x, levels) + 1
    mask = F.max_pool2d(level.mask.float(), stride)
    torch.testing.assert_close(to_dense(layer(x)) * mask, layer(to_dense(x)) * mask)


def test_inactive_positions_read_as_the_nearest_active_one():
    mask, x = torch.zeros(1, 4, 8, dtype=torch.bool), torch.rand(1, 3, 4, 8)
    mask[..., [1, 2, 5]] = True
    actual = to_dense(to_sparse(x, (Level(mask, (16,)),)))
    assert torch.equal(actual, x[..., [1, 1, 2, 2, 5, 5, 5, 5]])


@pytest.mark.parametrize("seed", range(4))
def test_upsampling_matches_dense_at_active_positions(seed):
    [level], x = create_levels(seed), torch.rand(1, 5, 12, 20)
    upsample = torch.nn.Upsample(scale_factor=2)
    actual = to_dense(upsample(to_sparse(x, (level, level.coarser))))
    assert torch.equal(actual * level.mask, upsample(x) * level.mask)


@pytest.mark.skipif(not supports_int8(torch.device("cpu")), reason="needs AVX2")
@pytest.mark.parametrize("out_channels", [16, 32])
def test_int8_block_matches_dense_on_a_full_mask(out_channels):
    levels, block = create_levels(seed=4), QuantizedBasicBlock(BasicBlock(16, out_channels))
    x = torch.randint(60, (1, 24, 40, 16), dtype=torch.uint8).permute(0, 3, 1, 2)
    actual, expected = to_dense(block(to_sparse(x, levels))), block(x.clone())
    assert expected.float().std() > 1
    torch.testing.assert_close(actual, expected, atol=1, rtol=0)


@pytest.mark.parametrize(
    "options", [{}, {"encoder": True}, {"widths": (8, 8, 8, 8), "columns": 4, "batch_norm": True}]
)
def test_network_matches_dense_if_every_block_is_active(options, monkeypatch):
    monkeypatch.setattr(sparse_maps, "_MAX_ACTIVE_FRACTION", 1)
    torch.manual_seed(0)
    network = SparseNetwork(NetworkConfig(**{"widths": (8, 8), "head_width": 8} | options)).eval()
    torch.nn.init.normal_(network.head[0].output_projection.weight, std=0.3)
    image, trimap = (
        torch.rand(1, 3, 64, 96),
        F.interpolate(torch.randint(3, (1, 1, 16, 24)) / 2, (64, 96)),
    )
    actual = network(image, trimap, sparse_context=True)
    torch.testing.assert_close(actual, network(image, trimap), atol=1e-4, rtol=0)


def test_only_a_thin_band_gets_levels():
    unknown = torch.zeros(1, 40, 40, dtype=torch.bool)
    unknown[:, 20] = True
    [level] = plan_levels(unknown)
    assert level.mask[0, :, 0].nonzero().flatten().tolist() == list(range(16, 25))
    assert plan_levels(~unknown) == plan_levels(unknown & False) == ()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_bundled_weights_keep_their_alpha(dtype):
    network = gridmatte.load(device="cpu").module.to(dtype)
    scene = make_disc_scene(256, 256)
    image = torch.from_numpy(scene.image).permute(2, 0, 1)[None] / 255
    trimap = torch.from_numpy(scene.trimap)[None, None] / 255
    difference = network(image, trimap, sparse_context=True) - network(image, trimap)
    assert 0 < np.abs(difference[0, 0].numpy()[scene.trimap == 128]).mean() < 0.01
