"""Sources of backgrounds: photos on disk, rendered images and studio screens."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.data.directory_sampler import DirectorySampler
from gridmatte.data.random_utils import generate_value_noise, random_color, sample_log_uniform
from gridmatte.data.synthetic.dead_leaves import render_background
from gridmatte.io.decode import read_image
from gridmatte.ops.dtypes import uint16_to_uint8
from gridmatte.ops.resize import compute_reduced_shape, resize_image

_MAX_SIZE = 800
_DIRECTORY_SIZE_EXPONENT = 0.75

# The remaining studio backgrounds are red, green or blue chroma key screens.
_WHITE_PROBABILITY = 0.3
_RANDOM_COLOR_PROBABILITY = 0.25
_CHROMA_KEY_PROBABILITIES = 0.2, 0.5, 0.3


class BackgroundPool:
    """The images used as backgrounds and textures. With no `paths`, they are rendered.

    A directory of n images is sampled in proportion to n ** 0.75, so that a large one does not
    dominate.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._sampler = DirectorySampler(paths, _DIRECTORY_SIZE_EXPONENT)

    def sample_image(self, rng: Generator) -> np.ndarray:
        """Return a random downscaled crop: uint8 RGB (H, W, 3), at most 800 pixels on a side."""
        if not self._paths:
            return render_background(rng)
        path = self._paths[self._sampler.sample_index(rng)]
        image = uint16_to_uint8(read_image(path).to_rgb())
        max_factor = min(image.shape[:2]) / _MAX_SIZE
        if max_factor > 1:
            factor = sample_log_uniform(rng, max(1, max_factor / 2), max_factor)
            image = resize_image(image, compute_reduced_shape(image.shape, factor))
        top, left = (int(rng.integers(max(n - _MAX_SIZE, 0) + 1)) for n in image.shape[:2])
        return image[top : top + _MAX_SIZE, left : left + _MAX_SIZE].copy()


def _sample_studio_color(rng: Generator) -> np.ndarray:
    style = rng.random()
    if style < _WHITE_PROBABILITY:
        return np.full(3, rng.uniform(0.8, 1.05))
    if style < _WHITE_PROBABILITY + _RANDOM_COLOR_PROBABILITY:
        return random_color(rng)
    color = rng.random(3) ** 3 * 0.45
    key_value = rng.uniform(0.55, 1)
    color[rng.choice(3, p=_CHROMA_KEY_PROBABILITIES)] = key_value
    return color


def generate_studio_background(rng: Generator, size: int) -> np.ndarray:
    """Return one color under slightly uneven light: float32 RGB (size, size, 3) in [0, 1]."""
    color = _sample_studio_color(rng)
    illumination = 1 + generate_value_noise(rng, size, size) * rng.uniform(0, 0.08)
    return cv2.merge([illumination * float(value) for value in color]).clip(0, 1)
