"""The training samples of Deep Image Matting, for the `paper` preset."""

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.data import layers
from gridmatte.data.augmentation.geometry import sample_edge_point
from gridmatte.data.augmentation.trimaps import generate_dilated_trimap
from gridmatte.data.datasets import composition1k
from gridmatte.data.sample_generation.base import Sample, SampleGenerator
from gridmatte.ops.dtypes import float_to_uint8, get_max_value, to_float32

_CROP_SCALES = 1, 1.5, 2  # 320, 480 and 640 pixels, for samples of 320
_DILATION_RADIUS_RANGE = 1, 20
_UINT8_MAX = get_max_value(np.uint8)


def _sample_crop(rng: Generator, alpha: np.ndarray, size: int) -> tuple[slice, slice]:
    """Return the rows and columns of a square inside uint8 `alpha` (H, W), around an edge."""
    crop_size = min(int(size * rng.choice(_CROP_SCALES)), *alpha.shape)
    left, top = (
        min(max(position - crop_size // 2, 0), length - crop_size)
        for position, length in zip(sample_edge_point(rng, alpha), alpha.shape[::-1], strict=True)
    )
    return slice(top, top + crop_size), slice(left, left + crop_size)


class PaperSampleGenerator(SampleGenerator):
    """Fixed composites, with three crop sizes, horizontal flips and dilated trimaps."""

    def _generate_sample(self, rng: Generator, sample_index: int, size: int) -> Sample:
        dataset_index = self._sample_dataset_index(rng)
        if records := self._datasets[dataset_index].records:
            record = records[rng.integers(len(records))]
            color, alpha = record.load_arrays()
            list_index, has_background = record.list_index, record.has_background
        else:
            patch = self._patch_caches[dataset_index].sample_item(rng, sample_index)
            layer = to_float32(patch.pixels)
            color = float_to_uint8(layers.unpremultiply(layer))
            alpha = float_to_uint8(layers.extract_alpha(layer))
            list_index, has_background = sample_index, False
        if has_background:
            background = color
        else:
            background = self._sample_background(rng, sample_index, list_index, alpha.shape)

        crop = _sample_crop(rng, alpha, size)
        color, background, alpha = color[crop], background[crop], alpha[crop]
        flip_step = rng.choice([-1, 1])

        def resample(array: np.ndarray) -> np.ndarray:
            """Flip and resize an `array` in [0, 255], of any dtype, to float32 in [0, 1]."""
            flipped = array[:, ::flip_step].astype(np.float32) * np.float32(1 / _UINT8_MAX)
            return cv2.resize(flipped, (size, size), interpolation=cv2.INTER_AREA).clip(0, 1)

        image = resample(composition1k.composite_uint8(color, background, alpha))
        if has_background:
            foreground = resample(color)
        else:  # premultiply, so that the color of transparent pixels does not reach the edge
            premultiplied = color * (alpha[..., None] / _UINT8_MAX)
            foreground = layers.unpremultiply(resample(np.dstack([premultiplied, alpha])))
        alpha = resample(alpha)
        trimap = generate_dilated_trimap(alpha, rng.uniform(*_DILATION_RADIUS_RANGE))
        return Sample(image, trimap, alpha, foreground, resample(background), np.ones_like(alpha))

    def _sample_background(
        self, rng: Generator, sample_index: int, list_index: int, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Return one of the backgrounds of foreground `list_index`: uint8 RGB (*shape, 3)."""
        paths, count = self._background_paths, composition1k.TRAINING_BACKGROUND_COUNT
        if not paths:
            return cv2.resize(self._background_cache.sample_item(rng, sample_index), shape[::-1])
        background_index = list_index * count + int(rng.integers(count))
        return composition1k.load_background(paths[background_index % len(paths)], *shape)
