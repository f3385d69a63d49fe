"""Resolve noise in a trimap, which would otherwise put a window on every part of a large image."""

import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.inference.windows import find_occupied_blocks

_MIN_IMAGE_PIXELS = 2_000_000
_MAX_SPECK_AREA = 25  # in pixels
_MIN_BLOCK_FRACTION = 0.5  # of the image's blocks; with specks in fewer, they may be real detail


def fill_specks(trimap: np.ndarray) -> np.ndarray:
    """Return the uint8 `trimap` (H, W), or a copy without specks if most of it is speckled.

    A speck is a tiny unknown component that touches only one known class. It gets that class.
    """
    if trimap.size < _MIN_IMAGE_PIXELS:
        return trimap
    unknown = trimap == UNKNOWN
    if find_occupied_blocks(unknown).mean() < _MIN_BLOCK_FRACTION:
        return trimap
    labels = cv2.connectedComponents(unknown.view(np.uint8))[1][unknown]
    kernel = np.ones((3, 3), np.uint8)
    touches_foreground = np.bincount(labels, cv2.dilate(trimap, kernel)[unknown] == FOREGROUND) > 0
    touches_background = np.bincount(labels, cv2.erode(trimap, kernel)[unknown] == BACKGROUND) > 0
    is_speck = (np.bincount(labels) <= _MAX_SPECK_AREA) & (touches_foreground != touches_background)
    values = np.where(is_speck, np.where(touches_foreground, FOREGROUND, BACKGROUND), UNKNOWN)
    filled = trimap.copy()
    filled[unknown] = values.astype(np.uint8)[labels]
    is_speckled = find_occupied_blocks(filled != trimap).mean() >= _MIN_BLOCK_FRACTION
    return filled if is_speckled else trimap
