"""The `sparse` design: a GridNet from quarter resolution down, and a head on the unknown cells."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.config import NetworkConfig
from gridmatte.core.networks import color_priors
from gridmatte.core.networks.cells import (
    CELLS_PER_BLOCK,
    DenseCellIndex,
    SparseCellIndex,
    avg_pool_2x2,
)
from gridmatte.core.networks.color_priors import CellFeatures
from gridmatte.core.networks.encoder import FEATURE_CHANNELS, Encoder, build_lateral_convs
from gridmatte.core.networks.feature_scales import (
    COLOR_OFFSET,
    COLOR_SCALE,
    COVERAGE_SCALE,
    DETAIL_SCALE,
    IMPLIED_ALPHA_SCALE,
    compute_root,
    concat_features,
    encode_gain,
)
from gridmatte.core.networks.grid import Grid, ResidualBlock
from gridmatte.core.networks.head import SparseHead
from gridmatte.core.networks.layers import KnownRegionAffinity, normalize_inputs
from gridmatte.core.networks.sparse_maps import (
    Level,
    SparseMap,
    gather_active,
    plan_levels,
    to_dense,
    to_sparse,
)

_BLOCK_SIZE = 4  # in pixels: the stride of the grid's top row
_CONTRAST_KERNEL_SIZE = 4  # in blocks
_RESIDUAL_INIT_SCALE = 0.1

_INPUT_CHANNELS = {
    "detail": 3 * _BLOCK_SIZE**2,
    "implied_alpha": _BLOCK_SIZE**2,
    "mean_color": 3,
    "known": 2,
    "differences": 2 * 3,
    "proximity": 2,
    "log_gain": 1,
    "contrast": 1,
    "ones": 1,  # rounds the count up to a multiple of 16
}


def _compute_block_inputs(
    pixels: Tensor,
    mean_color: Tensor,
    known: Tensor,
    differences: Tensor,
    proximity: Tensor,
    gain: Tensor,
    *,
    dtype: torch.dtype,
) -> Tensor:
    """Return the features that `_INPUT_CHANNELS` lists, from maps (N, C, H, W) of blocks.

    Each position is independent of the others. `pixels` is overwritten.
    """
    detail = pixels.unflatten(1, (3, -1)).sub_(mean_color[:, :, None] + COLOR_OFFSET)
    foreground, background = differences[:, :, None].neg().chunk(2, 1)  # relative to `mean_color`
    implied_alpha = color_priors.compute_implied_alpha(detail, foreground, background)
    if detail.requires_grad:  # the gradient of `implied_alpha` needs its unscaled values
        detail = detail.clone()
    features = {
        "detail": detail.flatten(1, 2).mul_(gain * DETAIL_SCALE),
        "implied_alpha": implied_alpha.mul_(IMPLIED_ALPHA_SCALE),
        "mean_color": mean_color * COLOR_SCALE,
        "known": known * COVERAGE_SCALE,
        "differences": differences * gain,
        "proximity": proximity,
        "log_gain": encode_gain(gain),
        "contrast": compute_root((foreground - background).square_().sum(1)) * gain,
        "ones": torch.ones_like(gain),
    }
    return concat_features(features, _INPUT_CHANNELS, dim=1, dtype=dtype)


def _build_input_features(
    image: Tensor,
    trimap: Tensor,
    cells: DenseCellIndex,
    levels: tuple[Level, ...],
    dtype: torch.dtype,
) -> tuple[Tensor, CellFeatures]:
    """Return the stem's input (N, C, H / 4, W / 4) in `dtype`, and the head's cell features.

    With `levels`, the stem's input is sparse.
    """
    cell_colors = avg_pool_2x2(image).sub_(COLOR_OFFSET)
    layers, proximity = color_priors.extrapolate_to_blocks(cell_colors, cells.known)
    block_colors = avg_pool_2x2(cell_colors)
    differences = (block_colors[:, None] - layers).flatten(1, 2)
    gain = color_priors.compute_contrast_gain(differences, _CONTRAST_KERNEL_SIZE)
    priors = F.interpolate(torch.cat([layers.flatten(1, 2), gain], 1), scale_factor=2)
    cell_features = color_priors.gather_cell_features(image, trimap, cell_colors, priors, cells)
    blocks = image.unflatten(3, (-1, _BLOCK_SIZE)).unflatten(2, (-1, _BLOCK_SIZE))
    pixels = blocks.permute(0, 1, 3, 5, 2, 4).flatten(1, 3)  # a copy, (N, 3 * 16, H / 4, W / 4)
    maps = pixels, block_colors, avg_pool_2x2(cells.known), differences, proximity, gain
    inputs = _compute_block_inputs(*(gather_active(x, levels) for x in maps), dtype=dtype)
    if levels:
        return SparseMap.create(inputs.flatten(0, 2).T, levels), cell_features
    return inputs.contiguous(memory_format=torch.channels_last), cell_features


class SparseNetwork(nn.Module):
    """The default design. The grid covers the whole input, and the head only unknown cells."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        top_width, second_width = config.widths[:2]
        self.stem = nn.Conv2d(sum(_INPUT_CHANNELS.values()), top_width, 1)
        self.stem_block = ResidualBlock(top_width, config.batch_norm)
        self.encoder = Encoder() if config.encoder else None
        affinity_channels = top_width
        if self.encoder:
            fine_channels, *coarse_channels = FEATURE_CHANNELS
            self.head_lateral = nn.Linear(fine_channels, config.head_width)
            self.laterals = build_lateral_convs(coarse_channels, config.widths)
            affinity_channels += coarse_channels[1]
        self.affinity = KnownRegionAffinity(affinity_channels, second_width)
        self.grid = Grid(config)
        self.subpixel_conv = nn.Conv2d(top_width, CELLS_PER_BLOCK * config.head_width, 1)
        self.head = SparseHead(config.head_width, config.head_stages)
        # Without normalization, training is most stable if residual branches start near zero.
        for module in self.modules():
            if isinstance(module, ResidualBlock):
                module.scale_output_weight(_RESIDUAL_INIT_SCALE)

    @normalize_inputs
    def forward(
        self,
        image: Tensor,
        trimap: Tensor,
        *,
        return_all_stages: bool = False,
        sparse_context: bool = False,
    ) -> Tensor:
        """Predict alpha (N, 1, H, W), or (N, head_stages, H, W). `factory` has the arguments.

        `sparse_context` skips the blocks far from any unknown pixel and prunes saturated cells, for
        inference on one image on a CPU. It changes alpha slightly.
        """
        index_class = DenseCellIndex if self.training and trimap.is_cuda else SparseCellIndex
        cells = index_class.from_trimap(trimap)
        levels = plan_levels(avg_pool_2x2(cells.known.sum(1)) < 1) if sparse_context else ()
        row_inputs, fine_features, cell_features = self._forward_stem(image, trimap, cells, levels)
        x = cells.gather_block_features(self.subpixel_conv(self.grid(row_inputs)))
        alphas, cells = self.head(x + fine_features, cell_features, cells, prune=sparse_context)
        return cells.scatter_alpha(torch.cat(alphas) if return_all_stages else alphas[-1])

    def _forward_stem(
        self, image: Tensor, trimap: Tensor, cells: DenseCellIndex, levels: tuple[Level, ...]
    ) -> tuple[Iterator[Tensor], Tensor | float, CellFeatures]:
        """Return the grid's row inputs, the encoder's features for the head, and cell features.

        Every other tensor is freed before the grid runs. The rows are an iterator, so that the
        grid holds the only references to them.
        """
        dtype = self.stem.weight.dtype
        inputs, cell_features = _build_input_features(image, trimap, cells, levels, dtype)
        x = self.stem(inputs)
        del inputs  # before the encoder allocates its features
        if not self.encoder:
            x = self.stem_block(x)
            return iter([x, self._compute_affinity(x, [], cells, levels)]), 0.0, cell_features
        fine, *coarse = self.encoder(image, cells.gather_features, levels)
        rows = [lateral(features) for lateral, features in zip(self.laterals, coarse, strict=False)]
        rows[0] = self.stem_block(x.add_(rows[0]))
        rows[1] += self._compute_affinity(rows[0], [coarse[1]], cells, levels)
        return iter(rows), cells.apply_linear(self.head_lateral, fine), cell_features

    def _compute_affinity(
        self,
        top_row: Tensor,
        features: list[Tensor],
        cells: DenseCellIndex,
        levels: tuple[Level, ...],
    ) -> Tensor:
        """Return the second row's affinity, from `top_row` and any `features` at half its size."""
        x = torch.cat([F.avg_pool2d(to_dense(top_row), 2), *map(to_dense, features)], 1)
        known = avg_pool_2x2(avg_pool_2x2(avg_pool_2x2(cells.known)))
        return to_sparse(self.affinity(x, known), levels and (*levels, levels[0].coarser))
