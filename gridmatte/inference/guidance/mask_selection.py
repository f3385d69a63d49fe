"""Assemble a subject's mask from a promptable segmenter's candidates, to fit a saliency map.

The saliency map knows what the subject is, and the segmenter knows where its outline runs. Maps
are square, and coordinates are x and y as fractions of the side.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from gridmatte.ops.morphology import distance_transform, label_components, open_region


class Candidates(NamedTuple):
    """Alternative masks."""

    logits: np.ndarray  # (K, S, S) float32, positive inside
    scores: np.ndarray  # (K,) float32 in [0, 1]: the IoU that the segmenter predicts for each


# From a box (2, 2) or None, positive points (P, 2) and negative points (Q, 2) to candidates.
Segmenter = Callable[[np.ndarray | None, np.ndarray, np.ndarray], Candidates]

_NO_POINTS = np.empty((0, 2))
_MAX_ROUNDS = 5
_MIN_COMPONENT_FRACTION = 0.01  # of the salient area
_MIN_SECONDARY_SALIENCY = 0.8  # once one object is found
_SLIVER_SIZE = 5
_MAX_SALIENCY_LOGIT = 3.0
_SALIENCY_BLUR = 2.0
_BORDER_WIDTH = 2
_MIN_IOU_GAIN = 0.004
_SCORE_WEIGHT = 0.3
_PROMPT_WEIGHT = 3  # relative to the saliency map, which the user overrules
_INTERIOR_POINT_COUNT = 3
_OUTSIDE_LOGIT = -10.0


def compute_bounds(region: np.ndarray) -> np.ndarray:
    """Return the corners (2, 2) of the boolean `region`, as fractions of its sides."""
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return np.array([[left, top], [left + width, top + height]]) / region.shape[::-1]


def sample_at(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the values (..., P) of `maps` (..., S, S) at `points` (P, 2)."""
    x, y = (points * maps.shape[-1]).astype(int).clip(0, maps.shape[-1] - 1).T
    return maps[..., y, x]


def compute_soft_iou(masks: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the IoU (K,) of boolean `masks` (K, S, S) with `target` (S, S) in [0, 1]."""
    intersection = (masks * target).sum((1, 2))
    return intersection / (masks.sum((1, 2)) + target.sum() - intersection + 1e-6)


def _find_interior_points(region: np.ndarray) -> np.ndarray:
    """Return points (P, 2) that are deep inside the boolean `region` and far from each other."""
    remaining, points = np.pad(region, 1), []
    for _ in range(_INTERIOR_POINT_COUNT):
        distance = distance_transform(remaining)
        y, x = np.unravel_index(distance.argmax(), distance.shape)
        if distance[y, x] > 0:
            points.append((x - 0.5, y - 0.5))
        remaining[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = False
    return np.array(points) / len(region)


def _find_largest_component(region: np.ndarray) -> np.ndarray:
    labels = label_components(region)
    return region & (labels == np.bincount(labels[region], minlength=1).argmax())


def _join_candidates(groups: Iterable[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*groups, strict=True)))


def cover_saliency(
    segment: Segmenter,
    saliency: np.ndarray,
    negative_points: np.ndarray,
    logits: np.ndarray | None = None,
) -> np.ndarray:
    """Return the logits (S, S) of a union of masks that fits `saliency` (S, S) in [0, 1].

    This is greedy set cover, starting from `logits`: each round prompts `segment` with the largest
    salient area that is still uncovered. No mask that holds one of `negative_points` is added.
    """
    logits = np.full_like(saliency, _OUTSIDE_LOGIT) if logits is None else logits
    is_pending = saliency > 0.5
    min_area = _MIN_COMPONENT_FRACTION * is_pending.sum()
    for _ in range(_MAX_ROUNDS):
        covered = logits > 0
        uncovered = is_pending & ~covered
        if covered.any():  # drop the slivers along outlines that are already found
            uncovered = open_region(uncovered & (saliency > _MIN_SECONDARY_SALIENCY), _SLIVER_SIZE)
        component = _find_largest_component(uncovered)
        if component.sum() <= min_area:
            break
        box, points = compute_bounds(component), _find_interior_points(component)
        candidates = _join_candidates(
            segment(box, p, negative_points) for p in (_NO_POINTS, points)
        )
        unions = np.maximum(candidates.logits, logits)
        gains = compute_soft_iou(unions > 0, saliency) - compute_soft_iou(covered[None], saliency)
        gains[(sample_at(candidates.logits, negative_points) > 0).any(1)] = -1
        index = (gains + _SCORE_WEIGHT * candidates.scores * gains.max().clip(0)).argmax()
        if gains[index] > _MIN_IOU_GAIN:
            logits = unions[index]
        else:
            is_pending &= ~component
    return logits


def fuse_saliency(logits: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    """Return `logits` (S, S) with the segmenter's uncertain pixels decided by `saliency` (S, S).

    Small islands are removed. The segmenter's masks tend to stop just short of the image's border,
    so they are continued to it.
    """
    evidence = 2 * cv2.GaussianBlur(saliency, (0, 0), _SALIENCY_BLUR) - 1
    agreement = float(compute_soft_iou(logits[None] > 0, saliency)[0])
    logits = logits + _MAX_SALIENCY_LOGIT * agreement * evidence**5
    inner = logits[_BORDER_WIDTH:-_BORDER_WIDTH, _BORDER_WIDTH:-_BORDER_WIDTH]
    logits = np.maximum(logits, np.pad(inner, _BORDER_WIDTH, "edge"))
    labels = label_components(logits > 0)
    areas = np.bincount(labels[logits > 0], minlength=1)
    is_island = (labels > 0) & (areas < _MIN_COMPONENT_FRACTION * areas.max())[labels]
    return np.where(is_island, np.float32(_OUTSIDE_LOGIT), logits)


def select_prompted_mask(
    segment: Segmenter,
    saliency: np.ndarray,
    box: np.ndarray | None,
    points: np.ndarray,
    negative_points: np.ndarray,
    may_combine: bool,
) -> np.ndarray:
    """Return the logits (S, S) of the mask that best obeys the prompt and fits `saliency`.

    With `may_combine`, the mask may be a union of several objects.
    """
    logits, scores = segment(box, points, negative_points)

    def compute_fitness(masks: np.ndarray) -> np.ndarray:
        violation = (~sample_at(masks, points)).sum(1) / max(len(points), 1)
        violation += sample_at(masks, negative_points).sum(1) / max(len(negative_points), 1)
        if box is not None:
            errors = [abs(compute_bounds(mask) - box) / (box[1] - box[0]) for mask in masks]
            violation += np.mean(errors, (1, 2))
        return compute_soft_iou(masks, saliency) - _PROMPT_WEIGHT * violation

    best = logits[(compute_fitness(logits > 0) + _SCORE_WEIGHT * scores).argmax()]
    if not may_combine:
        return best
    # A prompt around several objects also selects the background between them.
    unions = np.stack([cover_saliency(segment, saliency, negative_points, s) for s in (best, None)])
    union = unions[compute_fitness(unions > 0).argmax()]
    for point in points[:, None]:  # one that is still outside is on another object
        if sample_at(union, point) <= 0:
            part = select_prompted_mask(segment, saliency, None, point, negative_points, False)
            union = np.maximum(union, part)
    return union
