"""Sparse inference: run the encoder and the grid only near the unknown region.

A thin band fills little of its rectangular window. Positions beyond its context read as the nearest
active one, which changes alpha much less than zeros would.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from gridmatte.core.networks.position_list import (
    PositionList,
    convolve_strips,
    flatten_channels_last,
    gather_positions,
    iterate_strips,
)

_CONTEXT_RADIUS = 4  # in blocks of 4x4 pixels
_SEGMENT_LENGTHS = 512, 256, 128, 64  # of the levels at 1/4 to 1/32 resolution
_MAX_ACTIVE_FRACTION = 0.75  # of the blocks; with more, dense convolutions are faster

# Maps an input, the padding to apply to it, and any other inputs of the output's size.
ConvKernel = Callable[..., Tensor]


class Level:
    """The active positions, `mask` (N, H, W), at one resolution, and the levels below it."""

    def __init__(self, mask: Tensor, segment_lengths: Sequence[int]) -> None:
        self.mask, self.positions = mask, PositionList(mask, segment_lengths[0])
        self.positions.fill_with_nearest()
        self._segment_lengths = segment_lengths
        self._strip_indices: dict[tuple[int, int], Tensor] = {}

    @cached_property
    def coarser(self) -> Level:
        """The level at half the resolution, which is active wherever any of this one is."""
        mask = self.mask.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).any((2, 4))
        return Level(mask, self._segment_lengths[1:])

    def find_strip_indices(self, kernel_size: int, stride: int) -> Tensor:
        """Return this level's entries that a convolution with a `stride` of 1 or 2 reads."""
        key = kernel_size, stride
        if key not in self._strip_indices:
            output_level = self if stride == 1 else self.coarser
            self._strip_indices[key] = output_level.positions.find_strip_indices(
                self.positions, *key
            )
        return self._strip_indices[key]


class SparseMap(Tensor):
    """A feature map at the active positions of `levels[-1]`, as (segments, C, 1, length).

    Pointwise operations work as on any tensor. Convolutions and upsampling by 2 are overridden,
    so the networks' modules run unchanged. It has no gradients.
    """

    levels: tuple[Level, ...]  # from the finest to this map's

    @classmethod
    def create(cls, features: Tensor, levels: tuple[Level, ...]) -> SparseMap:
        """Wrap `features` (K, C), which has a row for each entry of `levels[-1].positions`."""
        segments = features.unflatten(0, (-1, 1, levels[-1].positions.segment_length))
        return cls._wrap(segments.permute(0, 3, 1, 2), levels)

    @classmethod
    def _wrap(cls, segments: Tensor, levels: tuple[Level, ...]) -> SparseMap:
        result = segments.as_subclass(cls)
        result.levels = levels
        return result

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            if func is F.conv2d:
                return _run_conv2d(*args[:4])
            if func is F.interpolate:
                return _upsample(args[0])
            result = func(*args, **kwargs or {})
        return cls._wrap(result, args[0].levels) if isinstance(result, Tensor) else result

    def get_features(self) -> Tensor:
        """Return a plain view (K, C)."""
        return flatten_channels_last(self.as_subclass(Tensor))


def _run_conv2d(x: SparseMap, weight: Tensor, bias: Tensor, stride: tuple[int, int]) -> Tensor:
    if weight.shape[2] == stride[0] == 1:
        return SparseMap.create(F.linear(x.get_features(), weight.flatten(1), bias), x.levels)
    kernel = partial(F.conv2d, weight=weight, bias=bias, stride=stride)
    return convolve(lambda strip, _: kernel(strip), x, stride[0], weight.shape[2] // 2)


def _upsample(x: SparseMap) -> SparseMap:
    """Upsample `x` to the next finer level, with nearest-neighbor interpolation."""
    fine, coarse = (level.positions for level in x.levels[-2:])
    indices = coarse.find_indices(fine.sample, fine.y >> 1, fine.x >> 1)
    return SparseMap.create(x.get_features().index_select(0, indices), x.levels[:-1])


def convolve(
    kernel: ConvKernel, x: Tensor, stride: int, padding: int, *addends: Tensor, zero_point: int = 0
) -> Tensor:
    """Return `kernel(x, padding, *addends)` for dense maps, or its equivalent for sparse ones.

    `kernel` is a convolution of size `2 * padding + 1`, with a `stride` of 1 or 2, that pads with
    `zero_point`.
    """
    if not isinstance(x, SparseMap):
        return kernel(x, padding, *addends)
    level = x.levels[-1]
    features = convolve_strips(
        lambda strip, *others: kernel(strip, 0, *others),
        x.get_features(),
        level.find_strip_indices(2 * padding + 1, stride),
        *(addend.as_subclass(Tensor) for addend in addends),
        zero_point=zero_point,
    )
    return SparseMap.create(features, x.levels if stride == 1 else (*x.levels, level.coarser))


def unflatten_like(features: Tensor, x: Tensor) -> Tensor:
    """Return `features` (N * H * W, C) as a map with the positions of the dense or sparse `x`."""
    if isinstance(x, SparseMap):
        return SparseMap.create(features, x.levels)
    return features.unflatten(0, (len(x), *x.shape[2:])).permute(0, 3, 1, 2)


def plan_levels(unknown: Tensor) -> tuple[Level, ...]:
    """Return the finest level around the boolean `unknown` (1, H, W), or none if it is too full."""
    distance = cv2.distanceTransform((~unknown[0]).byte().numpy(), cv2.DIST_L2, 5)
    mask = torch.from_numpy(distance <= _CONTEXT_RADIUS)[None]
    if not 0 < mask.sum() <= _MAX_ACTIVE_FRACTION * mask.numel():
        return ()
    return (Level(mask, _SEGMENT_LENGTHS),)


def gather_active(x: Tensor, levels: tuple[Level, ...]) -> Tensor:
    """Return a plain (1, C, 1, K) of `x` (1, C, H, W) at `levels[-1]`, or `x` with no levels."""
    if not levels:
        return x
    return gather_positions(x, levels[-1].positions.flat_indices)[None, :, None]


def to_sparse(x: Tensor, levels: tuple[Level, ...]) -> Tensor:
    """Return the dense `x` (N, C, H, W) at `levels[-1]`, or unchanged if there are no levels."""
    if not levels:
        return x
    features = flatten_channels_last(x).index_select(0, levels[-1].positions.flat_indices)
    return SparseMap.create(features, levels)


def to_dense(x: Tensor) -> Tensor:
    """Return `x` as (N, C, H, W). If it is sparse, inactive positions get the nearest value."""
    if not isinstance(x, SparseMap):
        return x
    [dense] = iterate_strips(x.get_features(), x.levels[-1].positions.index_map[:, 1:-1, 1:-1])
    return dense
