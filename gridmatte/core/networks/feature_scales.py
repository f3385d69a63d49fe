"""Scale factors that bring the hand-computed input features to about unit variance.

Trained weights depend on every value here, and weights files do not store them. Changing one
changes the alpha that existing weights predict.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

COLOR_OFFSET = 0.5  # subtracted from colors in [0, 1] to center them
COLOR_SCALE = 3  # for centered colors
DETAIL_SCALE = 2  # for a pixel's color minus the local mean, after the contrast gain
IMPLIED_ALPHA_SCALE = 2  # for the centered least-squares alpha
COVERAGE_SCALE = 2  # for the fraction of a block that is known foreground or background
LEAKY_RELU_SLOPE = 0.1

_LOG_GAIN_OFFSET = 1.5


def to_signed_range(values: Tensor) -> Tensor:
    """Map `values` from [0, 1] to [-1, 1]."""
    return values * 2 - 1


def encode_gain(gain: Tensor) -> Tensor:
    """Return the centered logarithm of a positive contrast `gain`."""
    return gain.log() - _LOG_GAIN_OFFSET


def compute_root(squares: Tensor) -> Tensor:
    """Return the square root of non-negative `squares`, with a gradient of 0 and not NaN at 0."""
    return squares.relu().sqrt() if squares.requires_grad else squares.sqrt()


def concat_features(
    features: Mapping[str, Tensor],
    layout: Mapping[str, int],
    dim: int = 0,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Concatenate `features` along `dim`, after casting them to `dtype` if it is given.

    `layout` maps each feature's name to its channel count, in the order that the weights expect.
    """
    return torch.cat([features[name].to(dtype=dtype) for name in layout], dim)
