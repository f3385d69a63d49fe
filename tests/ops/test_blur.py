"""The blurred background holds none of the subject."""

import cv2
import numpy as np
import pytest

from gridmatte.ops.blur import blur_background


@pytest.mark.parametrize("seed", range(4))
def test_result_is_independent_of_subject_colors(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(60, 700), rng.integers(60, 200)
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    alpha = np.zeros(shape, np.float32)
    cv2.circle(alpha, rng.integers(0, 60, 2).tolist(), 25, 1, -1)
    recolored = np.where(alpha[..., None] > 0, np.uint8([255, 0, 0]), image)
    blurred = blur_background(image, alpha)
    assert np.array_equal(blur_background(recolored, alpha), blurred)
    assert blurred[alpha == 0].std() < image.std() / 3


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (5, 2), (40, 50)])
@pytest.mark.parametrize("alpha_value", [0, 0.4, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_uniform_background_keeps_its_color(shape, alpha_value, dtype):
    image = np.full((*shape, 3), [0, 90, 255], dtype)
    alpha = np.full(shape, alpha_value, np.float32)
    alpha[20:, 20:] = 1
    blurred = blur_background(image, alpha)
    assert blurred.dtype == dtype
    assert np.array_equal(blurred, image)
