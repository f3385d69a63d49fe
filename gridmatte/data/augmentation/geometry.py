"""Random square crops, with affine zoom, rotation and flips, and elastic deformation."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.data.random_utils import generate_value_noise, sample_bernoulli, sample_log_uniform

_NATIVE_SCALE_PROBABILITY = 0.45
_ROTATION_PROBABILITY = 0.4  # of the crops that are resampled
_EDGE_TOLERANCE = 8  # alpha levels from 0 and from 255 that still count as constant


def sample_edge_point(rng: Generator, alpha: np.ndarray) -> tuple[int, int]:
    """Return a random (x, y) where uint8 `alpha` (H, W) is fractional or changes.

    If there is no such pixel, return the center.
    """
    stride = max(1, min(alpha.shape) // 100)
    subsampled = np.ascontiguousarray(alpha[::stride, ::stride])
    kernel = np.ones((3, 3), np.uint8)
    local_max, local_min = cv2.dilate(subsampled, kernel), cv2.erode(subsampled, kernel)
    indices = np.flatnonzero((local_max > _EDGE_TOLERANCE) & (local_min < 255 - _EDGE_TOLERANCE))
    if not len(indices):
        return alpha.shape[1] // 2, alpha.shape[0] // 2
    y, x = divmod(int(rng.choice(indices)), subsampled.shape[1])
    return x * stride, y * stride


def sample_angle(rng: Generator) -> float:
    """Return a uniformly distributed angle in radians."""
    return rng.uniform(0, 2 * math.pi)


def affine_crop(
    rng: Generator, image: np.ndarray, size: int, center: tuple[int, int], zoom: float, angle: float
) -> np.ndarray:
    """Return a randomly flipped crop (size, size, C) of `image` (H, W, C), in the same dtype.

    The crop is magnified by `zoom`, and rotated by `angle` radians. Its `center` (x, y) is moved
    so that it lies inside the image if possible. The border is reflected.
    """
    radius = size / zoom / 2
    clamped_center = [
        min(max(position, radius), length - radius) if length > 2 * radius else length / 2
        for position, length in zip(center, image.shape[1::-1], strict=True)
    ]
    cosine, sine = math.cos(angle) / zoom, math.sin(angle) / zoom
    matrix = np.array([[cosine, -sine], [sine, cosine]]) * [rng.choice([-1, 1]), 1]
    origin = np.round(clamped_center - matrix @ [size / 2, size / 2])
    return cv2.warpAffine(
        image,
        np.column_stack([matrix, origin]),
        (size, size),
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT_101,
    )


def random_affine_crop(rng: Generator, image: np.ndarray, size: int, max_zoom: float) -> np.ndarray:
    """Return an `affine_crop` at a random position: at native scale, or zoomed up to `max_zoom`."""
    center = int(rng.integers(image.shape[1])), int(rng.integers(image.shape[0]))
    if sample_bernoulli(rng, _NATIVE_SCALE_PROBABILITY):
        return affine_crop(rng, image, size, center, zoom=1.0, angle=0.0)
    zoom = sample_log_uniform(rng, 0.75, max_zoom)
    angle = sample_angle(rng) if sample_bernoulli(rng, _ROTATION_PROBABILITY) else 0.0
    return affine_crop(rng, image, size, center, zoom, angle)


def warp_with_noise(
    rng: Generator,
    image: np.ndarray,
    amplitude: float,
    scale: float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Displace a square `image` by about `amplitude` pixels of noise, of feature size `scale`.

    float32 `offsets` (2, S, S) are added to the source's x and y. The border is reflected.
    """
    size = len(image)
    noise = np.stack([generate_value_noise(rng, size, scale) for _ in range(2)])
    x, y = np.indices((size, size), np.float32)[::-1] + amplitude * noise + offsets
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
