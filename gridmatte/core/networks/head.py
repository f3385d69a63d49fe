"""The sparse head: a learned local linear model of alpha in each cell, refined in stages.

K is the number of cells, and an axis of 4 is a cell's pixels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.core.networks import refiner
from gridmatte.core.networks.cells import PIXELS_PER_CELL, DenseCellIndex, SparseCellIndex
from gridmatte.core.networks.color_priors import CellFeatures
from gridmatte.core.networks.dynamic_quantization import QuantizableConv2d
from gridmatte.core.networks.feature_scales import (
    COLOR_SCALE,
    DETAIL_SCALE,
    IMPLIED_ALPHA_SCALE,
    LEAKY_RELU_SLOPE,
    compute_root,
    concat_features,
    encode_gain,
    to_signed_range,
)
from gridmatte.core.networks.layers import clamp_with_gradient
from gridmatte.core.networks.pruning import prune_cells

_COEFFICIENT_CHANNELS = {
    "pixel_offsets": PIXELS_PER_CELL,
    "detail_gains": 3,
    "difference_gains": 2 * 3,
    "implied_alpha_gain": 1,
    "cell_offset": 1,
    "unused": 1,  # rounds the count up to 16
}
NUM_COEFFICIENTS = sum(_COEFFICIENT_CHANNELS.values())

_FIRST_STAGE_CHANNELS = {
    "detail": 3 * PIXELS_PER_CELL,
    "mean_color": 3,
    "trimap": PIXELS_PER_CELL,
    "differences": 2 * 3,
    "implied_alpha": PIXELS_PER_CELL,
    "log_gain": 1,
    "distances": 2,
}

_PIXEL_OFFSET_SCALE = 1 / 4  # trained weights depend on this
_RESIDUAL_INIT_SCALE, _OUTPUT_INIT_SCALE = 0.1, 0.02


def apply_linear_model(coefficients: Tensor, cell_features: CellFeatures) -> Tensor:
    """Return an alpha residual (4, K) from float32 `coefficients` (NUM_COEFFICIENTS, K).

    The gains multiply color differences at full resolution. This is the local linear model of
    closed-form matting, with learned coefficients.
    """
    pixel_offsets, detail_gains, difference_gains, implied_alpha_gain, cell_offset, _ = torch.split(
        coefficients, list(_COEFFICIENT_CHANNELS.values())
    )
    cell_term = (difference_gains * cell_features.differences).sum(0) + cell_offset
    detail_term = (detail_gains[:, None] * cell_features.detail).sum(0)
    pixel_term = detail_term + implied_alpha_gain * cell_features.implied_alpha
    return pixel_term + pixel_offsets * _PIXEL_OFFSET_SCALE + cell_term


def compute_coarse_alpha(coefficients: Tensor, cell_features: CellFeatures) -> Tensor:
    """Return unclamped alpha (4, K): the linear model plus the mean of 0.5 and implied alpha."""
    return apply_linear_model(coefficients, cell_features) + (cell_features.implied_alpha + 1) / 2


def _build_first_stage_inputs(cell_features: CellFeatures) -> Tensor:
    """Return the float32 features (C, K) that `_FIRST_STAGE_CHANNELS` lists."""
    features = {
        "detail": cell_features.detail.flatten(0, 1) * DETAIL_SCALE,
        "mean_color": cell_features.color.mean(1) * COLOR_SCALE,
        "trimap": to_signed_range(cell_features.trimap),
        "differences": cell_features.differences,
        "implied_alpha": cell_features.implied_alpha * IMPLIED_ALPHA_SCALE,
        "log_gain": encode_gain(cell_features.gain),
        "distances": compute_root(cell_features.differences.unflatten(0, (2, 3)).square().sum(1)),
    }
    return concat_features(features, _FIRST_STAGE_CHANNELS)


class RefinementStage(nn.Module):
    """A sparse residual block of `width` channels, with an extra input and output per cell."""

    def __init__(self, width: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.input_projection = nn.Linear(in_channels, width)
        self.conv1 = QuantizableConv2d(width, width)
        self.conv2 = QuantizableConv2d(width, width)
        self.output_projection = nn.Linear(width, out_channels)
        self.conv2.weight.detach().mul_(_RESIDUAL_INIT_SCALE)
        self.output_projection.weight.detach().mul_(_OUTPUT_INIT_SCALE)
        nn.init.zeros_(self.output_projection.bias)

    def forward(self, x: Tensor, inputs: Tensor, cells: DenseCellIndex) -> tuple[Tensor, Tensor]:
        """Update the features `x` (K, width) with `inputs` (in_channels, K).

        Return the new features and float32 outputs (out_channels, K).
        """
        x = cells.apply_linear(self.input_projection, inputs.to(x.dtype).T).add_(x)
        hidden = cells.apply_conv(self.conv1, F.leaky_relu(x, LEAKY_RELU_SLOPE))
        x = cells.apply_conv(self.conv2, F.leaky_relu(hidden, LEAKY_RELU_SLOPE)).add_(x)
        return x, cells.apply_linear(self.output_projection, x).T.contiguous().float()


class SparseHead(nn.ModuleList):
    """One stage that predicts a coarse alpha, and `stage_count - 1` stages that refine it."""

    def __init__(self, width: int, stage_count: int) -> None:
        in_channels = sum(_FIRST_STAGE_CHANNELS.values())
        super().__init__([RefinementStage(width, in_channels, NUM_COEFFICIENTS)])
        out_channels = NUM_COEFFICIENTS + refiner.NUM_RESIDUALS
        for _ in range(stage_count - 1):
            self.append(RefinementStage(width, refiner.NUM_FEATURES, out_channels))

    def forward(
        self, x: Tensor, cell_features: CellFeatures, cells: DenseCellIndex, prune: bool = False
    ) -> tuple[list[Tensor], DenseCellIndex]:
        """Return each stage's float32 alpha (4, K) in [0, 1], from the features `x` (K, width).

        Also return the index of their cells, which with `prune` may be a subset of `cells`.
        """
        first_stage, *later_stages = self
        x, outputs = first_stage(x, _build_first_stage_inputs(cell_features), cells)
        alpha = compute_coarse_alpha(outputs, cell_features)
        if prune and later_stages:
            assert isinstance(cells, SparseCellIndex)
            if active_cells := prune_cells(alpha, cell_features.trimap, cells):
                cells, indices = active_cells, active_cells.find_indices_in(cells)
                x, alpha = x.index_select(0, indices), alpha.index_select(1, indices)
                cell_features = cell_features.select_cells(indices)
        alphas = [clamp_with_gradient(alpha, self.training)]
        for stage in later_stages:
            alpha = alphas[-1].detach() if self.training else alphas[-1]
            residuals, inputs = refiner.compute_refinement_inputs(alpha, cell_features, cells)
            x, outputs = stage(x, inputs, cells)
            coefficients, gates = outputs.split([NUM_COEFFICIENTS, refiner.NUM_RESIDUALS])
            linear_residual = apply_linear_model(coefficients, cell_features)
            correction = linear_residual + refiner.apply_gates(gates, residuals)
            alphas.append(clamp_with_gradient(alpha + correction, self.training))
        return alphas, cells
