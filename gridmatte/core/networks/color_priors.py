"""Color priors for the unknown region, by push-pull interpolation of the known regions.

Nothing here is learned, but trained weights depend on the constants. All tensors are float32.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gridmatte.core.networks.cells import DenseCellIndex, avg_pool_2x2
from gridmatte.core.networks.feature_scales import COLOR_OFFSET

_PYRAMID_LEVELS = 7
_LEVEL_DECAY = 0.1  # the weight of a pyramid level relative to the next finer one
_WEIGHT_EPS = 1e-9
_LOG_WEIGHT_DIVISOR = 10  # maps log(_WEIGHT_EPS) to a proximity of about -2
_CONTRAST_EPS = 2e-3  # added to the squared distance between the foreground and the background
_MAX_IMPLIED_ALPHA = 0.75  # on either side of 0.5
_NOISE_FLOOR = 0.03  # the RMS color difference below which the contrast gain stops growing
_TARGET_RMS = 0.7  # of color differences after the contrast gain


def push_pull_blur(x: Tensor) -> Tensor:
    """Blur `x` (N, C, H, W) with a sharply peaked, long-tailed kernel: a linear push-pull pyramid.

    `push_pull_blur(mask * values) / push_pull_blur(mask)` extrapolates `values` beyond `mask`,
    with the largest weights on the nearest ones.
    """
    pyramid = [x.contiguous(memory_format=torch.channels_last)]
    for _ in range(_PYRAMID_LEVELS):
        pyramid.append(F.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    total = pyramid.pop()
    for level in reversed(pyramid):
        coarse = F.interpolate(total, scale_factor=2, mode="bilinear")
        total = level.add(coarse[..., : level.shape[2], : level.shape[3]], alpha=_LEVEL_DECAY)
    return total


def extrapolate_known_regions(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Extrapolate `values` (N, C, H, W) from the foreground, and from the background.

    `known` (N, 2, H, W) holds the two regions' masks in [0, 1]. Return the extrapolated values
    (N, 2, C, H, W) and the proximity to each region (N, 2, H, W), which is about 0 inside it and
    falls to about -2 beyond the pyramid's range.
    """
    return _normalize_sums(push_pull_blur(_apply_masks(values, known)))


def extrapolate_to_blocks(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Run `extrapolate_known_regions` with outputs at half the resolution of its inputs."""
    return _normalize_sums(push_pull_blur(avg_pool_2x2(_apply_masks(values, known))))


def extrapolate_to_cells(
    values: Tensor, known: Tensor, cells: DenseCellIndex
) -> tuple[Tensor, Tensor]:
    """Run `extrapolate_known_regions` with outputs (2, C, K) and (2, K) for `cells` only."""
    sums = cells.gather_features(push_pull_blur(_apply_masks(values, known)))
    means, proximity = _normalize_sums(sums.T[None])
    return means[0], proximity[0]


def _apply_masks(values: Tensor, known: Tensor) -> Tensor:
    """Return (N, 2 * (C + 1), H, W): for each region, the masked values and then the mask."""
    mask = known[:, :, None]
    return torch.cat([values[:, None] * mask, mask], 2).flatten(1, 2)


def _normalize_sums(sums: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weighted means and the proximities from a blurred result of `_apply_masks`."""
    sums = sums.contiguous().unflatten(1, (2, -1))
    weight = sums[:, :, -1:] + _WEIGHT_EPS
    return sums[:, :, :-1] / weight, weight[:, :, 0].log() / _LOG_WEIGHT_DIVISOR


def compute_implied_alpha(color: Tensor, foreground: Tensor, background: Tensor) -> Tensor:
    """Return alpha - 0.5 from a least-squares fit of I - B = alpha (F - B), in [-0.75, 0.75].

    The arguments broadcast to (N, 3, ...), and the result is (N, ...). Regularization pulls it
    to 0 where `foreground` is close to `background`.
    """
    contrast = foreground - background
    slopes = contrast / (contrast.square().sum(1, True) + _CONTRAST_EPS)
    alpha = ((foreground + background) * slopes).sum(1).mul_(-0.5)
    for channel, slope in zip(color.unbind(1), slopes.unbind(1), strict=True):
        alpha = torch.addcmul(alpha, channel, slope)
    return alpha.clamp_(-_MAX_IMPLIED_ALPHA, _MAX_IMPLIED_ALPHA)


def compute_contrast_gain(differences: Tensor, kernel_size: int) -> Tensor:
    """Return the factor (N, 1, H, W) that scales color `differences` (N, C, H, W) to about 1.

    Contrast is measured in squares of side `kernel_size`. Alpha is invariant to contrast, and
    this normalization saves the network from learning that.
    """
    energy = F.avg_pool2d(differences.square().mean(1, keepdim=True), kernel_size)
    gain = energy.add_(_NOISE_FLOOR**2).rsqrt_() * _TARGET_RMS
    return F.interpolate(gain, scale_factor=kernel_size, mode="bilinear")


class CellFeatures(NamedTuple):
    """Color features of K cells. An axis of 4 is a cell's pixels. Colors are in [-0.5, 0.5]."""

    mean_colors: Tensor  # (N, 3, H, W): the color of every cell, including the known ones
    color: Tensor  # (3, 4, K)
    trimap: Tensor  # (4, K) of 0, 0.5 and 1
    gain: Tensor  # (1, K): the contrast gain, which scales `detail` and `differences`
    detail: Tensor  # (3, 4, K): each pixel's color minus its cell's
    differences: Tensor  # (6, K): the cell's color minus the foreground's and the background's
    implied_alpha: Tensor  # (4, K): each pixel's alpha between those two colors, minus 0.5

    def select_cells(self, indices: Tensor) -> CellFeatures:
        """Return the features of the cells at `indices` into K."""
        per_cell = (x.gather(-1, indices.expand(*x.shape[:-1], -1)) for x in self[1:])
        return CellFeatures(self.mean_colors, *per_cell)


def gather_cell_features(
    image: Tensor, trimap: Tensor, mean_colors: Tensor, priors: Tensor, cells: DenseCellIndex
) -> CellFeatures:
    """Compute the features of `cells` from `image` (N, 3, 2H, 2W) in [0, 1] and its `trimap`.

    `mean_colors` (N, 3, H, W) is the centered image at half resolution. `priors` (N, 7, H, W)
    holds the extrapolated foreground color, the background color and the contrast gain.
    """
    foreground, background, gain = cells.gather_values(priors)[:, None].split(3)
    color = cells.gather_pixels(image) - COLOR_OFFSET
    cell_color = color.mean(1, True)
    return CellFeatures(
        mean_colors=mean_colors,
        color=color,
        trimap=cells.gather_pixels(trimap)[0],
        gain=gain[0],
        detail=(color - cell_color) * gain,
        differences=(torch.cat([cell_color - foreground, cell_color - background]) * gain)[:, 0],
        implied_alpha=compute_implied_alpha(color[None], foreground[None], background[None])[0],
    )
