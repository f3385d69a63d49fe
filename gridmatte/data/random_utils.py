"""Random scalars, value noise and colors for rendering and augmentation."""

import colorsys
import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.random import Generator

_WARM_HUE_PROBABILITY = 0.4
_DESATURATED_PROBABILITY = 0.35
_DARK_PROBABILITY = 0.2
_DYED_HAIR_PROBABILITY = 0.25
_DARK_HAIR_PROBABILITY = 0.4


def sample_bernoulli(rng: Generator, probability: float) -> bool:
    """Return True with `probability`. This always draws exactly one number from `rng`."""
    return rng.random() < probability


def sample_key(rng: Generator, weights: Mapping[str, float]) -> str:
    """Return a key of `weights`, with a probability in proportion to its value."""
    values = np.array(list(weights.values()))
    return str(rng.choice(list(weights), p=values / values.sum()))


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a number in [`low`, `high`] whose logarithm is uniformly distributed."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def generate_value_noise(rng: Generator, size: int, scale: float, octaves: int = 1) -> np.ndarray:
    """Return bicubic value noise: float32 (size, size), with a standard deviation of about 1.

    `scale` is the feature size of the first octave, in pixels.
    """
    grid_size = min(size, int(size / scale) + 2)
    grid = rng.standard_normal((grid_size, grid_size), dtype=np.float32)
    noise = cv2.resize(grid, (size, size), interpolation=cv2.INTER_CUBIC)
    if octaves > 1:
        return 0.85 * noise + 0.5 * generate_value_noise(rng, size, scale / 2.3, octaves - 1)
    return noise


def random_color(rng: Generator) -> np.ndarray:
    """Return a float32 RGB color (3,) in [0, 1].

    Warm hues, grays, near-blacks and near-whites are frequent, as in natural images.
    """
    is_warm = sample_bernoulli(rng, _WARM_HUE_PROBABILITY)
    hue = rng.normal(0.08, 0.06) % 1 if is_warm else rng.random()
    is_desaturated = sample_bernoulli(rng, _DESATURATED_PROBABILITY)
    saturation = rng.uniform(0, 0.2) if is_desaturated else rng.uniform(0.15, 1)
    is_dark = sample_bernoulli(rng, _DARK_PROBABILITY)
    value = rng.uniform(0.04, 0.25) if is_dark else rng.uniform(0.25, 1)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32)


def random_hair_color(rng: Generator) -> np.ndarray:
    """Return a float32 RGB color (3,) in [0, 1]: black, brown, red, blond, gray or dyed."""
    if sample_bernoulli(rng, _DYED_HAIR_PROBABILITY):
        return random_color(rng)
    is_dark = sample_bernoulli(rng, _DARK_HAIR_PROBABILITY)
    value = rng.uniform(0.05, 0.3) if is_dark else rng.uniform(0.3, 0.95)
    rgb = colorsys.hsv_to_rgb(rng.uniform(0.03, 0.13), rng.uniform(0, 0.8), value)
    return np.array(rgb, np.float32)
