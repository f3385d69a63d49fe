"""The region around a subject, and its extraction."""

import numpy as np
import pytest

from gridmatte import InputError
from gridmatte.inference.cropping import extract_region, select_region
from gridmatte.inference.windows import Box


def make_alpha(box):
    alpha = np.zeros((60, 80), np.float32)
    alpha[Box(*box).slices] = 1
    return alpha


@pytest.mark.parametrize(
    ("subject", "margin", "expected"),
    [
        ((10, 20, 30, 60), 0, (10, 20, 30, 60)),
        ((10, 20, 30, 60), 10, (6, 16, 34, 64)),
        ((2, 20, 22, 60), 100, (-38, -20, 62, 100)),
        ((20, 0, 60, 30), 10, (16, 0, 60, 34)),
    ],
    ids=["tight", "margin", "beyond_photo", "truncated_subject"],
)
def test_margin_is_relative_to_longer_side(subject, margin, expected):
    assert select_region(make_alpha(subject), True, margin) == expected


def test_region_includes_faint_hair_and_excludes_invisible_noise():
    alpha = make_alpha((10, 20, 30, 60))
    alpha[5, 30], alpha[50, 70] = 0.05, 0.01
    assert select_region(alpha, True, 0) == (5, 20, 30, 60)


def test_transparent_matte_cannot_be_cropped():
    with pytest.raises(InputError, match="no subject"):
        select_region(make_alpha((0, 0, 0, 0)), True, 0)


def test_extracted_region_equals_slice_of_padded_image():
    rng = np.random.default_rng(0)
    pixels = rng.integers(1, 256, (7, 9, 3), np.uint8)
    padded = np.pad(pixels, ((10, 10), (10, 10), (0, 0)))
    for _ in range(200):
        (top, bottom), (left, right) = (sorted(rng.choice(27, 2, False).tolist()) for _ in "yx")
        region = Box(top - 10, left - 10, bottom - 10, right - 10)
        assert np.array_equal(extract_region(pixels, region), padded[top:bottom, left:right])
