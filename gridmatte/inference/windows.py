"""Tiled inference: cover a trimap's unknown pixels with windows, and cross-fade their results.

The windows come from recursive guillotine cuts on a grid of blocks, chosen to reduce their area.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from gridmatte.config import FOREGROUND, UNKNOWN
from gridmatte.core.constants import NETWORK_STRIDE
from gridmatte.runtime.parallel import parallel_map

BLOCK_SIZE = NETWORK_STRIDE  # the side of a block, in pixels
_MARGIN_BLOCKS = 1  # the maximum context around the unknown pixels of a window
# The fixed cost of a window, as an area in blocks. Area costs little with sparse inference.
DENSE_OVERHEAD_BLOCKS, SPARSE_OVERHEAD_BLOCKS = 30, 160
_MAX_AREA_FRACTION = 0.66  # of the total area; a larger window runs faster alone, on all cores
_MAX_CUT_AREA_RATIO = 0.9  # of the areas after and before a cut; above it, the box is halved
_MAX_UNCUT_COST_RATIO = 1.1  # of the costs without and with a cut; up to it, the box stays whole

# Maps uint8 or uint16 RGB (H, W, 3) and a uint8 trimap (H, W) to float32 alpha (H, W) in [0, 1].
Estimator = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Box(NamedTuple):
    """A rectangle that excludes `bottom` and `right`."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def area(self) -> int:
        return self.height * self.width

    def expand(self, margin: int, shape: tuple[int, ...]) -> Box:
        """Return the box with `margin` added on every side, clipped to an image of `shape`."""
        return Box(
            max(self.top - margin, 0),
            max(self.left - margin, 0),
            min(self.bottom + margin, shape[0]),
            min(self.right + margin, shape[1]),
        )

    def get_relative_slices(self, outer: Box) -> tuple[slice, slice]:
        """Return the slices of this box in an array that covers `outer`."""
        return Box(*np.subtract(self, outer[:2] * 2).tolist()).slices


def find_occupied_blocks(mask: np.ndarray) -> np.ndarray:
    """Return whether each block of the boolean `mask` (H, W) has a true pixel."""
    padded = cv2.copyMakeBorder(
        mask.view(np.uint8),
        0,
        -mask.shape[0] % BLOCK_SIZE,
        0,
        -mask.shape[1] % BLOCK_SIZE,
        cv2.BORDER_CONSTANT,
    )
    rows = padded.reshape(-1, BLOCK_SIZE, padded.shape[1]).max(1)
    blocks: np.ndarray = rows.reshape(len(rows), -1, BLOCK_SIZE).any(2)
    return blocks


def _compute_prefix_areas(blocks: np.ndarray) -> np.ndarray:
    """Return, for each n, the window area that covers the true `blocks` of rows 0 to n."""
    is_occupied = blocks.any(1)
    first = np.minimum.accumulate(np.where(is_occupied, blocks.argmax(1), blocks.shape[1]))
    end = np.maximum.accumulate(
        np.where(is_occupied, blocks.shape[1] - blocks[:, ::-1].argmax(1), 0)
    )
    height = np.maximum.accumulate(np.where(is_occupied, np.arange(len(blocks)) + 1, 0))
    areas: np.ndarray = (height + 2 * _MARGIN_BLOCKS) * (end - first + 2 * _MARGIN_BLOCKS)
    return areas


def _partition_blocks(
    blocks: np.ndarray, top: int, left: int, max_blocks: int, overhead_blocks: int
) -> tuple[int, list[Box]]:
    """Return the cost and the boxes that cover the true `blocks`, all in units of blocks.

    `top` and `left` are the offset of `blocks`. A box is cut in two if that lowers the cost, or if
    its area with margins exceeds `max_blocks`.
    """
    x, y, width, height = cv2.boundingRect(blocks.view(np.uint8))
    if not width:
        return 0, []
    blocks, top, left = blocks[y : y + height, x : x + width], top + y, left + x
    area = (height + 2 * _MARGIN_BLOCKS) * (width + 2 * _MARGIN_BLOCKS)
    uncut_cost, box = area + overhead_blocks, Box(top, left, top + height, left + width)
    if max(height, width) == 1 or (area <= max_blocks and area < 4 * overhead_blocks):
        return uncut_cost, [box]

    # Take the cut with the least area. If it saves little, halving may enable a better one.
    cuts = [
        (int(areas.min()), axis, int(areas.argmin()) + 1)
        for axis, view in enumerate((blocks, blocks.T))
        if len(view) > 1
        for areas in [_compute_prefix_areas(view)[:-1] + _compute_prefix_areas(view[::-1])[-2::-1]]
    ]
    cut_area, axis, cut_index = min(cuts)
    if cut_area > _MAX_CUT_AREA_RATIO * area:
        axis = int(width > height)
        cut_index = blocks.shape[axis] // 2
    before, after = np.split(blocks, [cut_index], axis)
    first_cost, first_boxes = _partition_blocks(before, top, left, max_blocks, overhead_blocks)
    second_cost, second_boxes = _partition_blocks(
        after, top + cut_index * (1 - axis), left + cut_index * axis, max_blocks, overhead_blocks
    )
    cut_cost = first_cost + second_cost
    if area <= max_blocks and uncut_cost <= _MAX_UNCUT_COST_RATIO * cut_cost:
        return uncut_cost, [box]
    return cut_cost, first_boxes + second_boxes


def plan_windows(
    mask: np.ndarray, max_pixels: int, overhead_blocks: int = DENSE_OVERHEAD_BLOCKS
) -> list[Box]:
    """Return disjoint boxes that cover the true pixels of the boolean `mask` (H, W).

    With a margin of one block, each box has at most `max_pixels` pixels. Each box counts as
    `overhead_blocks` more than its area.
    """
    blocks, max_blocks = find_occupied_blocks(mask), max_pixels // BLOCK_SIZE**2
    _, boxes = _partition_blocks(blocks, 0, 0, max_blocks, overhead_blocks)
    return [Box(*(BLOCK_SIZE * side for side in box)).expand(0, mask.shape) for box in boxes]


def _shrink_to_mask(box: Box, mask: np.ndarray) -> Box:
    """Return the bounding box of the true pixels of `mask` inside `box`."""
    x, y, width, height = cv2.boundingRect(mask[box.slices].view(np.uint8))
    return Box(box.top + y, box.left + x, box.top + y + height, box.left + x + width)


def _align_range(start: int, stop: int, limit: int) -> tuple[int, int]:
    """Widen the range symmetrically to a multiple of `BLOCK_SIZE`, within 0 to `limit`."""
    length = stop - start + (start - stop) % BLOCK_SIZE
    start = max(min((start + stop - length) // 2, limit - length), 0)
    return start, min(start + length, limit)


def _compute_blend_ramp(start: int, stop: int, inner_start: int, inner_stop: int) -> np.ndarray:
    """Return uint8 weights from 0 to `BLOCK_SIZE` for the positions from `start` to `stop`.

    They are half of that at `inner_start` and `inner_stop`, where a neighboring box begins.
    """
    positions = np.arange(start, stop)
    edge_distance = np.minimum(positions - inner_start + 1, inner_stop - positions)
    weights: np.ndarray = (edge_distance + BLOCK_SIZE // 2).clip(0, BLOCK_SIZE).astype(np.uint8)
    return weights


def _add_context(core: Box, unknown: np.ndarray) -> Box:
    """Return the input window for `core`: its unknown pixels, the overlap and their context."""
    output_box = _shrink_to_mask(core.expand(BLOCK_SIZE // 2, unknown.shape), unknown)
    context_box = output_box.expand(BLOCK_SIZE // 2, unknown.shape)
    top, bottom = _align_range(context_box.top, context_box.bottom, unknown.shape[0])
    left, right = _align_range(context_box.left, context_box.right, unknown.shape[1])
    return Box(top, left, bottom, right)


def predict_in_windows(
    estimator: Estimator,
    image: np.ndarray,
    trimap: np.ndarray,
    max_pixels: int,
    max_workers: int = 1,
    overhead_blocks: int = DENSE_OVERHEAD_BLOCKS,
) -> np.ndarray:
    """Return alpha (H, W) float32 in [0, 1], exactly 0 or 1 where `trimap` is known.

    Args:
        estimator: Predicts alpha for one window.
        image: RGB (H, W, 3), uint8 or uint16.
        trimap: (H, W) uint8 of 0, 128 and 255.
        max_pixels: The maximum area of a window.
        max_workers: The maximum number of windows that run in parallel.
        overhead_blocks: The fixed cost of a window, as an area in blocks.
    """
    unknown = trimap == UNKNOWN
    alpha = (trimap == FOREGROUND).astype(np.float32)
    weight_sum = np.zeros(trimap.shape, np.uint8)
    cores = sorted(plan_windows(unknown, max_pixels, overhead_blocks), key=lambda core: -core.area)
    windows = [_add_context(core, unknown) for core in cores]
    areas = [window.area for window in windows]
    if max(areas, default=0) > _MAX_AREA_FRACTION * sum(areas):
        max_workers = 1
    predictions = parallel_map(
        lambda window: estimator(image[window.slices], trimap[window.slices]), windows, max_workers
    )
    for core, window, prediction in zip(cores, windows, predictions, strict=True):
        region = window.slices
        weight = np.minimum.outer(
            _compute_blend_ramp(window.top, window.bottom, core.top, core.bottom),
            _compute_blend_ramp(window.left, window.right, core.left, core.right),
        )
        mask = unknown[region] & (weight > 0)
        weight_sum[region] += weight
        current, previous = prediction[mask], alpha[region][mask]
        blend_weight = np.divide(weight[mask], weight_sum[region][mask], dtype=np.float32)
        alpha[region][mask] = (previous + (current - previous) * blend_weight).clip(0, 1)
    return alpha
