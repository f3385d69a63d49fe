"""Liquid, ice and glassware: a refracted photo with a luma key, so that its detail is in alpha."""

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.data import layers
from gridmatte.data.augmentation.geometry import random_affine_crop, warp_with_noise
from gridmatte.data.random_utils import (
    random_color,
    sample_bernoulli,
    sample_key,
    sample_log_uniform,
)
from gridmatte.data.synthetic import materials, shapes
from gridmatte.data.synthetic.rasterizer import SIZE, rasterize_polygon
from gridmatte.data.synthetic.solid import render_solid
from gridmatte.ops.dtypes import to_float32

_SINGLE_OUTLINE_PROBABILITY = 0.5  # otherwise the shape has limbs and holes
_KEY_PROBABILITIES = {"highlights": 0.45, "shadows": 0.2, "edges": 0.35}
_TINT_PROBABILITY = 0.3
_GRAY_PROBABILITY = 0.5


def _refract_texture(rng: Generator, texture: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Return float32 RGB (SIZE, SIZE, 3): `texture` through a rippled lens shaped as `coverage`."""
    blurred = layers.gaussian_blur(coverage, sample_log_uniform(rng, 4, 30))
    thickness = np.sqrt((2 * blurred - 0.9).clip(0.01))
    offsets = thickness * rng.normal(0, 70, (2, 1, 1)).astype(np.float32)
    crop = random_affine_crop(rng, texture, SIZE, max_zoom=2)
    amplitude, scale = sample_log_uniform(rng, 2, 60), sample_log_uniform(rng, 20, 120)
    return to_float32(warp_with_noise(rng, crop, amplitude, scale, offsets))


def _compute_key_alpha(rng: Generator, luma: np.ndarray, key_name: str) -> np.ndarray:
    """Return alpha (SIZE, SIZE), a ramp between two random quantiles of a feature of `luma`."""
    if key_name == "edges":
        key = abs(luma - layers.gaussian_blur(luma, sample_log_uniform(rng, 2, 20)))
    else:
        key = luma if key_name == "highlights" else -luma
    low_quantile = rng.uniform(0.1, 0.75)
    quantiles = low_quantile, rng.uniform(low_quantile + 0.15, 1)
    low, high = np.quantile(key[::6, ::6], quantiles).tolist()
    return ((key - low) / (high - low + 0.03)).clip(0, 1)


def render_keyed(rng: Generator, texture: np.ndarray) -> np.ndarray:
    if sample_bernoulli(rng, _SINGLE_OUTLINE_PROBABILITY):
        coverage = rasterize_polygon(shapes.generate_body_outline(rng))
    else:
        coverage = layers.extract_alpha(render_solid(rng, texture))
    color = _refract_texture(rng, texture, coverage)
    luma = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    key_name = sample_key(rng, _KEY_PROBABILITIES)
    rim = (2 - 2 * layers.gaussian_blur(coverage, sample_log_uniform(rng, 1, 5))).clip(0, 1)
    rim_alpha = (rim * rng.uniform(0, 1.2)).clip(0, 1)
    alpha = np.maximum(_compute_key_alpha(rng, luma, key_name), rim_alpha) * coverage

    if sample_bernoulli(rng, _GRAY_PROBABILITY):
        color = layers.repeat_channels(luma, 3)
    is_tinted = sample_bernoulli(rng, _TINT_PROBABILITY)
    tint = random_color(rng) if is_tinted else np.full(3, 0.05 if key_name == "shadows" else 0.95)
    color += (materials.create_constant_image(tint) - color) * rng.random()
    return layers.premultiply(color, alpha)
