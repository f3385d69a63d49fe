"""Image resizing. A `shape` starts with (height, width), and any further items are ignored."""

import cv2
import numpy as np


def resize_image(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize `image` (H, W) or (H, W, C), by area averaging if H shrinks and bilinearly if not."""
    interpolation = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)


def resize_nearest(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize `labels` (H, W), such as a trimap, by nearest neighbor, which adds no new values."""
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def compute_reduced_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    """Return the height and the width of `shape` divided by `factor`, rounded, and at least 1."""
    return max(1, round(shape[0] / factor)), max(1, round(shape[1] / factor))


def compute_bounded_shape(shape: tuple[int, ...], max_pixels: int) -> tuple[int, int]:
    """Return the height and width of `shape`, reduced if needed to about `max_pixels`."""
    return compute_reduced_shape(shape, max(1, (shape[0] * shape[1] / max_pixels) ** 0.5))


def compute_thumbnail_shape(shape: tuple[int, ...], max_side: int) -> tuple[int, int]:
    """Return the height and width of `shape`, reduced if needed so neither exceeds `max_side`."""
    return compute_reduced_shape(shape, max(1, max(shape[:2]) / max_side))
