"""The sample type, and the seeding, data set mixing and caching that all generators share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gridmatte.data.cache import SlidingCache
from gridmatte.data.datasets.foregrounds import ForegroundDataset
from gridmatte.data.sample_generation.backgrounds import BackgroundPool
from gridmatte.data.sample_generation.patches import PatchPool

# Appended to the seed, to give independent random streams. Data set i uses _PATCH_STREAM + i.
_SAMPLE_STREAM, _BACKGROUND_STREAM, _PATCH_STREAM = range(3)

# Each cache's window size, and the mean number of samples that use one of its items.
_BACKGROUND_CACHE = 128, 6
_DECODED_PATCH_CACHE = 48, 6
_RENDERED_PATCH_CACHE = 600, 32


class Sample(NamedTuple):
    """float32 arrays in [0, 1]: the three colors are RGB (S, S, 3), and the others (S, S)."""

    image: np.ndarray
    trimap: np.ndarray
    alpha: np.ndarray
    foreground: np.ndarray
    background: np.ndarray
    loss_mask: np.ndarray  # 0 where `alpha` is too unreliable for the loss, and 1 elsewhere


class SampleGenerator(ABC):
    """Generate samples from `datasets`, in proportion to `sampling_weights`.

    With no `background_paths`, the backgrounds are rendered.
    """

    def __init__(
        self,
        datasets: Sequence[ForegroundDataset],
        sampling_weights: Sequence[float],
        background_paths: Sequence[Path],
        seed: tuple[int, ...],
    ) -> None:
        self._datasets, self._background_paths, self._seed = datasets, background_paths, seed
        self._probabilities = np.divide(sampling_weights, sum(sampling_weights))
        pool = BackgroundPool(background_paths)
        self._background_cache = SlidingCache(
            pool.sample_image, (*seed, _BACKGROUND_STREAM), *_BACKGROUND_CACHE
        )
        self._patch_caches = []
        for index, dataset in enumerate(datasets):
            size, use_count = _DECODED_PATCH_CACHE if dataset.records else _RENDERED_PATCH_CACHE
            cache = SlidingCache(
                PatchPool(dataset, texture_pool=pool).sample_patch,
                (*seed, _PATCH_STREAM + index),
                window_size=size,
                samples_per_item=use_count / self._probabilities[index],
            )
            self._patch_caches.append(cache)

    def __call__(self, sample_index: int, size: int) -> Sample:
        """Return the sample at `sample_index`, `size` pixels square."""
        rng = np.random.default_rng([*self._seed, _SAMPLE_STREAM, sample_index])
        return self._generate_sample(rng, sample_index, size)

    @abstractmethod
    def _generate_sample(self, rng: Generator, sample_index: int, size: int) -> Sample: ...

    def _sample_dataset_index(self, rng: Generator) -> int:
        return int(rng.choice(len(self._datasets), p=self._probabilities))
