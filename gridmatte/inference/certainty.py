"""Score how certain a matte is without ground truth, to rank results for review.

Two symptoms of a wrong matte are measured: alpha that is far from both 0 and 1, and an outline
that runs where the photo has no edge, as it does through a subject that is partly missing.
"""

import math

import cv2
import numpy as np

from gridmatte.ops.dtypes import to_float32
from gridmatte.ops.resize import compute_reduced_shape, resize_image

_WORKING_SIZE = 512  # of the longer side, in pixels
_WEAK_CONTRAST = 0.1  # the RGB distance across an outline at which it counts 1/e as unsupported
_UNSUPPORTED_OUTLINE_WEIGHT = 0.25  # relative to the soft fraction
_DECAY_RATE = 10  # spreads the scores over [0, 1], and does not change their order


def _compute_gradient_magnitude(image: np.ndarray) -> np.ndarray:
    """Return the gradient's norm (H, W) over both axes and all channels of float32 `image`."""
    smoothed = cv2.GaussianBlur(image, (0, 0), 1)
    gradients = [cv2.Sobel(smoothed, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (0, 1)]
    return np.linalg.norm(np.dstack(gradients), axis=2)


def compute_certainty(image: np.ndarray, alpha: np.ndarray) -> float:
    """Return a score from 0 to 1 for float32 `alpha` (H, W) of integer RGB `image` (H, W, 3).

    It is not a probability. A matte with no subject or with no outline scores 0.
    """
    factor = max(alpha.shape) / _WORKING_SIZE
    shape = compute_reduced_shape(alpha.shape, factor)
    outline = _compute_gradient_magnitude(resize_image(alpha, shape))
    stride = max(1, int(factor))
    samples = alpha[::stride, ::stride]  # averaging would soften hard edges
    if not samples.any() or outline.max() < 1e-3:
        return 0.0
    soft_fraction = np.minimum(samples, 1 - samples).sum() / samples.sum()
    edges = _compute_gradient_magnitude(to_float32(resize_image(image, shape)))
    contrast = edges / (outline + 1e-3)
    unsupported_fraction = np.average(np.exp(-contrast / _WEAK_CONTRAST), weights=outline)
    risk = soft_fraction + _UNSUPPORTED_OUTLINE_WEIGHT * unsupported_fraction
    return math.exp(-_DECAY_RATE * risk)
