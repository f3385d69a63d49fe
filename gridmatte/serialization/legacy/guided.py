"""The `guided` design, which was the default in formats 1 and 2.

Its GridNet runs from half resolution down, on color priors and the features of a frozen encoder.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.config import NetworkConfig
from gridmatte.core.networks import color_priors, refiner
from gridmatte.core.networks import feature_scales as scales
from gridmatte.core.networks.cells import (
    CELL_SIZE,
    PIXELS_PER_CELL,
    DenseCellIndex,
    SparseCellIndex,
)
from gridmatte.core.networks.color_priors import CellFeatures
from gridmatte.core.networks.encoder import FEATURE_CHANNELS, Encoder, build_lateral_convs
from gridmatte.core.networks.grid import Grid, ResidualBlock
from gridmatte.core.networks.head import NUM_COEFFICIENTS, compute_coarse_alpha
from gridmatte.core.networks.layers import (
    KnownRegionAffinity,
    apply_conv_channels_last,
    clamp_with_gradient,
)

_CONTRAST_KERNEL_SIZE = 8  # in cells
_REFINER_WIDTH = 64
_AFFINITY_ROWS = 1, 2

_INPUT_CHANNELS = {
    "detail": 3 * PIXELS_PER_CELL,
    "mean_color": 3,
    "trimap": PIXELS_PER_CELL,
    "differences": 2 * 3,
    "implied_alpha": PIXELS_PER_CELL,
    "proximity": 2,
    "log_gain": 1,
}


def _build_input_features(
    image: Tensor, trimap: Tensor, cells: DenseCellIndex, dtype: torch.dtype
) -> tuple[Tensor, CellFeatures]:
    """Return the stem's input (N, C, H / 2, W / 2) in `dtype`, and the head's cell features."""
    pixels = F.pixel_unshuffle(image, CELL_SIZE).sub_(scales.COLOR_OFFSET)
    pixels = pixels.unflatten(1, (3, PIXELS_PER_CELL))
    cell_colors = pixels.mean(2)
    layers, proximity = color_priors.extrapolate_known_regions(cell_colors, cells.known)
    differences = (cell_colors[:, None] - layers).flatten(1, 2)
    gain = color_priors.compute_contrast_gain(differences, _CONTRAST_KERNEL_SIZE)
    implied_alpha = color_priors.compute_implied_alpha(pixels, *layers[:, :, :, None].unbind(1))
    features = {
        "detail": (pixels - cell_colors[:, :, None]).flatten(1, 2).mul_(gain * scales.DETAIL_SCALE),
        "mean_color": cell_colors * scales.COLOR_SCALE,
        "trimap": scales.to_signed_range(F.pixel_unshuffle(trimap, CELL_SIZE)),
        "differences": differences * gain,
        "implied_alpha": implied_alpha.mul_(scales.IMPLIED_ALPHA_SCALE),
        "proximity": proximity,
        "log_gain": scales.encode_gain(gain),
    }
    priors = torch.cat([layers.flatten(1, 2), gain], 1)
    cell_features = color_priors.gather_cell_features(image, trimap, cell_colors, priors, cells)
    return scales.concat_features(features, _INPUT_CHANNELS, dim=1, dtype=dtype), cell_features


def build_refiner(grid_width: int) -> nn.Sequential:
    """Build the MLP that gates the alpha residuals. Until it is trained, every gate is 0."""
    output_layer = nn.Linear(_REFINER_WIDTH, refiner.NUM_RESIDUALS)
    nn.init.zeros_(output_layer.weight)
    nn.init.zeros_(output_layer.bias)
    input_layer = nn.Linear(grid_width + refiner.NUM_FEATURES, _REFINER_WIDTH)
    return nn.Sequential(input_layer, nn.LeakyReLU(scales.LEAKY_RELU_SLOPE, True), output_layer)


class GuidedNetwork(nn.Module):
    """A network with the interface that `core.networks.factory` describes."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        top_width = config.widths[0]
        self.encoder = Encoder()
        self.stem = nn.Conv2d(sum(_INPUT_CHANNELS.values()), top_width, 3, padding=1)
        self.laterals = build_lateral_convs(FEATURE_CHANNELS, config.widths)
        self.affinities = nn.ModuleList(
            KnownRegionAffinity(FEATURE_CHANNELS[row], config.widths[row]) for row in _AFFINITY_ROWS
        )
        self.grid = Grid(config)
        self.head = nn.Sequential(
            ResidualBlock(top_width, config.batch_norm),
            nn.Conv2d(top_width, NUM_COEFFICIENTS, 3, padding=1),
        )
        self.refiner = build_refiner(top_width)

    def forward(self, image: Tensor, trimap: Tensor, *, return_all_stages: bool = False) -> Tensor:
        """Predict alpha (N, 1, H, W). This design has no loss on its coarse alpha, so omits it."""
        cells = (DenseCellIndex if self.training else SparseCellIndex).from_trimap(trimap)
        row_inputs, cell_features = self._forward_stem(image, trimap, cells)
        x = self.head[0](self.grid(row_inputs))
        coefficients = cells.gather_features(self.head[1](x))
        coarse_alpha = compute_coarse_alpha(coefficients.T.contiguous().float(), cell_features)
        residuals, inputs = refiner.compute_refinement_inputs(
            coarse_alpha.detach().clamp(0, 1), cell_features, cells
        )
        gates = self.refiner(torch.cat([cells.gather_features(x), inputs.T.to(x.dtype)], 1))
        alpha = coarse_alpha + refiner.apply_gates(gates.T.float(), residuals)
        return cells.scatter_alpha(clamp_with_gradient(alpha))

    def _forward_stem(
        self, image: Tensor, trimap: Tensor, cells: DenseCellIndex
    ) -> tuple[Iterator[Tensor], CellFeatures]:
        """Return the grid's row inputs, as an iterator so that it can free them, and features."""
        features = self.encoder(image)
        rows = [lateral(x) for lateral, x in zip(self.laterals, features, strict=False)]
        for row, affinity in zip(_AFFINITY_ROWS, self.affinities, strict=True):
            rows[row] += affinity(features[row], F.avg_pool2d(cells.known, 2 << row))
        del features
        inputs, cell_features = _build_input_features(image, trimap, cells, rows[0].dtype)
        rows[0] += apply_conv_channels_last(self.stem, inputs)
        return iter(rows), cell_features
