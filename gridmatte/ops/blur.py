"""Blur a photo's background without spreading the subject's colors into it.

The subject is first replaced by pull-push interpolation of the background around it (Gortler et
al., "The Lumigraph", 1996). Everything but the final resize runs at a reduced resolution.
"""

import cv2
import numpy as np

from gridmatte.ops.dtypes import float_to_uint, to_float32
from gridmatte.ops.resize import compute_thumbnail_shape, resize_image

_WORKING_SIZE = 512  # of the longer side, in pixels
_RELATIVE_SIGMA = 0.015  # of the longer side
_GAMMA = 2.2  # averaging in linear light keeps highlights bright, as a lens does
_MAX_BACKGROUND_ALPHA = 0.02
_GUARD_RADIUS = 3  # in working pixels: covers color spill, and errors in the outline


def _fill_holes(weighted_colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return colors (H, W, 3), taken from coarser levels where `weights` (H, W) are below 1."""
    if weights.size == 1:
        return weighted_colors / weights[..., None]
    coarse_weights = cv2.pyrDown(weights)
    gain = 2 / np.maximum(2 * coarse_weights, 1)  # doubles each weight, up to 1
    coarse = _fill_holes(cv2.pyrDown(weighted_colors) * gain[..., None], coarse_weights * gain)
    return weighted_colors + (1 - weights[..., None]) * cv2.resize(coarse, weights.shape[::-1])


def blur_background(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the blurred background of `image`, with its shape (H, W, 3) and its integer dtype.

    `alpha` is float32 (H, W) in [0, 1].
    """
    shape = compute_thumbnail_shape(alpha.shape, _WORKING_SIZE)
    colors = cv2.pow(to_float32(resize_image(image, shape)), _GAMMA)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _GUARD_RADIUS + 1,) * 2)
    coverage = cv2.dilate(resize_image(alpha, shape), kernel)
    # The minimum is above 0 only if the subject covers the whole photo, as smoke may.
    weights = (coverage <= coverage.min() + _MAX_BACKGROUND_ALPHA).astype(np.float32)
    filled = _fill_holes(colors * weights[..., None], weights)
    blurred = cv2.GaussianBlur(filled, (0, 0), _RELATIVE_SIGMA * max(shape))
    return resize_image(float_to_uint(cv2.pow(blurred, 1 / _GAMMA), image.dtype), alpha.shape)
