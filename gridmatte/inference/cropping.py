"""Select the region of a photo around its subject, which may extend beyond the photo."""

from numbers import Real

import cv2
import numpy as np

from gridmatte.errors import InputError, NoSubjectError
from gridmatte.inference.windows import Box

_MAX_MARGIN_PERCENT = 100
_MIN_VISIBLE_ALPHA = 0.02
_MIN_TRUNCATED_ALPHA = 0.5  # on an edge of the photo, this means that the edge cuts the subject


def select_region(alpha: np.ndarray, crop: bool, margin: float) -> Box:
    """Return the whole of `alpha` (H, W), or with `crop` the subject's bounding box and `margin`.

    `margin` is in percent of the box's longer side. A side where the photo's edge cuts the subject
    gets none, so that a portrait's shoulders stay on the edge of the result.
    """
    if not isinstance(margin, Real) or not 0 <= margin <= _MAX_MARGIN_PERCENT:
        raise InputError(f"margin must be from 0 to {_MAX_MARGIN_PERCENT} percent, got {margin!r}")
    if not crop:
        if margin:
            raise InputError(f"margin={margin} requires crop=True")
        return Box(0, 0, *alpha.shape)
    row_maxima, column_maxima = alpha.max(1), alpha.max(0)
    rows, columns = (np.flatnonzero(m > _MIN_VISIBLE_ALPHA) for m in (row_maxima, column_maxima))
    if not rows.size:
        raise NoSubjectError("the matte is fully transparent, so there is no subject to crop to")
    bounds = np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1])
    margin_pixels = round(float(margin) / 100 * int(max(bounds[2:] - bounds[:2])))
    edge_maxima = np.array([row_maxima[0], column_maxima[0], row_maxima[-1], column_maxima[-1]])
    directions = np.where(edge_maxima < _MIN_TRUNCATED_ALPHA, [-1, -1, 1, 1], 0)
    return Box(*(bounds + margin_pixels * directions).tolist())


def extract_region(
    pixels: np.ndarray, region: Box, border_type: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """Return `region` of `pixels` (H, W) or (H, W, C), as a contiguous array that may be a view.

    Outside `pixels`, the result is 0, or follows OpenCV's `border_type`.
    """
    height, width = pixels.shape[:2]
    inner = region.expand(0, pixels.shape)
    if inner == region:
        return np.ascontiguousarray(pixels[region.slices])
    if inner.top >= inner.bottom or inner.left >= inner.right:
        shape = region.height, region.width, *pixels.shape[2:]
        return np.zeros(shape, pixels.dtype)
    overhangs = -region.top, region.bottom - height, -region.left, region.right - width
    top, bottom, left, right = (max(overhang, 0) for overhang in overhangs)
    return cv2.copyMakeBorder(pixels[inner.slices], top, bottom, left, right, border_type)
