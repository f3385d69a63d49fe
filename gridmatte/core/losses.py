"""Training losses. Each is a mean over the unknown pixels, and is zero if there are none.

The alpha and compositional losses are those of Xu et al., "Deep Image Matting", CVPR 2017.

All tensors are floats in [0, 1]. `prediction` and `target` are alpha (N, 1, H, W), colors are
(N, 3, H, W), and `unknown` (N, 1, H, W) weights the pixels: it is 0 in the known regions, and
where a batch's `loss_mask` is.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gridmatte.config import LossWeights
from gridmatte.core.compositor import composite
from gridmatte.core.constants import NORMALIZED_UNKNOWN

_CHARBONNIER_EPS = 1e-6
_HALF_WEIGHT_ERROR = 0.01  # the mean error at which balancing halves a sample's weight


class Batch(NamedTuple):
    """Training samples. `image` includes camera degradations, and the two layers do not."""

    image: Tensor
    trimap: Tensor  # (N, 1, H, W) of 0, 0.5 and 1
    alpha: Tensor
    foreground: Tensor | None = None  # only the compositional loss needs the layers
    background: Tensor | None = None
    loss_mask: Tensor | None = None  # (N, 1, H, W): 0 where `alpha` is unreliable, and else 1


def _count_unknown(unknown: Tensor) -> Tensor:
    return unknown.sum().clamp(min=1)


def _compute_charbonnier_loss(error: Tensor, unknown: Tensor) -> Tensor:
    distance = (error.square() + _CHARBONNIER_EPS**2).sqrt().mean(1, keepdim=True)
    return (distance * unknown).sum() / _count_unknown(unknown)


def compute_alpha_loss(prediction: Tensor, target: Tensor, unknown: Tensor) -> Tensor:
    """Return the Charbonnier loss, the mean of `sqrt((prediction - target)**2 + 1e-12)`."""
    return _compute_charbonnier_loss(prediction - target, unknown)


def compute_composition_loss(
    prediction: Tensor, target: Tensor, foreground: Tensor, background: Tensor, unknown: Tensor
) -> Tensor:
    """Return the Charbonnier loss between the two alphas' composites, averaged over channels."""
    expected = composite(foreground, background, target)
    error = composite(foreground, background, prediction) - expected
    return _compute_charbonnier_loss(error, unknown)


def compute_gradient_loss(prediction: Tensor, target: Tensor, unknown: Tensor) -> Tensor:
    """Return the L1 loss on the error's vertical and horizontal finite differences."""
    error = (prediction - target) * unknown
    return (error.diff(dim=2).abs().sum() + error.diff(dim=3).abs().sum()) / _count_unknown(unknown)


def compute_laplacian_loss(
    prediction: Tensor, target: Tensor, unknown: Tensor, level_count: int = 4
) -> Tensor:
    """Return the L1 loss on the error's Laplacian pyramid. Pixels of level i have weight 2**i."""
    error = (prediction - target) * unknown
    total = error.new_zeros(())
    for level in range(level_count):
        coarse = F.avg_pool2d(error, 2)
        band = error - F.interpolate(coarse, size=error.shape[2:])
        total = total + 2**level * band.abs().sum()
        error = coarse
    return total / _count_unknown(unknown)


def _compute_sample_weights(prediction: Tensor, target: Tensor, unknown: Tensor) -> Tensor:
    """Return per-sample loss weights (N, 1, 1, 1) of 0.01 / (error + 0.01).

    The error is the mean over all pixels of `abs(prediction - target) * unknown`. The weights
    keep a few samples with large errors from dominating the gradient.
    """
    error = ((prediction - target).abs() * unknown).mean((1, 2, 3), keepdim=True)
    return _HALF_WEIGHT_ERROR / (error + _HALF_WEIGHT_ERROR)


def compute_total_loss(stage_alphas: Tensor, batch: Batch, weights: LossWeights) -> Tensor:
    """Return the weighted sum of the losses, skipping the optional ones whose weight is zero.

    `stage_alphas` (N, S, H, W) has the final alpha last. Earlier stages get the alpha loss only.
    """
    *coarse_alphas, prediction = stage_alphas.split(1, 1)
    target, unknown = batch.alpha, torch.eq(batch.trimap, NORMALIZED_UNKNOWN).float()
    if batch.loss_mask is not None:
        unknown = unknown * batch.loss_mask
    if weights.balance:
        sample_weights = _compute_sample_weights(prediction.detach(), target, unknown)
        unknown = unknown * sample_weights**weights.balance
    total = weights.alpha * compute_alpha_loss(prediction, target, unknown)
    for coarse_alpha in coarse_alphas:
        total += weights.coarse_alpha * compute_alpha_loss(coarse_alpha, target, unknown)
    if weights.composition:
        assert batch.foreground is not None and batch.background is not None
        total += weights.composition * compute_composition_loss(
            prediction, target, batch.foreground, batch.background, unknown
        )
    if weights.gradient:
        total += weights.gradient * compute_gradient_loss(prediction, target, unknown)
    if weights.laplacian:
        total += weights.laplacian * compute_laplacian_loss(prediction, target, unknown)
    return total
