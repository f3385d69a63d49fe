"""Submanifold sparse convolution on the cells of 2x2 pixels that contain an unknown pixel.

The active cells are the same before and after each convolution, and the others read as zeros.

A cell map is (N, C, H, W), where H and W count cells. A block is 2x2 cells. Values for K cells
are (C, K), except features, which are (K, C) because convolutions store their channels last.
"""

from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

from gridmatte.core.constants import NORMALIZED_UNKNOWN
from gridmatte.core.networks.dynamic_quantization import QuantizableConv2d
from gridmatte.core.networks.position_list import (
    SEGMENTS_PER_CPU_CHUNK,
    PositionList,
    convolve_strips,
    flatten_channels_first,
    flatten_channels_last,
    gather_positions,
    iterate_strips,
)
from gridmatte.core.networks.sparse_maps import SparseMap

CELL_SIZE = 2  # in pixels
PIXELS_PER_CELL = CELL_SIZE**2
CELLS_PER_BLOCK = 4

_SEGMENT_LENGTH = 512
_CPU_CHUNK_LENGTH = SEGMENTS_PER_CPU_CHUNK * _SEGMENT_LENGTH


def avg_pool_2x2(x: Tensor) -> Tensor:
    """Average-pool `x` (..., H, W) with even H and W. On planar data this beats `avg_pool2d`."""
    row_sums = x[..., ::2, :] + x[..., 1::2, :]
    return (row_sums[..., ::2] + row_sums[..., 1::2]).div_(4)


class _SubmanifoldConv2d(torch.autograd.Function):
    """A 3x3 convolution on a cell list. Adjacency is symmetric, so its gradient is one too."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        neighbor_indices: Tensor,
        valid_mask: Tensor,
    ) -> Tensor:
        ctx.save_for_backward(features, weight, neighbor_indices, valid_mask[:, None])
        output = convolve_strips(lambda x: F.conv2d(x, weight, bias), features, neighbor_indices)
        return output.detach()  # autograd forbids in-place changes to a view made here

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, neighbor_indices, valid_mask = ctx.saved_tensors
        valid_mask = valid_mask.to(features.dtype)
        flipped_weight = weight.flip(2, 3).transpose(0, 1)
        flipped_weight = flipped_weight.contiguous(memory_format=torch.channels_last)
        inputs = (features * valid_mask).unflatten(0, (len(neighbor_indices), 1, -1))
        inputs = inputs.permute(0, 3, 1, 2)
        grad_chunks, grad_flipped = [], torch.zeros_like(flipped_weight, dtype=torch.float32)
        for strip in iterate_strips(grad_output, neighbor_indices):
            grad_chunks.append(flatten_channels_last(F.conv2d(strip, flipped_weight)))
            grad_flipped += conv2d_weight(strip, flipped_weight.shape, inputs[: len(strip)])
            inputs = inputs[len(strip) :]
        grad_features = torch.cat(grad_chunks).mul_(valid_mask)
        grad_weight = grad_flipped.flip(2, 3).transpose(0, 1)
        return grad_features, grad_weight, grad_output.sum(0), None, None


class DenseCellIndex:
    """Index every cell, so that shapes are independent of the trimap, as training on a GPU needs.

    Attributes:
        known: The fraction (N, 2, H, W) of each cell that is known foreground and background.
        unknown: Whether each cell (N, H, W) is active.
    """

    def __init__(self, known: Tensor, unknown: Tensor) -> None:
        self.known, self.unknown = known, unknown

    @classmethod
    def from_trimap(cls, trimap: Tensor) -> Self:
        """Index the cells of `trimap` (N, 1, 2H, 2W), a float tensor of 0, 0.5 and 1."""
        centered = trimap - NORMALIZED_UNKNOWN
        mean, mean_magnitude = avg_pool_2x2(centered), avg_pool_2x2(centered.abs_())
        known = torch.cat([mean_magnitude + mean, mean_magnitude - mean], 1)
        return cls(known, mean_magnitude[:, 0] < NORMALIZED_UNKNOWN)

    def gather_values(self, cell_map: Tensor) -> Tensor:
        """Return the values (C, K) of `cell_map` (N, C, H, W)."""
        return flatten_channels_first(cell_map)

    def gather_pixels(self, image: Tensor) -> Tensor:
        """Return each cell's pixels (C, 4, K) from the full-resolution `image` (N, C, 2H, 2W)."""
        values = self.gather_values(F.pixel_unshuffle(image, CELL_SIZE))
        return values.unflatten(0, (-1, PIXELS_PER_CELL))

    def gather_features(self, cell_map: Tensor) -> Tensor:
        """Return the features (K, C) of `cell_map` (N, C, H, W)."""
        return flatten_channels_last(cell_map)

    def gather_block_features(self, block_map: Tensor) -> Tensor:
        """Return features (K, C) from `block_map` (N, 4C, H/2, W/2), which has C for each cell."""
        quadrants = block_map.permute(0, 2, 3, 1).unflatten(3, (2, 2, -1))
        return quadrants.transpose(2, 3).flatten(0, 4)

    def scatter_values(self, values: Tensor, cell_map: Tensor) -> Tensor:
        """Return a copy of `cell_map` (N, C, H, W) with `values` (C, K) in its unknown cells."""
        dense_values = values.unflatten(1, self.unknown.shape).transpose(0, 1)
        return torch.where(self.unknown[:, None], dense_values, cell_map)

    def scatter_alpha(self, alphas: Tensor) -> Tensor:
        """Return mattes (N, S, 2H, 2W) from `alphas` (4S, K). Known cells get the trimap's mean."""
        known_foreground = self.known[:, :1].expand(-1, len(alphas), -1, -1)
        return F.pixel_shuffle(self.scatter_values(alphas, known_foreground), CELL_SIZE)

    def apply_linear(self, layer: nn.Linear, features: Tensor) -> Tensor:
        """Apply `layer` to `features` (K, C)."""
        return layer(features)

    def apply_conv(self, layer: QuantizableConv2d, features: Tensor) -> Tensor:
        """Apply the 3x3 convolution `layer` to `features` (K, C), with zeros in the known cells."""
        masked = features.unflatten(0, self.unknown.shape) * self.unknown[..., None]
        return flatten_channels_last(layer(masked.permute(0, 3, 1, 2)))


class SparseCellIndex(DenseCellIndex):
    """Index only the unknown cells, often a sixth of all, with the results of `DenseCellIndex`."""

    def __init__(self, known: Tensor, unknown: Tensor) -> None:
        super().__init__(known, unknown)
        _, height, width = self.unknown.shape
        self._positions = positions = PositionList(self.unknown, _SEGMENT_LENGTH)
        self._valid_mask, self._flat_indices = positions.is_valid, positions.flat_indices
        self._x = positions.x.clamp(0, width - 1)
        self._y = positions.sample * height + positions.y  # counts the rows of the whole batch
        self._chunk_length = _CPU_CHUNK_LENGTH if known.is_cpu else len(self._flat_indices)

    def find_indices_in(self, superset: SparseCellIndex) -> Tensor:
        """Return the index (K,) of each of these cells in `superset`."""
        positions = self._positions
        return superset._positions.find_indices(positions.sample, positions.y, positions.x)

    def gather_values(self, cell_map: Tensor) -> Tensor:
        return gather_positions(cell_map, self._flat_indices)

    def gather_pixels(self, image: Tensor) -> Tensor:
        width = image.shape[3]
        top_left = CELL_SIZE * (self._y * width + self._x)
        indices = torch.cat([top_left + offset for offset in (0, 1, width, width + 1)])
        return gather_positions(image, indices).unflatten(1, (PIXELS_PER_CELL, -1))

    def gather_features(self, cell_map: Tensor) -> Tensor:
        return flatten_channels_last(cell_map).index_select(0, self._flat_indices)

    def gather_block_features(self, block_map: Tensor) -> Tensor:
        odd_y, odd_x = self._y & 1, self._x & 1
        if isinstance(block_map, SparseMap):
            cells, blocks = self._positions, block_map.levels[-1].positions
            indices = blocks.find_indices(cells.sample, cells.y >> 1, self._x >> 1)
            features = block_map.get_features()
        else:
            indices = (self._y >> 1) * block_map.shape[3] + (self._x >> 1)
            features = flatten_channels_last(block_map)
        cell_features = features.reshape(len(features) * CELLS_PER_BLOCK, -1)
        return cell_features.index_select(0, indices * CELLS_PER_BLOCK + 2 * odd_y + odd_x)

    def scatter_values(self, values: Tensor, cell_map: Tensor) -> Tensor:
        # One extra position receives the values of the padding entries.
        channels = F.pad(flatten_channels_first(cell_map), (0, 1))
        indices = torch.where(self._valid_mask, self._flat_indices, self.unknown.numel())
        channels.scatter_(1, indices.expand_as(values), values)
        return channels[:, :-1].unflatten(1, self.unknown.shape).transpose(0, 1)

    @cached_property
    def _neighbor_indices(self) -> Tensor:
        return self._positions.find_strip_indices(self._positions, kernel_size=3, stride=1)

    def apply_linear(self, layer: nn.Linear, features: Tensor) -> Tensor:
        return torch.cat([layer(chunk) for chunk in features.split(self._chunk_length)])

    def apply_conv(self, layer: QuantizableConv2d, features: Tensor) -> Tensor:
        if dynamic_conv := layer.get_dynamic_conv():
            return dynamic_conv.convolve_list(features, self._neighbor_indices)
        weight, bias = (parameter.to(features.dtype) for parameter in layer.parameters())
        return _SubmanifoldConv2d.apply(
            features, weight, bias, self._neighbor_indices, self._valid_mask
        )
