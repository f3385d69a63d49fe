"""Seeding: a first pass supplies the known class that a trimap lacks.

A grid network extrapolates colors from both known classes. With only one of them, it leaves much
of an opaque subject translucent.
"""

from collections.abc import Callable

import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.ops.morphology import distance_transform

_MAX_PIXELS = 2_000_000  # a larger image gets its seeds through a coarse pass
_MAX_MISSING_RATIO = 0.01  # of a class's area to the unknown area, up to which it is missing
_MAX_SEED_ERROR = 0.2  # between the first pass's alpha and that of the missing class
_SEED_MARGIN = 2  # in pixels; it keeps thin highlights and strands unknown
# The few seeds of a translucent subject make the second pass too opaque, so the first is blended
# in. Its weight falls to 0 as the seeds reach this fraction of the unknown area.
_MAX_FIRST_WEIGHT, _OPAQUE_SEED_FRACTION = 0.5, 0.25


def find_missing_class(trimap: np.ndarray) -> int | None:
    """Return `FOREGROUND` or `BACKGROUND` if the uint8 `trimap` (H, W) lacks only that class."""
    max_area = _MAX_MISSING_RATIO * np.count_nonzero(trimap == UNKNOWN)
    missing = [c for c in (FOREGROUND, BACKGROUND) if np.count_nonzero(trimap == c) <= max_area]
    return missing[0] if len(missing) == 1 else None


def predict_with_seeds(
    predict: Callable[[np.ndarray], np.ndarray], trimap: np.ndarray
) -> np.ndarray:
    """Return `predict(trimap)`, refined by a second pass with seeds if a class is missing.

    `predict` maps a uint8 trimap (H, W) to float32 alpha (H, W) in [0, 1].
    """
    alpha = predict(trimap)
    missing_class = find_missing_class(trimap) if trimap.size <= _MAX_PIXELS else None
    if missing_class is None:
        return alpha
    unknown = trimap == UNKNOWN
    is_confident = abs(alpha - missing_class / FOREGROUND) < _MAX_SEED_ERROR
    is_seed = (distance_transform(is_confident) > _SEED_MARGIN) & unknown
    if not is_seed.any():
        return alpha
    seeded_alpha = predict(np.where(is_seed, np.uint8(missing_class), trimap))
    seed_fraction = np.count_nonzero(is_seed) / np.count_nonzero(unknown)
    first_weight = _MAX_FIRST_WEIGHT * max(1 - seed_fraction / _OPAQUE_SEED_FRACTION, 0)
    seeded_alpha += (alpha - seeded_alpha) * first_weight
    return seeded_alpha
