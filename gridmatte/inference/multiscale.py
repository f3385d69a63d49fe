"""Coarse-to-fine matting: a pass at a low resolution narrows a wide unknown band."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.inference.windows import plan_windows
from gridmatte.ops.morphology import distance_transform
from gridmatte.ops.resize import compute_reduced_shape, resize_image, resize_nearest

_MAX_UNKNOWN_DISTANCE = 16  # from 90% of the unknown pixels to a known one, in the coarsest pass
_MIN_FACTOR = 1.9  # with a smaller downscale factor, a coarse pass is not worth its time
_MIN_NESTED_FACTOR = 1.4  # the same for a pass under another coarse pass
_MIN_COARSE_PIXELS = 50_000
_OVERVIEW_PIXELS = 500_000  # the size of the first coarse pass under a large image
_FINE_WINDOW_PIXELS = 640 * 640  # in a window after a coarse pass, when it needs little context
_EDGE_MARGIN = 3  # coarse pixels that stay unknown around any soft pixel
_SOFT_AREA_MARGIN = 10  # and around soft areas, whose faint strands a coarse pass cannot resolve
# If the coarse pass resolves less of the band, the band is wide because it is translucent (glass,
# smoke or long hair), and narrowing it only adds the coarse pass's errors.
_MIN_RESOLVED_FRACTION = 1 / 3
_MIN_OPAQUE_ALPHA, _MAX_TRANSPARENT_ALPHA = 0.97, 0.015
_SOFT_AREA_KERNEL_SIZE = (7, 7)
_MIN_BINARY_FRACTION = 0.4  # of opaque or transparent pixels in that kernel, outside soft areas
_CORRECTION_WINDOW_PIXELS = 1 << 20
_BACK_PROJECTION_ITERATIONS = 2

# Maps the `image`, `trimap` and `max_pixels` of `predict_in_windows` to its result.
PassPredictor = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def compute_downscale_factor(trimap: np.ndarray, min_factor: float = _MIN_FACTOR) -> float:
    """Return the downscale factor of the next coarser pass for the uint8 `trimap` (H, W).

    Return 1, for no coarse pass, if the factor would be below `min_factor`.
    """
    max_factor = math.sqrt(trimap.size / _MIN_COARSE_PIXELS)
    if max_factor < min_factor:
        return 1
    unknown = resize_nearest(trimap, compute_reduced_shape(trimap.shape, max_factor)) == UNKNOWN
    if not unknown.any():
        return 1
    distances = np.sort(distance_transform(unknown)[unknown])  # `np.percentile` imports `numpy.ma`
    # The distance transform counts from pixel centers, half a pixel beyond the band's edge.
    distance = (float(distances[len(distances) * 9 // 10]) - 0.5) * max_factor
    factor = min(max_factor, distance / _MAX_UNKNOWN_DISTANCE)
    if factor < min_factor:
        return 1
    overview_factor = math.sqrt(trimap.size / _OVERVIEW_PIXELS)
    return min(factor, overview_factor) if overview_factor >= _MIN_FACTOR else factor


def narrow_trimap(trimap: np.ndarray, coarse: np.ndarray, coarse_weight: float) -> np.ndarray:
    """Return a copy of the uint8 `trimap` (H, W) with fewer unknown pixels.

    Areas that are opaque or transparent in `coarse`, float32 alpha (h, w) in [0, 1], become known.
    The margins around soft pixels shrink as `coarse_weight` goes from 0 to 1.
    """
    is_opaque, is_transparent = coarse > _MIN_OPAQUE_ALPHA, coarse < _MAX_TRANSPARENT_ALPHA
    coarse_trimap = np.full(coarse.shape, UNKNOWN, np.uint8)
    coarse_trimap[distance_transform(is_opaque) > _EDGE_MARGIN - coarse_weight] = FOREGROUND
    coarse_trimap[distance_transform(is_transparent) > _EDGE_MARGIN - coarse_weight] = BACKGROUND
    binary_fraction = cv2.blur(
        (is_opaque | is_transparent).astype(np.float32), _SOFT_AREA_KERNEL_SIZE
    )
    soft_distance = distance_transform(binary_fraction > _MIN_BINARY_FRACTION)
    coarse_trimap[soft_distance < _SOFT_AREA_MARGIN * (1 - coarse_weight)] = UNKNOWN
    narrowed = resize_nearest(coarse_trimap, trimap.shape)
    np.copyto(narrowed, trimap, where=trimap != UNKNOWN)
    return narrowed


def _match_low_frequencies(
    alpha: np.ndarray, coarse: np.ndarray, unknown: np.ndarray, weight: float
) -> None:
    """Move the local mean of `alpha` toward `coarse` in place, by iterative back-projection.

    `alpha` (H, W) and `coarse` (h, w) are float32 in [0, 1]. Only the pixels where the boolean
    `unknown` (H, W) is true change. A `weight` of 0 keeps the mean, and 1 takes that of `coarse`.
    """
    scale_y, scale_x = np.divide(coarse.shape, alpha.shape)
    boxes = plan_windows(unknown, _CORRECTION_WINDOW_PIXELS)
    target = coarse * weight + resize_image(alpha, coarse.shape) * (1 - weight)
    for _ in range(_BACK_PROJECTION_ITERATIONS):
        residual = target - resize_image(alpha, coarse.shape)
        for box in boxes:
            to_coarse = [
                [scale_x, 0, (box.left + 0.5) * scale_x - 0.5],
                [0, scale_y, (box.top + 0.5) * scale_y - 0.5],
            ]
            region = alpha[box.slices]
            correction = cv2.warpAffine(
                residual,
                np.array(to_coarse),
                region.shape[::-1],
                flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REPLICATE,
            )
            np.copyto(region, (region + correction).clip(0, 1), where=unknown[box.slices])


def predict_coarse_to_fine(
    predict_pass: PassPredictor,
    image: np.ndarray,
    trimap: np.ndarray,
    max_pixels: int,
    min_factor: float = _MIN_FACTOR,
) -> np.ndarray:
    """Return alpha (H, W) float32 in [0, 1], recursing to coarser passes while the band is wide.

    The other arguments are those of `predict_pass` and `compute_downscale_factor`.
    """
    factor = compute_downscale_factor(trimap, min_factor)
    if factor == 1:
        return predict_pass(image, trimap, max_pixels)
    shape = compute_reduced_shape(trimap.shape, factor)
    coarse_inputs = resize_image(image, shape), resize_nearest(trimap, shape)
    coarse = predict_coarse_to_fine(predict_pass, *coarse_inputs, max_pixels, _MIN_NESTED_FACTOR)
    # Edges in a photo of many megapixels are softer than any that the networks were trained on,
    # so the coarse pass has the more accurate local mean. Up to 2 MP, the fine pass has.
    weight = min(max(math.sqrt(trimap.size / _OVERVIEW_PIXELS) / 2 - 1, 0), 1)
    narrowed = narrow_trimap(trimap, coarse, weight)
    unknown = narrowed == UNKNOWN
    resolved_fraction = 1 - np.count_nonzero(unknown) / np.count_nonzero(trimap == UNKNOWN)
    if resolved_fraction < _MIN_RESOLVED_FRACTION * (1 - weight):
        narrowed, unknown = trimap, trimap == UNKNOWN
    else:
        max_pixels = min(max_pixels, _FINE_WINDOW_PIXELS)
    alpha = predict_pass(image, narrowed, max_pixels)
    if weight:
        _match_low_frequencies(alpha, coarse, unknown, weight)
    return alpha
