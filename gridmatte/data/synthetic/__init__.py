"""Procedural foregrounds with exact alpha, with one module for each kind of object.

Every renderer takes `rng` and a `texture`, a uint8 RGB image (H, W, 3) from which it may take
surface detail. It returns a premultiplied float32 layer (SIZE, SIZE, 4), as in `data.layers`.
Points and curves are complex arrays, x + iy, in pixels. Colors are RGB in [0, 1].
"""

import numpy as np
from numpy.random import Generator

from gridmatte.data import layers
from gridmatte.data.random_utils import sample_key
from gridmatte.data.synthetic.foliage import render_foliage
from gridmatte.data.synthetic.fur import render_fur
from gridmatte.data.synthetic.glass import render_glass
from gridmatte.data.synthetic.hair import render_hair
from gridmatte.data.synthetic.keyed import render_keyed
from gridmatte.data.synthetic.meshes import render_mesh
from gridmatte.data.synthetic.printed import render_printed
from gridmatte.data.synthetic.solid import render_solid
from gridmatte.data.synthetic.translucent import render_translucent
from gridmatte.data.synthetic.tube_bundles import render_tube_bundles
from gridmatte.data.synthetic.tubes import render_tubes
from gridmatte.ops.dtypes import float_to_uint8

__all__ = ["KIND_WEIGHTS", "RENDERERS", "render_foreground"]

RENDERERS = {
    "solid": render_solid,
    "fur": render_fur,
    "hair": render_hair,
    "leaves": render_foliage,
    "cords": render_tubes,
    "fringes": render_tube_bundles,
    "nets": render_mesh,
    "veils": render_translucent,
    "glass": render_glass,
    "printed": render_printed,
    "keyed": render_keyed,
}

# The relative frequency of each kind.
KIND_WEIGHTS = {
    "solid": 0.1,
    "fur": 0.16,
    "hair": 0.27,
    "leaves": 0.115,
    "cords": 0.045,
    "fringes": 0.045,
    "nets": 0.075,
    "veils": 0.055,
    "glass": 0.04,
    "printed": 0.02,
    "keyed": 0.075,
}


def render_foreground(rng: Generator, texture: np.ndarray, kind: str | None = None) -> np.ndarray:
    """Render premultiplied uint8 RGBA (SIZE, SIZE, 4) of a `kind`, or of a random one if None."""
    layer = RENDERERS[kind or sample_key(rng, KIND_WEIGHTS)](rng, texture)
    return float_to_uint8(np.minimum(layer, layers.repeat_channels(layers.extract_alpha(layer), 4)))
