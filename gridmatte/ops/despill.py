"""Spill suppression: remove a saturated background's tint from estimated foreground colors.

A wrong alpha, chroma subsampling and reflected light all shift the foreground's chroma along the
line from the subject's chroma to the background's. Only that component changes, and luma is kept.
Colors are float32 RGB (H, W, 3) in [0, 1], and alpha is float32 (H, W).
"""

import cv2
import numpy as np

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_RGB_TO_CHROMA = np.eye(3, dtype=np.float32) - _LUMA_WEIGHTS
_SATURATION_RANGE = 0.15, 0.3  # of the background's chroma, over which suppression fades in
_MAX_SPILL = 0.4  # the largest correction, as a fraction of the difference in chroma
_MIN_OPAQUE_ALPHA = 0.98
SPILL_KERNEL_SIZE = 5  # spill reaches the pixels that have background in this neighborhood
_FULL_SPILL_TRANSPARENCY = 0.25  # the neighborhood's mean of 1 - alpha that counts as fully exposed
_PRIOR_WEIGHT = 0.01  # relative to a neighborhood that is all opaque
_MAX_LUMA_RATIO = 1.5
_EPS = 0.01


def _compute_dot_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.transform(first * second, np.ones((1, 3), np.float32))


def _scale_colors(colors: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return colors * cv2.merge([factor] * 3)


def _estimate_interior_color(
    colors: np.ndarray, alpha: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Return the mean of the nearby `colors` that are out of the spill's reach, or else `prior`."""
    kernel = np.ones((SPILL_KERNEL_SIZE,) * 2, np.uint8)
    is_interior = (cv2.erode(alpha, kernel) > _MIN_OPAQUE_ALPHA).astype(np.float32)
    total, weight = (
        cv2.pyrDown(cv2.pyrDown(cv2.pyrDown(values)))
        for values in (_scale_colors(colors, is_interior), is_interior)
    )
    total = total + _PRIOR_WEIGHT * cv2.resize(prior, weight.shape[::-1])
    return cv2.resize(_scale_colors(total, 1 / (weight + _PRIOR_WEIGHT)), alpha.shape[::-1])


def compute_spill_strength(background: np.ndarray) -> np.ndarray:
    """Return weights (H, W) from 0 for a dull `background` to 1 for a saturated one."""
    chroma = cv2.transform(background, _RGB_TO_CHROMA)
    low, high = _SATURATION_RANGE
    strength: np.ndarray = (np.sqrt(_compute_dot_product(chroma, chroma)) - low) / (high - low)
    return strength.clip(0, 1)


def measure_spill(
    foreground: np.ndarray, background: np.ndarray, interior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the spill (H, W) in `foreground`, and its direction (H, W, 3), which is its unit.

    The direction is the chroma of `background` minus that of `interior`.
    """
    luma, interior_luma = (cv2.transform(c, _LUMA_WEIGHTS[None]) for c in (foreground, interior))
    luma_ratio = np.minimum((luma + _EPS) / (interior_luma + _EPS), _MAX_LUMA_RATIO)
    interior_chroma = cv2.transform(interior, _RGB_TO_CHROMA)
    direction = cv2.transform(background, _RGB_TO_CHROMA) - interior_chroma
    shift = cv2.transform(foreground, _RGB_TO_CHROMA) - _scale_colors(interior_chroma, luma_ratio)
    spill = _compute_dot_product(shift, direction)
    return spill / (_compute_dot_product(direction, direction) + _EPS), direction


def suppress_spill(
    foreground: np.ndarray, background: np.ndarray, alpha: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Return `foreground` without the tint of `background`.

    `prior` (h, w, 3) is the subject's color at a low resolution, for parts far from an opaque one.
    """
    exposure = cv2.blur(1 - alpha, (SPILL_KERNEL_SIZE,) * 2) / _FULL_SPILL_TRANSPARENCY
    strength = compute_spill_strength(background) * exposure.clip(0, 1)
    if not strength.any():
        return foreground
    interior = _estimate_interior_color(foreground, alpha, prior)
    spill, direction = measure_spill(foreground, background, interior)
    correction = _scale_colors(direction, spill.clip(-_MAX_SPILL, _MAX_SPILL) * strength)
    return (foreground - correction).clip(0, 1)
