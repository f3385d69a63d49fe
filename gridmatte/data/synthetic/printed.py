"""Printed cloth and film: a patterned layer of nearly uniform opacity, whose detail is in color."""

import numpy as np
from numpy.random import Generator

from gridmatte.data import layers
from gridmatte.data.random_utils import generate_value_noise, sample_bernoulli
from gridmatte.data.synthetic import materials, shading, shapes
from gridmatte.data.synthetic.rasterizer import SIZE, rasterize_polygon
from gridmatte.data.synthetic.solid import render_solid

_OBJECT_IN_FRONT_PROBABILITY = 0.4


def render_printed(rng: Generator, texture: np.ndarray) -> np.ndarray:
    noise = generate_value_noise(rng, SIZE, 80, octaves=2)
    opacity = (rng.uniform(0.25, 0.98) + rng.uniform(0, 0.08) * noise).clip(0, 1)
    alpha = rasterize_polygon(shapes.generate_body_outline(rng)) * opacity
    layer = layers.premultiply(materials.generate_material(rng, texture), alpha)
    layer = shading.apply_shading_noise(rng, layer)
    if sample_bernoulli(rng, _OBJECT_IN_FRONT_PROBABILITY):
        layer = layers.composite_over(render_solid(rng, texture), layer)
    return layer
