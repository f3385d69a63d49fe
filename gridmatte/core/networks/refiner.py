"""Gated least-squares refinement of a coarse alpha.

The coarse alpha shows pure background in gaps and pure foreground in strands, much nearer than
the trimap's known regions. Their colors give alpha residuals, and the network predicts a gate for
each. K is the number of cells, and an axis of 4 is a cell's pixels. Tensors are float32, and
trained weights depend on the constants.
"""

import torch
from torch import Tensor

from gridmatte.core.compositor import composite
from gridmatte.core.constants import NORMALIZED_UNKNOWN
from gridmatte.core.networks.cells import PIXELS_PER_CELL, DenseCellIndex
from gridmatte.core.networks.color_priors import CellFeatures, extrapolate_to_cells
from gridmatte.core.networks.feature_scales import (
    COLOR_SCALE,
    compute_root,
    concat_features,
    encode_gain,
    to_signed_range,
)

# An editor mixes encoded values, and a lens mixes linear light, which is about their square.
_GAMMAS = 1, 2
NUM_RESIDUALS = 2 * len(_GAMMAS)  # with the foreground's brightness fixed and free

_FEATURE_CHANNELS = {
    "residuals": NUM_RESIDUALS * PIXELS_PER_CELL,
    "log_contrasts": NUM_RESIDUALS,
    "relative_errors": len(_GAMMAS),
    "alpha": PIXELS_PER_CELL,
    "softness": 1,
    "proximity": 2,
    "layer_brightness": 2,
    "log_gain": 1,
}
NUM_FEATURES = sum(_FEATURE_CHANNELS.values())

_UNCENTER_OFFSET = 0.51  # undoes the centering of colors, and keeps black above zero
_RELATIVE_CONTRAST_EPS, _CONTRAST_EPS = 1e-3, 1e-6
_ALPHA_LIMITS = -0.1, 1.1  # of alpha plus one residual

# A cell counts as pure foreground from alpha 1 - 1/5 up, and as pure background from 1/16 down.
_FOREGROUND_RAMP_SLOPE, _BACKGROUND_RAMP_SLOPE = 5, 16

_RESIDUAL_SCALE = 4
_LOG_CONTRAST_DIVISOR, _LOG_CONTRAST_OFFSET = 3, 1.5
_ERROR_SCALE = 3
_SOFTNESS_SCALE = 6
_PROXIMITY_SCALE = 2


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(0)


def compute_alpha_residuals(
    color: Tensor, foreground: Tensor, background: Tensor, alpha: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit two least-squares corrections to `alpha` (...), from positive colors (3, ...).

    The first takes `foreground` as it is. The second leaves its brightness free, so that shading
    and highlights do not change it. Return the residuals (2, ...), the squared contrast of each
    fit, and the squared reconstruction error (...) of `alpha`.
    """
    error, contrast = color - composite(foreground, background, alpha), foreground - background
    orthogonal = contrast - foreground * (_dot(contrast, foreground) / _dot(foreground, foreground))
    directions = torch.stack([contrast, orthogonal], 1)
    squared_contrasts = (
        _dot(directions, directions)
        + _RELATIVE_CONTRAST_EPS * _dot(background, background)
        + _CONTRAST_EPS
    )
    fitted_alpha = _dot(error[:, None], directions) / squared_contrasts + alpha
    return fitted_alpha.clamp_(*_ALPHA_LIMITS).sub_(alpha), squared_contrasts, _dot(error, error)


def _compute_purity(alpha: Tensor) -> Tensor:
    """Return each cell's weights (2, K) as pure foreground and background, from `alpha` (4, K)."""
    foreground = alpha.amin(0) * _FOREGROUND_RAMP_SLOPE - (_FOREGROUND_RAMP_SLOPE - 1)
    background = 1 - alpha.amax(0) * _BACKGROUND_RAMP_SLOPE
    return torch.stack([foreground, background]).relu_().square()


def compute_refinement_inputs(
    alpha: Tensor, cell_features: CellFeatures, cells: DenseCellIndex
) -> tuple[Tensor, Tensor]:
    """Return residuals (NUM_RESIDUALS, 4, K) for `alpha` (4, K), and features (NUM_FEATURES, K)."""
    alpha = torch.where(cell_features.trimap == NORMALIZED_UNKNOWN, alpha, cell_features.trimap)
    layers, proximity = extrapolate_to_cells(
        cell_features.mean_colors, cells.scatter_values(_compute_purity(alpha), cells.known), cells
    )

    color = cell_features.color + _UNCENTER_OFFSET
    foreground, background = layers[:, :, None] + _UNCENTER_OFFSET
    fits = [compute_alpha_residuals(color**n, foreground**n, background**n, alpha) for n in _GAMMAS]
    residuals, contrasts = (torch.cat([fit[index] for fit in fits]) for index in (0, 1))
    errors = [compute_root(error.mean(0, True) / contrast[0]) for _, contrast, error in fits]
    features = {
        "residuals": residuals.flatten(0, 1) * _RESIDUAL_SCALE,
        "log_contrasts": contrasts[:, 0].log() / _LOG_CONTRAST_DIVISOR + _LOG_CONTRAST_OFFSET,
        "relative_errors": torch.cat(errors).clamp_(max=1) * _ERROR_SCALE,
        "alpha": to_signed_range(alpha),
        "softness": (alpha * (1 - alpha)).mean(0, True) * _SOFTNESS_SCALE,
        "proximity": proximity * _PROXIMITY_SCALE,
        "layer_brightness": layers.mean(1) * COLOR_SCALE,
        "log_gain": encode_gain(cell_features.gain),
    }
    return residuals, concat_features(features, _FEATURE_CHANNELS)


def apply_gates(gates: Tensor, residuals: Tensor) -> Tensor:
    """Sum `residuals` (NUM_RESIDUALS, 4, K), weighted by `gates` (NUM_RESIDUALS, K), to (4, K)."""
    return _dot(gates[:, None], residuals)
