"""Foreground patches: the decoded or rendered regions from which samples are cropped."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gridmatte.data import layers, synthetic
from gridmatte.data.augmentation.geometry import sample_edge_point
from gridmatte.data.datasets.foregrounds import ForegroundDataset
from gridmatte.data.directory_sampler import DirectorySampler
from gridmatte.data.random_utils import sample_bernoulli, sample_log_uniform
from gridmatte.data.sample_generation.backgrounds import BackgroundPool
from gridmatte.ops.dtypes import float_to_uint8, to_float32
from gridmatte.ops.resize import compute_reduced_shape, resize_image

IN_PLACE_PROBABILITY = 0.2  # that a model-labelled subject stays in its photo, and is not pasted

_DIRECTORY_SIZE_EXPONENT = 0.65
_PATCH_SIZE = 512
_MAX_DOWNSCALE_FACTOR = 2.5
# Of the whole foreground's shorter side. Downscaling also shrinks a model's labelling errors.
_MIN_DOWNSCALED_SIZE, _MIN_DOWNSCALED_LABELLED_SIZE = 400, 224
# A segmenter's mask can stop short of the photo's frame, which would be a false outline.
_LABEL_BORDER_WIDTH = 4


class Patch(NamedTuple):
    """uint8 RGBA `pixels` (H, W, 4): premultiplied, unless they include their own background."""

    pixels: np.ndarray
    has_background: bool = False
    is_model_labelled: bool = False


class PatchPool:
    """The patches of `dataset`. With no records, they are rendered with `texture_pool`'s images.

    A directory of n records is sampled in proportion to n ** 0.65.
    """

    def __init__(self, dataset: ForegroundDataset, texture_pool: BackgroundPool) -> None:
        self._records, self._texture_pool = dataset.records, texture_pool
        paths = (record.image_path for record in dataset.records)
        self._sampler = DirectorySampler(paths, _DIRECTORY_SIZE_EXPONENT)

    def sample_patch(self, rng: Generator) -> Patch:
        """Return a rendered foreground, or a downscaled region around an edge of a record."""
        if not self._records:
            return Patch(synthetic.render_foreground(rng, self._texture_pool.sample_image(rng)))
        record = self._records[self._sampler.sample_index(rng)]
        is_model_labelled = record.photo_path is not None
        if is_model_labelled and sample_bernoulli(rng, IN_PLACE_PROBABILITY):
            record = record.to_photo_record()
        color, alpha = record.load_arrays()
        if is_model_labelled and min(alpha.shape) > 4 * _LABEL_BORDER_WIDTH:
            interior = slice(_LABEL_BORDER_WIDTH, -_LABEL_BORDER_WIDTH)
            color, alpha = color[interior, interior], alpha[interior, interior]
        min_size = _MIN_DOWNSCALED_LABELLED_SIZE if is_model_labelled else _MIN_DOWNSCALED_SIZE
        max_factor = min(_MAX_DOWNSCALE_FACTOR, min(alpha.shape) / min_size)
        factor = sample_log_uniform(rng, 1, max(1, max_factor))
        size = int(_PATCH_SIZE * factor)
        left, top = (max(0, position - size // 2) for position in sample_edge_point(rng, alpha))
        color, alpha = (array[top : top + size, left : left + size] for array in (color, alpha))
        shape = compute_reduced_shape(alpha.shape, factor)
        if record.has_background:
            pixels = resize_image(np.dstack([color, alpha]), shape)
        else:
            layer = layers.premultiply(to_float32(color), to_float32(alpha))
            pixels = float_to_uint8(resize_image(layer, shape))
        return Patch(pixels, record.has_background, is_model_labelled)
