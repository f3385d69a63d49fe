"""Cell pruning: the head's later stages skip the cells where the coarse alpha is saturated."""

import cv2
import numpy as np
import torch
from torch import Tensor

from gridmatte.core.constants import NORMALIZED_UNKNOWN
from gridmatte.core.networks.cells import SparseCellIndex
from gridmatte.core.networks.feature_scales import to_signed_range

_SATURATION_MARGIN = 0.01  # beyond [0, 1], for every pixel of a saturated cell
_CONTEXT_KERNEL = np.ones((3, 3), np.uint8)  # the neighbors of an unsaturated cell stay active
_MAX_ACTIVE_FRACTION = 0.7  # of the cells; with more, pruning costs more time than it saves


def prune_cells(alpha: Tensor, trimap: Tensor, cells: SparseCellIndex) -> SparseCellIndex | None:
    """Return an index in which the saturated `cells` are known, or None if they are too few.

    `alpha` (4, K) is the unclamped coarse alpha of one image on a CPU, and `trimap` (4, K) has
    the same pixels.
    """
    alpha = torch.where(trimap == NORMALIZED_UNKNOWN, alpha, trimap + to_signed_range(trimap))
    is_saturated = alpha.amin(0) > 1 + _SATURATION_MARGIN, alpha.amax(0) < -_SATURATION_MARGIN
    known = cells.scatter_values(torch.stack(is_saturated).float(), cells.known)
    is_soft = known[0].sum(0) == 0
    is_near_soft = cv2.dilate(is_soft.byte().numpy(), _CONTEXT_KERNEL)
    active = cells.unknown & torch.from_numpy(is_near_soft).bool()
    if active.count_nonzero() > _MAX_ACTIVE_FRACTION * cells.unknown.count_nonzero():
        return None
    return SparseCellIndex(known, active)
