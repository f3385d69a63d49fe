"""From scribbles to a mask with GrabCut, which needs no downloaded model."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND
from gridmatte.ops.dtypes import uint16_to_uint8
from gridmatte.ops.morphology import distance_transform, label_components
from gridmatte.ops.resize import compute_bounded_shape, resize_image

_WORKING_PIXELS = 100_000
_ITERATIONS = 4


def segment_scribbles(image: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
    """Return a small uint8 mask for integer RGB `image` (H, W, 3).

    `scribbles` is a uint8 trimap (H, W) that has both black and white strokes.
    """
    shape = compute_bounded_shape(scribbles.shape, _WORKING_PIXELS)
    is_foreground, is_background = (
        resize_image((scribbles == value) * np.uint8(255), shape) > 0
        for value in (FOREGROUND, BACKGROUND)
    )
    is_nearer = distance_transform(~is_foreground) < distance_transform(~is_background)
    labels = np.select(
        [is_foreground, is_background, is_nearer],
        [cv2.GC_FGD, cv2.GC_BGD, cv2.GC_PR_FGD],
        cv2.GC_PR_BGD,
    ).astype(np.uint8)
    pixels, no_model = uint16_to_uint8(resize_image(image, shape)), np.empty(0)
    arguments = (0, 0, 0, 0), no_model, no_model, _ITERATIONS, cv2.GC_INIT_WITH_MASK
    # k-means draws from OpenCV's thread-local generator, which has a fixed seed in a new thread.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: cv2.grabCut(pixels, labels, *arguments)).result()
    components = label_components(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)))
    return np.isin(components, components[is_foreground]) * np.uint8(255)
