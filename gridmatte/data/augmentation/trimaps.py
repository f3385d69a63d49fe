"""Generate trimaps from alpha: dilated, painted, scribbled, or derived from a faulty mask.

Alpha is a float array (H, W) in [0, 1]. A trimap is float32 (H, W) with the values 0, 0.5 and 1.
"""

import numpy as np
from numpy.random import Generator

from gridmatte.config import BACKGROUND, FOREGROUND
from gridmatte.data.augmentation.geometry import warp_with_noise
from gridmatte.data.augmentation.pipeline import RandomApply, apply_transforms
from gridmatte.data.layers import gaussian_blur
from gridmatte.data.random_utils import (
    generate_value_noise,
    sample_bernoulli,
    sample_key,
    sample_log_uniform,
)
from gridmatte.ops.morphology import dilate_region, distance_transform
from gridmatte.ops.resize import compute_reduced_shape, resize_image
from gridmatte.ops.trimap import mask_to_trimap

CORRUPTED_MASK_PROBABILITY = 0.03
WIDE_STYLE_WEIGHTS = {"dilated": 0.4, "painted": 0.45, "scribbles": 0.15}
_NORMAL_STYLE_WEIGHTS = {"dilated": 0.42, "coarse mask": 0.08, "painted": 0.5}

_TOLERANCE_RANGE = 0.008, 0.1  # how far from 0 or 1 the alpha of a known pixel may be
# The margins of wide trimaps, relative to the crop's side.
_WIDE_DILATION_RANGE, _WIDE_PAINTING_RANGE = (0.08, 0.22), (0.06, 0.3)
_MAX_MARGIN_FRACTION = 0.7  # of a region's inradius, so that a part of the region stays known
_MIN_SCRIBBLED_COVERAGE = 0.1  # the mean alpha below which a subject is too thin for a brush
_CLOSING_PROBABILITY = 0.5  # otherwise the mask is opened


def _build_trimap(is_foreground: np.ndarray, is_background: np.ndarray) -> np.ndarray:
    return (1 + is_foreground.astype(np.float32) - is_background) / 2


def _compute_region_distances(alpha: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Return the distance transforms (H, W) of the opaque and of the transparent region."""
    return [distance_transform(alpha > 1 - tolerance), distance_transform(alpha < tolerance)]


def generate_dilated_trimap(
    alpha: np.ndarray, radius: float, tolerance: float = 0.002
) -> np.ndarray:
    """Mark as unknown the pixels within `radius` of an edge or of fractional `alpha`.

    Values within `tolerance` of 0 or 1 do not count as fractional.
    """
    return _build_trimap(*(d > radius for d in _compute_region_distances(alpha, tolerance)))


def _remove_large_area(rng: Generator, known: np.ndarray) -> np.ndarray:
    return known & (generate_value_noise(rng, len(known), len(known) / 2) < rng.uniform(0, 1.2))


def _remove_small_blobs(rng: Generator, known: np.ndarray) -> np.ndarray:
    """Add unknown blobs, so that an unknown island does not imply a hole in the subject."""
    noise = generate_value_noise(rng, len(known), sample_log_uniform(rng, 10, 35))
    return known & (noise < rng.uniform(1.2, 2.2))


def _remove_fine_detail(rng: Generator, known: np.ndarray) -> np.ndarray:
    """Remove the small islands and narrow parts that a round brush would not paint."""
    return known & (gaussian_blur(known.astype(np.float32), sample_log_uniform(rng, 1.5, 8)) > 0.6)


PAINTED_REGION_TRANSFORMS = (
    RandomApply(_remove_large_area, probability=0.2),
    RandomApply(_remove_small_blobs, probability=0.15),
    RandomApply(_remove_fine_detail, probability=0.5),
)


def _paint_known_region(rng: Generator, distance: np.ndarray, radius: float) -> np.ndarray:
    """Return the part of a region that a user would paint, with an uneven margin of `radius`.

    `distance` (S, S) is the region's distance transform.
    """
    noise = generate_value_noise(rng, len(distance), sample_log_uniform(rng, 25, 120))
    margin = np.maximum(radius * np.exp(noise * rng.uniform(0.1, 0.7)), 1)
    return apply_transforms(rng, PAINTED_REGION_TRANSFORMS, distance > margin)


def _scribble_known_region(rng: Generator, distance: np.ndarray) -> np.ndarray:
    """Return bool strokes (S, S) along a contour of noise, in the region of `distance` (S, S)."""
    is_inside = distance > rng.uniform(3, 14)
    if not is_inside.any():
        return is_inside
    noise = generate_value_noise(rng, len(distance), sample_log_uniform(rng, 50, 150))
    level = np.quantile(noise[is_inside][::7], rng.uniform(0.3, 0.7))
    return is_inside & (abs(noise - level) < sample_log_uniform(rng, 0.04, 0.25))


def _generate_coarse_mask_trimap(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """Apply `mask_to_trimap` to a simulated segmentation, which misses strands and small holes."""
    blurred = gaussian_blur(alpha, sample_log_uniform(rng, 0.5, 3))
    coarse_alpha = resize_image(blurred, compute_reduced_shape(alpha.shape, 4))
    mask = coarse_alpha > 0.5 + 0.1 * generate_value_noise(rng, len(coarse_alpha), 5).clip(-2, 2)
    trimap = mask_to_trimap(mask * np.uint8(FOREGROUND), alpha.shape, rng.uniform(1, 3))
    return _build_trimap(trimap == FOREGROUND, trimap == BACKGROUND)


def _close_region(region: np.ndarray, radius: float) -> np.ndarray:
    return ~dilate_region(~dilate_region(region, radius), radius)


def generate_corrupted_mask_trimap(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """Return a narrow band around a displaced mask that has lost strands and holes.

    Its known regions contradict `alpha` in places, as they do after a real segmenter.
    """
    mask = gaussian_blur(alpha, sample_log_uniform(rng, 0.7, 4)) > rng.uniform(0.35, 0.8)
    for _ in range(2):
        radius = sample_log_uniform(rng, 1, 12)
        if sample_bernoulli(rng, _CLOSING_PROBABILITY):
            mask = _close_region(mask, radius)
        elif 2 * (opened := ~_close_region(~mask, radius)).sum() > mask.sum():
            mask = opened
    amplitude, scale = sample_log_uniform(rng, 0.5, 5), sample_log_uniform(rng, 25, 120)
    displaced = warp_with_noise(rng, mask.view(np.uint8), amplitude, scale)
    return generate_dilated_trimap(displaced, sample_log_uniform(rng, 2, 10))


def generate_wide_trimap(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """Generate a trimap that leaves whole parts of the subject unknown, for a square `alpha`."""
    size, style = len(alpha), sample_key(rng, WIDE_STYLE_WEIGHTS)
    distances = _compute_region_distances(alpha, sample_log_uniform(rng, *_TOLERANCE_RANGE))
    if style == "scribbles" and alpha.mean() > _MIN_SCRIBBLED_COVERAGE:
        return _build_trimap(*(_scribble_known_region(rng, d) for d in distances))
    dilation_radius = size * sample_log_uniform(rng, *_WIDE_DILATION_RANGE)

    def select_known_region(distance: np.ndarray) -> np.ndarray:
        max_radius = _MAX_MARGIN_FRACTION * float(distance.max()) + 1
        if style == "dilated":
            return distance > min(dilation_radius, max_radius)
        radius = size * sample_log_uniform(rng, *_WIDE_PAINTING_RANGE)
        return _paint_known_region(rng, distance, min(radius, max_radius))

    return _build_trimap(*map(select_known_region, distances))


def generate_normal_trimap(rng: Generator, alpha: np.ndarray) -> np.ndarray:
    """Generate a trimap that follows the edges of a square float32 `alpha`, in a random style."""
    tolerance = sample_log_uniform(rng, *_TOLERANCE_RANGE)
    style = sample_key(rng, _NORMAL_STYLE_WEIGHTS)
    if style == "dilated":
        return generate_dilated_trimap(alpha, rng.uniform(2, 20), tolerance)
    if style == "coarse mask":
        return _generate_coarse_mask_trimap(rng, alpha)
    known_regions = (
        _paint_known_region(rng, distance, sample_log_uniform(rng, 2, len(alpha) / 6))
        for distance in _compute_region_distances(alpha, tolerance)
    )
    return _build_trimap(*known_regions)


def generate_random_trimap(
    rng: Generator, alpha: np.ndarray, wide_probability: float
) -> np.ndarray:
    """Generate a trimap from a corrupted mask, or else a wide one with `wide_probability`."""
    if sample_bernoulli(rng, CORRUPTED_MASK_PROBABILITY):
        return generate_corrupted_mask_trimap(rng, alpha)
    if sample_bernoulli(rng, wide_probability):
        return generate_wide_trimap(rng, alpha)
    return generate_normal_trimap(rng, alpha)


def trimap_to_uint8(trimap: np.ndarray) -> np.ndarray:
    """Convert 0, 0.5 and 1 to `BACKGROUND`, `UNKNOWN` and `FOREGROUND`."""
    return np.ceil(trimap * FOREGROUND).astype(np.uint8)
