"""Detect the opaque edge pixels that have a saturated background's tint.

Chroma subsampling mixes the background's chroma into pixels whose luma is all foreground. Only soft
pixels get an estimated color, so these are made soft by the least amount that 8 bits can store.
"""

import cv2
import numpy as np

from gridmatte.ops.despill import SPILL_KERNEL_SIZE, compute_spill_strength, measure_spill
from gridmatte.ops.dtypes import to_float32

_TINTED_ALPHA = np.float32(254 / 255)
_MIN_SPILL = 0.05  # as a fraction of the difference between the two chromas
# The y and x offsets of 8 samples around a pixel. Sample i is opposite to sample i - 4.
_RING_OFFSETS = np.array([[0, 3, 4, 3, 0, -3, -4, -3], [4, 3, 0, -3, -4, -3, 0, 3]])
_CHUNK_LENGTH = 1 << 16  # in pixels


def _detect_tint(image: np.ndarray, alpha: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return whether each pixel at the flat `indices` (K,) is tinted.

    Its background and interior are the opposite ring samples that differ most in alpha.
    """
    y, x = np.divmod(indices, alpha.shape[1])
    ring_y = (y[:, None] + _RING_OFFSETS[0]).clip(0, alpha.shape[0] - 1)
    ring_x = (x[:, None] + _RING_OFFSETS[1]).clip(0, alpha.shape[1] - 1)
    ring_alpha = alpha[ring_y, ring_x]
    differences = np.roll(ring_alpha, 4, 1) - ring_alpha
    rows, outward = np.arange(len(indices)), differences.argmax(1)
    background, interior = (
        to_float32(image[ring_y[rows, sample], ring_x[rows, sample]])[None]
        for sample in (outward, outward - 4)
    )
    spill, _ = measure_spill(to_float32(image[y, x])[None], background, interior)
    is_tinted = (spill * compute_spill_strength(background))[0] > _MIN_SPILL
    return is_tinted & (differences[rows, outward] > 0.5)


def soften_tinted_edges(alpha: np.ndarray, image: np.ndarray, unknown: np.ndarray) -> None:
    """Lower float32 `alpha` (H, W) in place at the tinted pixels of the boolean `unknown` (H, W).

    `image` (H, W, 3) is RGB, uint8 or uint16.
    """
    kernel = np.ones((SPILL_KERNEL_SIZE,) * 2, np.uint8)
    is_exposed = cv2.dilate((alpha < 0.5).view(np.uint8), kernel).view(bool)
    is_exposed &= unknown
    indices = np.flatnonzero(is_exposed)
    indices = indices[alpha.take(indices) > _TINTED_ALPHA]
    if len(indices):
        chunks = np.array_split(indices, -(-len(indices) // _CHUNK_LENGTH))
        is_tinted = np.concatenate([_detect_tint(image, alpha, chunk) for chunk in chunks])
        alpha.put(indices[is_tinted], _TINTED_ALPHA)
