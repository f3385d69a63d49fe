"""Classify the pixels of a trimap file as background, unknown or foreground."""

import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.errors import InputError
from gridmatte.io.annotations.channels import (
    format_flat_colors,
    get_shape_alpha,
    get_values,
    has_color,
    make_photo_error,
    to_luma,
)
from gridmatte.io.annotations.levels import (
    KERNEL_3X3,
    MIN_CONTRAST,
    TOLERANCE,
    compute_distances,
    count_adjacent,
    find_levels,
    format_values,
    list_values,
    subsample,
)
from gridmatte.io.decoded_image import DecodedImage
from gridmatte.ops.dtypes import uint16_to_uint8

_GRAY_RANGE = range(48, 200)  # the unknown level, when there are too few levels to rank
_MAX_OFF_LEVEL_FRACTION = 0.5  # of the pixels; an image with more is a photo
_MAX_TEXTURED_FRACTION = 0.008  # likewise, for pixels that are both off the levels and textured
_MAX_BLACK_BORDER_FRACTION = 0.1  # of the outline of a layer's transparent area, if that is subject
_MIN_WIDE_FRACTION = 0.1  # of the mid-tone pixels that survive erosion, in a soft brush stroke
_EXPECTED = "expected black (0) for background, grey (128) for unknown and white (255) for subject"
_MASK_HINT = " If it is a mask, pass it as mask="


def _convert_to_uint8(plane: np.ndarray) -> np.ndarray:
    """Convert `plane` to uint8, allowing for 8-bit to 14-bit values in a 16-bit file."""
    if plane.dtype == np.uint8:
        return plane
    peak = int(plane.max())
    if peak >= 1 << 14:
        return uint16_to_uint8(plane)
    return cv2.convertScaleAbs(plane, alpha=255 / max(255, (1 << peak.bit_length()) - 1))


def _is_photo(plane: np.ndarray, levels: list[int]) -> bool:
    """Return whether most of `plane` is off its `levels`, or an area off them has texture."""
    sample = subsample(plane)
    distances = compute_distances([BACKGROUND, *levels, FOREGROUND])
    is_off_level = cv2.LUT(sample, (distances > TOLERANCE).view(np.uint8))
    interior = cv2.erode(is_off_level, KERNEL_3X3, iterations=2).view(bool)
    is_textured = cv2.absdiff(sample, cv2.medianBlur(sample, 3)) > 2
    return bool(
        interior.mean() > _MAX_OFF_LEVEL_FRACTION
        or (interior & is_textured).mean() > _MAX_TEXTURED_FRACTION
    )


def _flatten_layer(image: DecodedImage, alpha: np.ndarray) -> np.ndarray | None:
    """Fill the transparent pixels of a painted layer with the class that was not painted.

    Return None if `image` is not a layer in several gray levels, so that `alpha` is the trimap.
    """
    if has_color(image) or len(find_levels(alpha)) > 2:
        return None
    gray, is_painted = uint16_to_uint8(to_luma(image.pixels)), alpha > alpha.max() // 2
    levels = find_levels(gray, is_painted)
    if len(levels) < 2 or _is_photo(gray * is_painted, levels):
        return None
    if len(levels) > 2:
        fill = levels[1]
    elif levels[0] >= _GRAY_RANGE.start:
        fill = BACKGROUND
    elif levels[1] >= _GRAY_RANGE.stop:
        fill = UNKNOWN
    else:
        fill = FOREGROUND
        is_black = is_painted & (gray < sum(levels) // 2)
        border_count = count_adjacent(~is_painted, is_painted)
        if count_adjacent(~is_painted, is_black) > _MAX_BLACK_BORDER_FRACTION * border_count:
            raise InputError(
                f"{image.name} has black, grey, and transparent pixels next to the black, "
                f"which could be background or subject: {_EXPECTED}"
            )
    return np.where(is_painted, gray, np.uint8(fill))


def _select_plane(image: DecodedImage) -> np.ndarray:
    """Return the uint8 plane (H, W) that holds the three classes."""
    if image.alpha is not None and image.alpha.any():
        alpha = uint16_to_uint8(image.alpha)
        # However small, a transparent area of a layer is a class.
        if alpha.min() < alpha.max() // 2 and (layer := _flatten_layer(image, alpha)) is not None:
            return layer
        if get_shape_alpha(image) is not None:
            return alpha
    if has_color(image):
        if colors := format_flat_colors(image):
            raise InputError(f"{image.name} has the colours {colors}: {_EXPECTED}")
        raise make_photo_error(image, "trimap")
    return _convert_to_uint8(to_luma(get_values(image)))


def _has_wide_transition(plane: np.ndarray, low: int, high: int) -> bool:
    """Return whether `plane` goes from `low` to `high` more slowly than an antialiased edge."""
    margin = (high - low) // 4
    band = cv2.inRange(plane, np.array(low + margin), np.array(high - margin))
    interior_count = cv2.countNonZero(cv2.erode(band, KERNEL_3X3))
    return interior_count > _MIN_WIDE_FRACTION * cv2.countNonZero(band)


def _complete_levels(plane: np.ndarray, levels: list[int]) -> list[int] | None:
    """Return the background level, the unknown levels and the foreground level, in that order.

    A class that is missing from `levels` gets its standard value. Return None if ambiguous.
    """
    if len(levels) > 2:
        return levels
    black = [level for level in levels if level < _GRAY_RANGE.start]
    gray = [level for level in levels if level in _GRAY_RANGE]
    white = [level for level in levels if level >= _GRAY_RANGE.stop]
    if max(len(black), len(gray), len(white)) > 1:
        return None
    low, high = min(black, default=BACKGROUND), max(white, default=FOREGROUND)
    # A soft brush leaves no constant gray, and a constant image needs none.
    if not gray and not _has_wide_transition(plane, low, high) and np.ptp(plane):
        return None
    return [low, *(gray or [(low + high + 1) // 2]), high]


def normalize_trimap(image: DecodedImage, suggest_mask: bool = False) -> np.ndarray:
    """Return the trimap (H, W) as uint8 of exactly 0, 128 and 255, or raise `InputError`.

    With `suggest_mask`, the error for an image that may be a mask names the argument `mask=`.
    """
    hint = _MASK_HINT if suggest_mask else ""
    plane = _select_plane(image)
    levels = find_levels(plane)
    if _is_photo(plane, levels):
        raise InputError(f"{make_photo_error(image, 'trimap')}{hint}", argument="mask")
    has_labels = 0 < plane.max() < MIN_CONTRAST
    class_levels = None if has_labels else _complete_levels(plane, levels)
    if class_levels is None:
        values = list_values(plane)
        if has_labels and len(values) > 2:
            found = f"has labels with {format_values(values)}, whose order varies by data set"
            raise InputError(f"{image.name} {found}: {_EXPECTED}")
        found = f"has {format_values(values)} and no clear unknown area"
        raise InputError(f"{image.name} {found}: {_EXPECTED}.{hint}", argument="mask")
    table = np.full(256, UNKNOWN, np.uint8)
    table[: (class_levels[0] + class_levels[1] + 1) // 2] = BACKGROUND
    table[(class_levels[-2] + class_levels[-1] + 2) // 2 :] = FOREGROUND
    return cv2.LUT(plane, table)
