"""Dynamic int8 convolutions, against the floating-point layers that they copy."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from helpers.scenes import render_scene

import gridmatte
from gridmatte.core.networks.cells import SparseCellIndex
from gridmatte.core.networks.dynamic_quantization import (
    DynamicConv2d,
    QuantizableConv2d,
    build_dynamic_convs,
    use_dynamic_convs,
)
from gridmatte.core.networks.encoder import supports_int8
from gridmatte.core.networks.int8_conv import Int8Conv2d
from gridmatte.core.networks.sparse_maps import Level, to_dense, to_sparse
from gridmatte.inference.backends import grid

pytestmark = pytest.mark.skipif(not supports_int8(torch.device("cpu")), reason="needs AVX2")


@pytest.fixture(autouse=True)
def seed_and_disable_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def assert_approximates(actual, expected):
    """Check every output, so that a wrong padding value fails at the border."""
    assert actual.dtype == expected.dtype
    assert 0 < (actual - expected).abs().max() < 0.03 * expected.abs().max()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("channels", [5, 48])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-3, 0), (1e4, 0), (1, 9), (1, -9)])
def test_dense_map_matches_float_for_any_range(stride, channels, scale, offset):
    layer = QuantizableConv2d(channels, 16, stride)
    layer.bias.mul_(scale)
    x = torch.randn(2, channels, 10, 12) * scale + offset
    assert_approximates(DynamicConv2d(layer)(x), layer(x))


@pytest.mark.parametrize("stride", [1, 2])
def test_sparse_map_matches_float(stride):
    layer, levels = QuantizableConv2d(8, 16, stride), (Level(torch.rand(1, 48, 80) < 0.4, (16, 8)),)
    x = to_sparse(torch.randn(1, 8, 48, 80), levels)
    assert_approximates(to_dense(DynamicConv2d(layer)(x)), to_dense(layer(x)))


def test_cell_list_matches_float():
    cells = SparseCellIndex.from_trimap((torch.rand(1, 1, 40, 60) < 0.2) / 2)
    layer, background = QuantizableConv2d(8, 8), torch.zeros(1, 8, 20, 30)
    features = cells.gather_features(torch.randn_like(background))
    expected = cells.apply_conv(layer, features)
    with use_dynamic_convs(build_dynamic_convs(layer)):
        actual = cells.apply_conv(layer, features)
    assert_approximates(*(cells.scatter_values(x.T, background) for x in (actual, expected)))


def test_zero_input_gives_the_bias():
    layer, x = QuantizableConv2d(4, 4), torch.zeros(1, 4, 3, 3)
    torch.testing.assert_close(DynamicConv2d(layer)(x), layer(x))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_non_finite_input_gives_non_finite_output(value):
    x = torch.rand(1, 4, 3, 3)
    x[0, 0, 1, 1] = value
    assert not DynamicConv2d(QuantizableConv2d(4, 4))(x).isfinite().any()


def test_maximal_inputs_and_weights_do_not_overflow():
    layer, x = QuantizableConv2d(16, 16), torch.ones(1, 16, 8, 8)
    layer.weight.fill_(1)
    torch.testing.assert_close(DynamicConv2d(layer)(x), layer(x))


def test_context_applies_only_to_its_thread_and_layers():
    layer, other_layer, x = QuantizableConv2d(4, 4), QuantizableConv2d(4, 4), torch.rand(1, 4, 8, 8)
    expected = F.conv2d(x, layer.weight, layer.bias, padding=1)
    with use_dynamic_convs(build_dynamic_convs(layer)), ThreadPoolExecutor(1) as pool:
        assert_approximates(layer(x), expected)
        assert other_layer.get_dynamic_conv() is None
        assert pool.submit(layer.get_dynamic_conv).result() is None
    assert torch.equal(layer(x), expected)


def test_wrong_operator_results_disable_int8(monkeypatch, caplog):
    convolve = Int8Conv2d.convolve
    monkeypatch.setattr(Int8Conv2d, "convolve", lambda *args: 2 * convolve(*args))
    assert build_dynamic_convs(QuantizableConv2d(4, 4)) == {}
    assert "running the grid in floating point" in caplog.text


def test_bundled_weights_keep_their_alpha(monkeypatch):
    scene = render_scene(3)
    monkeypatch.setattr(grid, "select_compute_dtype", lambda device: torch.float32)
    actual = gridmatte.load(device="cpu").predict(scene.image, scene.trimap).alpha
    monkeypatch.setattr(grid, "build_dynamic_convs", lambda network: {})
    expected = gridmatte.load(device="cpu").predict(scene.image, scene.trimap).alpha
    assert 0 < abs(actual - expected)[scene.trimap == 128].mean() < 0.005
