"""Layouts, dtypes and ranges of arrays and tensors."""

import sys

import cv2
import numpy as np
import pytest
import torch
from helpers.annotations import MASK, SCENE, TRIMAP

from gridmatte import InputError
from gridmatte.inference.inputs import read_inputs
from gridmatte.io import arrays
from gridmatte.io.decode import read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)


@pytest.mark.parametrize("channel_count", [1, 3, 4])
def test_every_tensor_layout_matches_array(channel_count):
    expected = read_image(PIXELS[..., :channel_count])
    last = torch.tensor(PIXELS[..., :channel_count])
    first = last.permute(2, 0, 1).contiguous()
    for tensor in (last, last[None], first, first[None], first.squeeze(), first.long()):
        image = read_image(tensor)
        np.testing.assert_equal((image.pixels, image.alpha), (expected.pixels, expected.alpha))
        assert not np.shares_memory(image.pixels, tensor.numpy())


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn]
)
def test_float_tensor_with_gradient_is_rounded_to_16_bits(dtype):
    tensor = (torch.tensor(PIXELS[..., :3]) / 255).requires_grad_().to(dtype)
    expected = tensor.detach().double().numpy() * 65535
    assert abs(read_image(tensor).pixels - expected).max() < 0.51


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((3, 7, 4), (7, 4, 3)), ((1, 7, 3), (7, 3)), ((1, 3, 7, 3), (7, 3, 3)), ((3, 3), (3, 3))],
)
def test_ambiguous_tensor_is_channels_first(shape, expected):
    assert read_image(torch.zeros(shape)).pixels.shape == expected


@pytest.mark.parametrize(
    ("tensor", "pattern"),
    [
        (torch.zeros(3, 8, 8, 3), "a batch of 3"),
        (torch.zeros(2, 8, 8), r"C is 1, 3 or 4, not \(2, 8, 8\)"),
        (torch.zeros(1, 1, 3, 8, 8), "must have shape"),
        (torch.zeros(3, 0, 8), "must have shape"),
        (torch.zeros(()), "must have shape"),
        (torch.zeros(1).expand(20_000, 20_000), "150 megapixels"),
        (torch.zeros(8, 8, dtype=torch.complex64), "complex64"),
        (torch.zeros(8, 8, device="meta"), "cannot read the tensor"),
        (torch.zeros(8, 8).to_sparse(), "cannot read the tensor"),
    ],
)
def test_invalid_tensor_error_is_one_line(tensor, pattern):
    with pytest.raises(InputError, match=pattern) as caught:
        read_image(tensor, "mask")
    assert "the mask" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_guides_may_be_tensors():
    photo = torch.tensor(SCENE.image)[None] / 255
    assert np.array_equal(read_inputs(photo, torch.tensor(TRIMAP)[None] / 255).trimap, TRIMAP)
    assert np.array_equal(read_inputs(photo, mask=torch.tensor(MASK)[None] > 0).mask, MASK)
    box = torch.tensor([2.0, 4, 30, 40], requires_grad=True).bfloat16()
    expected = read_inputs(photo, box=(2, 4, 30, 40)).prompt
    assert np.array_equal(read_inputs(photo, box=box).prompt.box, expected.box)


@pytest.mark.parametrize("interpolation", [cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
@pytest.mark.parametrize("seed", range(5))
def test_resampling_overshoot_is_clipped(seed, interpolation):
    rng = np.random.default_rng(seed)
    blocks = (rng.random((8, 8)) > 0.5).repeat(4, 0).repeat(4, 1).astype(np.float32)
    mask = cv2.resize(blocks, rng.integers(40, 700, 2), interpolation=interpolation)
    assert mask.max() > 1.1
    for source in (mask, torch.from_numpy(mask)):
        assert np.array_equal(read_image(source).pixels, np.rint(mask.clip(0, 1) * 65535))
    assert mask.min() < -0.1


@pytest.mark.parametrize(
    ("convert", "pattern"),
    [
        (lambda x: x * 255, "from 0 to 255"),
        (lambda x: x * 2 - 1, "from -1 to 1"),
        (lambda x: x * 0.8 - 0.4, "from -0.4 to 0.4"),
        (lambda x: (x - 0.5) / 0.25, "from -2 to 2"),
        (lambda x: np.where(x == 1, np.nan, x), "with NaN"),
        (lambda x: np.where(x == 1, np.inf, x), "from 0 to inf"),
        (lambda x: x * 1e300, r"from 0 to 1e\+300"),
    ],
)
def test_floats_in_another_range_are_rejected(convert, pattern):
    array = convert(np.linspace(0, 1, 64).reshape(8, 8))
    for source in (array, torch.from_numpy(array)):
        with pytest.raises(InputError, match=f"floats from 0 to 1, not float64 {pattern}$"):
            read_image(source)


def test_tensor_check_does_not_import_torch(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch")
    monkeypatch.setattr(arrays, "torch", None)
    assert not arrays.is_tensor("photo.jpg")
