"""Foreground color estimation by multilevel local least squares.

Around each pixel, F and B are assumed constant and fitted to I = alpha F + (1 - alpha) B, with
the fit at the next coarser level as a prior. The residual of the finest fit is then distributed
between F and B by their weights in the pixel. At every level, the layer with more local texture
takes more of the change.

`image` is float32 (H, W, 3) and `alpha` is float32 (H, W), both in [0, 1]. A fit is six channels:
the RGB of F, then that of B.
"""

import cv2
import numpy as np

from gridmatte.core.compositor import composite
from gridmatte.ops.despill import suppress_spill

COARSE_STRIDE = 16  # of the samples for the whole image's fit, which is the prior for each window

_REGULARIZATION = 0.3, 0.35  # of F and B toward the prior, divided by a fit's cell size in pixels
_UNIFORM_REGULARIZATION = 1e-4  # of the single F and B for the whole image, toward its mean color
_TEXTURE_EPS = 1e-4  # the energy of a texture that is too faint to count
_PURITY_EXPONENT = 6  # restricts each layer's texture measurement to its nearly pure pixels
_GLOBAL_MEAN_WEIGHT = 0.02
_MIXED_PIXEL_PENALTY = 30  # how much less a mixed pixel constrains F than an opaque one
_CONTRAST_EPS = 0.01  # a squared contrast between F and B that is too low to give a direction
_QUANTIZATION_ERROR = 0.5 / 255  # a smaller residual is 8-bit rounding

type _Channels = list[np.ndarray]


def _compute_moments(image: np.ndarray, alpha: np.ndarray) -> _Channels:
    """Return the terms of the normal equations: three of the matrix, then six of the right side."""
    complement = 1 - alpha
    channels = cv2.split(image)
    weighted = [channel * weight for weight in (alpha, complement) for channel in channels]
    return [alpha * alpha, alpha * complement, complement * complement, *weighted]


def _resize_channels(channels: _Channels, shape: tuple[int, ...]) -> _Channels:
    return [cv2.resize(channel, shape[::-1]) for channel in channels]


def _compute_residual(colors: _Channels, alpha: np.ndarray, fit: _Channels) -> _Channels:
    return [c - composite(f, b, alpha) for c, f, b in zip(colors, fit[:3], fit[3:], strict=True)]


def _compute_local_mean(channel: np.ndarray) -> np.ndarray:
    """Blur at quarter resolution. A fraction of the global mean covers pixels with no support."""
    reduced = cv2.pyrDown(cv2.pyrDown(channel))
    floor = _GLOBAL_MEAN_WEIGHT * cv2.sumElems(reduced)[0] / reduced.size + 1e-9
    return cv2.GaussianBlur(reduced, (15, 15), 3) + floor


def _compute_texture_ratio(residual: _Channels, alpha: np.ndarray) -> np.ndarray:
    """Return the local energy of `residual` in the foreground over that in the background."""
    red, green, blue = residual
    energy = red * red + green * green + blue * blue
    foreground_energy, background_energy = (
        _compute_local_mean(weight * energy) / _compute_local_mean(weight) + _TEXTURE_EPS
        for weight in (cv2.pow(alpha, _PURITY_EXPONENT), cv2.pow(1 - alpha, _PURITY_EXPONENT))
    )
    return cv2.resize(foreground_energy / background_energy, alpha.shape[::-1])


def _solve_normal_equations(
    moments: _Channels, prior: _Channels, weight_f: np.ndarray | float, weight_b: np.ndarray | float
) -> _Channels:
    """Return the fit in [0, 1], with F and B regularized toward `prior` by the two weights."""
    ff, fb, bb = moments[0] + weight_f, moments[1], moments[2] + weight_b
    inverse_determinant = 1 / (ff * bb - fb * fb)
    ff, fb, bb = ff * inverse_determinant, fb * inverse_determinant, bb * inverse_determinant
    right_sides = [
        (moments[3 + c] + weight_f * prior[c], moments[6 + c] + weight_b * prior[3 + c])
        for c in range(3)
    ]
    fit = [bb * f - fb * b for f, b in right_sides] + [ff * b - fb * f for f, b in right_sides]
    return [channel.clip(0, 1) for channel in fit]


def _suppress_overshoot(fit: _Channels, prior: _Channels, fraction: np.ndarray) -> _Channels:
    """Undo `fraction` of the change from `prior` that moves F away from B.

    An underestimated alpha causes such a change, which turns hair on a green screen pink.
    """
    contrast = [f - b for f, b in zip(prior[:3], prior[3:], strict=True)]
    overshoot = sum((new - old) * c for new, old, c in zip(fit, prior, contrast, strict=False))
    excess = np.maximum(overshoot, 0) * fraction / (sum(c * c for c in contrast) + _CONTRAST_EPS)
    return [f - excess * c for f, c in zip(fit, contrast, strict=False)] + fit[3:]


def _fit_level(moments: _Channels, prior: _Channels, cell_size: int) -> _Channels:
    """Fit at half the resolution of `moments`, where a sample covers `cell_size` image pixels.

    If `prior` is much coarser than that, first fit the levels in between.
    """
    moments = [cv2.pyrDown(moment) for moment in moments]
    if max(moments[0].shape) > 1.5 * max(prior[0].shape):
        prior = _fit_level(moments, prior, 2 * cell_size)
    prior, alpha = _resize_channels(prior, moments[0].shape), moments[0] + moments[1]
    colors = [f + b for f, b in zip(moments[3:6], moments[6:], strict=True)]
    ratio = _compute_texture_ratio(_compute_residual(colors, alpha, prior), alpha)
    weight_f, weight_b = (weight / cell_size for weight in _REGULARIZATION)
    fit = _solve_normal_equations(moments, prior, weight_f / np.sqrt(ratio), weight_b * ratio)
    mixed_weight = _MIXED_PIXEL_PENALTY * moments[1]
    return _suppress_overshoot(fit, prior, mixed_weight / (moments[0] + mixed_weight + 1e-6))


def estimate_coarse_colors(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the fit (6, H, W) of a whole image that was subsampled by `COARSE_STRIDE`."""
    moments = _compute_moments(image, alpha)
    mean_color = [channel.mean(keepdims=True) for channel in cv2.split(image)]
    mean_moments = [moment.mean(keepdims=True) for moment in moments]
    uniform_fit = _solve_normal_equations(
        mean_moments, mean_color * 2, _UNIFORM_REGULARIZATION, _UNIFORM_REGULARIZATION
    )
    fit = _fit_level(moments, uniform_fit, 2 * COARSE_STRIDE)
    return np.array(_resize_channels(fit, alpha.shape))


def estimate_foreground(image: np.ndarray, alpha: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the foreground color (H, W, 3), float32 in [0, 1], of a window of an image.

    `prior` (6, h, w) is the same window of the result of `estimate_coarse_colors`.
    """
    fit = _resize_channels(_fit_level(_compute_moments(image, alpha), list(prior), 2), alpha.shape)
    residual = _compute_residual(list(cv2.split(image)), alpha, fit)
    ratio = _compute_texture_ratio(residual, alpha)
    gain = alpha / (np.square(alpha) + np.square(1 - alpha) / ratio)
    foreground = [
        f + gain * r * (abs(r) > _QUANTIZATION_ERROR) for f, r in zip(fit, residual, strict=False)
    ]
    colors = cv2.merge(foreground).clip(0, 1)
    return suppress_spill(colors, cv2.merge(fit[3:]), alpha, cv2.merge(list(prior[:3])))
