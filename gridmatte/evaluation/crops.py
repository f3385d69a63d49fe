"""Select the areas of a sample in which its predictions have the largest errors."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gridmatte.inference.windows import Box

CROP_SIZE = 192
_CELL_SIZE = 16  # errors are summed over cells, so a crop's origin is a multiple of this


def _sum_window_errors(error: np.ndarray) -> np.ndarray:
    """Return the sum of uint8 `error` (H, W) in each window, indexed by its top left cell.

    The sum is weighted towards the center, so that a small error is not left at a crop's border.
    """
    rows, columns = (range(0, length, _CELL_SIZE) for length in error.shape)
    strips = np.stack([error[top : top + _CELL_SIZE].sum(0, np.uint32) for top in rows])
    sums = np.add.reduceat(strips, columns, axis=1)
    for axis, cell_count in enumerate(sums.shape):
        window_length = min(CROP_SIZE // _CELL_SIZE, cell_count)
        sums = sliding_window_view(sums, window_length, axis) @ (1 + np.bartlett(window_length))
    return sums


def find_worst_crops(errors: Sequence[np.ndarray], max_count: int) -> list[Box]:
    """Return up to `max_count` disjoint crops, each of which contains an error.

    `errors` has a uint8 map (H, W) for each method. Selection is round-robin over the methods, so
    that one with large errors does not determine every crop.
    """
    window_sums = [_sum_window_errors(error) for error in errors]
    overlap_distance = CROP_SIZE // _CELL_SIZE - 1
    crops: list[Box] = []
    for sums in islice(cycle(window_sums), max_count * len(errors)):
        if len(crops) == max_count or not sums.any():
            continue
        row, column = divmod(int(sums.argmax()), sums.shape[1])
        left, top = column * _CELL_SIZE, row * _CELL_SIZE
        crops.append(Box(top, left, top + CROP_SIZE, left + CROP_SIZE).expand(0, errors[0].shape))
        overlapping_windows = tuple(
            slice(max(0, index - overlap_distance), index + overlap_distance + 1)
            for index in (row, column)
        )
        for method_sums in window_sums:
            method_sums[overlapping_windows] = 0
    return crops
