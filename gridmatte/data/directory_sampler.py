"""Sample files so that a large directory does not dominate the small ones."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.random import Generator


class DirectorySampler:
    """Draw indices into `paths`. A directory with n of them has the weight n ** `exponent`."""

    def __init__(self, paths: Iterable[Path], exponent: float) -> None:
        directories = [str(path.parent) for path in paths]
        sizes = Counter(directories)
        self._cumulative_weights = np.cumsum([sizes[d] ** (exponent - 1) for d in directories])

    def sample_index(self, rng: Generator) -> int:
        position = rng.random() * self._cumulative_weights[-1]
        return int(np.searchsorted(self._cumulative_weights, position))
