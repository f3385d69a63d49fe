"""The layout of submanifold sparse convolution: a mask's positions as a list of horizontal runs.

Graham and van der Maaten, "Submanifold Sparse Convolutional Networks", arXiv:1706.01307.

Neighbors in the list are horizontal neighbors. With the rows above and below gathered beside it,
the list is a dense strip, on which an ordinary convolution without padding gives the sparse result.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

SEGMENTS_PER_CPU_CHUNK = 8  # in one kernel call
_UINT8_SEGMENTS_PER_CPU_CHUNK = 32  # the same number of bytes


class PositionList:
    """The true positions of `mask` (N, H, W) in row-major order, as K entries.

    Each run has a padding entry at both ends. More of them round K up to a multiple of
    `segment_length`, because a CPU compiles a kernel for each new shape. Results for padding
    entries are never read. The last entry is always one, and holds the zeros beyond the mask.

    Attributes:
        sample, y, x: Each entry's coordinates (K,). A padding entry's `x` may be -1 or W.
        is_valid: Whether each entry (K,) is not padding.
    """

    def __init__(self, mask: Tensor, segment_length: int) -> None:
        self.shape, self.segment_length = mask.shape, segment_length
        padded = F.pad(mask, (1, 1))
        flat = padded.flatten()
        is_listed = flat | flat.roll(1) | flat.roll(-1)
        coordinates = is_listed.view_as(padded).nonzero().T
        padding_count = segment_length - coordinates.shape[1] % segment_length
        self.sample, self.y, padded_x = F.pad(coordinates, (0, padding_count))
        self.is_valid = padded[self.sample, self.y, padded_x]
        self.x = padded_x - 1

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def flat_indices(self) -> Tensor:
        """Each entry's index (K,) into N * H * W. Padding entries are clamped into the map."""
        _, height, width = self.shape
        return (self.sample * height + self.y) * width + self.x.clamp(0, width - 1)

    @cached_property
    def index_map(self) -> Tensor:
        """The index (N, H + 2, W + 2) of each position and of a border, or K - 1 if unlisted."""
        count, height, width = self.shape
        last_index = len(self) - 1
        index_map = self.x.new_full((count, height + 2, width + 2), last_index)
        indices = torch.arange(len(self), device=self.x.device).where(self.is_valid, last_index)
        index_map[self.sample, self.y + 1, self.x + 1] = indices
        return index_map

    def fill_with_nearest(self) -> None:
        """Make each unlisted position read as the nearest listed one. N must be 1, on a CPU."""
        indices = self.index_map[0, 1:-1, 1:-1]
        is_unlisted = indices == len(self) - 1
        # The labels count the listed positions in row-major order, from 1.
        _, labels = cv2.distanceTransformWithLabels(
            is_unlisted.byte().numpy(), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )
        indices.copy_(indices[~is_unlisted][torch.from_numpy(labels) - 1])

    def find_indices(self, sample: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """Return the values of `index_map` at the broadcast coordinates, clamped to it."""
        _, height, width = self.index_map.shape
        rows = sample * height + (y + 1).clamp_(0, height - 1)
        return self.index_map.take(rows * width + (x + 1).clamp_(0, width - 1))

    def find_strip_indices(self, source: PositionList, kernel_size: int, stride: int) -> Tensor:
        """Return the inputs in `source` of a convolution whose outputs are this list's entries.

        The result is (segments, `kernel_size`, length). Segments overlap by the kernel's radius,
        and parallelize better than one long strip.
        """
        radius, device = kernel_size // 2, self.x.device
        y = self.y * stride + torch.arange(-radius, radius + 1, device=device)[:, None]
        x = self.x[:, None] * stride + torch.arange(stride, device=device)
        rows = source.find_indices(self.sample[:, None], y[..., None], x).flatten(1)
        step = self.segment_length * stride
        padded = F.pad(rows, (radius, radius), value=len(source) - 1)
        return padded.unfold(1, step - stride + kernel_size, step).transpose(0, 1).contiguous()


def flatten_channels_last(x: Tensor) -> Tensor:
    """Reshape (N, C, H, W) to (N * H * W, C)."""
    return x.permute(0, 2, 3, 1).flatten(0, 2)


def flatten_channels_first(x: Tensor) -> Tensor:
    """Reshape (N, C, H, W) to (C, N * H * W)."""
    return x.transpose(0, 1).flatten(1)


def gather_positions(x: Tensor, flat_indices: Tensor) -> Tensor:
    """Return (C, K) from `x` (N, C, H, W) at `flat_indices` (K,) into N * H * W."""
    channels = flatten_channels_first(x)
    return channels.gather(1, flat_indices.expand(len(channels), -1))


def iterate_strips(
    features: Tensor, strip_indices: Tensor, zero_point: int = 0
) -> Iterator[Tensor]:
    """Yield dense strips (segments, C, rows, length) of `features` (K, C).

    `strip_indices` is (segments, rows, length). The last entry of `features`, which is padding, is
    set to `zero_point` in place. A CPU gets a few segments at a time, which fit its cache and have
    a shape whose kernel is already compiled.
    """
    features.data[-1] = zero_point  # no gradient depends on it, so autograd need not see this
    is_uint8 = features.dtype == torch.uint8
    chunk_size = _UINT8_SEGMENTS_PER_CPU_CHUNK if is_uint8 else SEGMENTS_PER_CPU_CHUNK
    for chunk in strip_indices.split(chunk_size if features.is_cpu else len(strip_indices)):
        yield (
            features.index_select(0, chunk.flatten()).unflatten(0, chunk.shape).permute(0, 3, 1, 2)
        )


def convolve_strips(
    kernel: Callable[..., Tensor],
    features: Tensor,
    strip_indices: Tensor,
    *addends: Tensor,
    zero_point: int = 0,
) -> Tensor:
    """Return the features (K, C) that `kernel`, a convolution without padding, gives for a list.

    `kernel` gets each strip of `iterate_strips`, and the same segments of each of `addends`, which
    are (segments, C, 1, length).
    """
    output, start = None, 0
    for strip in iterate_strips(features, strip_indices, zero_point):
        segments = slice(start, start + len(strip))
        start = segments.stop
        chunk = kernel(strip, *(addend[segments] for addend in addends)).permute(0, 2, 3, 1)
        if len(chunk) == len(strip_indices):
            return chunk.flatten(0, 2)
        if output is None:
            output = chunk.new_empty(len(strip_indices), *chunk.shape[1:])
        output[segments] = chunk  # unlike `torch.cat`, this reads each chunk while it is cached
    assert output is not None
    return output.flatten(0, 2)
