"""Render one sample as panels: its image, trimap, predictions, ground truth and error maps."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from gridmatte.config import UNKNOWN
from gridmatte.errors import DataError
from gridmatte.evaluation.evaluator import EvalPrediction, EvalSampleLike
from gridmatte.inference.windows import Box
from gridmatte.ops.dtypes import uint16_to_uint8
from gridmatte.ops.resize import compute_thumbnail_shape, resize_image

_ERROR_GAIN = 2  # the color map saturates at an error of 0.5

type Panels = dict[str, np.ndarray]  # by caption: uint8 gray (H, W) or RGB (H, W, 3)


class PanelRenderer:
    """The full-resolution arrays of one sample. `predictions` is keyed by caption prefix.

    The error maps cover only the unknown region, which is the one that is scored.
    """

    def __init__(self, sample: EvalSampleLike, predictions: Mapping[str, EvalPrediction]) -> None:
        trimap, _, target = next(iter(predictions.values()))
        self.shape = target.shape
        try:
            image = uint16_to_uint8(sample.load_image(target))
        except DataError:  # prediction files can be scored without the images
            image = np.zeros_like(target)
        alphas = {prefix: result.prediction for prefix, result in predictions.items()}
        self._layers = {
            "photo": image,
            "trimap": trimap,
            **{f"{prefix}prediction": alpha for prefix, alpha in alphas.items()},
            "truth": target,
        }
        is_unknown = trimap == UNKNOWN
        self.errors = {
            f"{prefix}error": cv2.absdiff(alpha, target) * is_unknown
            for prefix, alpha in alphas.items()
        }

    def render_thumbnails(self, max_size: int) -> Panels:
        """Return the whole sample, at most `max_size` pixels on a side."""
        shape = compute_thumbnail_shape(self.shape, max_size)
        return self._render_panels(lambda pixels: resize_image(pixels, shape))

    def render_crop(self, crop: Box) -> Panels:
        """Return the pixels inside `crop`, without resampling."""
        return self._render_panels(lambda pixels: pixels[crop.slices])

    def _render_panels(self, transform: Callable[[np.ndarray], np.ndarray]) -> Panels:
        panels = {caption: transform(pixels) for caption, pixels in self._layers.items()}
        for caption, error in self.errors.items():
            scaled_error = cv2.convertScaleAbs(transform(error), alpha=_ERROR_GAIN)
            heatmap = cv2.applyColorMap(scaled_error, cv2.COLORMAP_INFERNO)
            panels[caption] = cv2.cvtColor(heatmap, cv2.COLOR_BGR2RGB)
        return panels


def concatenate_panels(panels: Panels) -> np.ndarray:
    """Return `panels` side by side, as uint8 RGB (H, W, 3)."""
    return np.hstack([p if p.ndim == 3 else np.dstack([p] * 3) for p in panels.values()])
