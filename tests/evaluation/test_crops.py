import numpy as np
import pytest

from gridmatte.evaluation.crops import CROP_SIZE, find_worst_crops
from gridmatte.inference.windows import Box


@pytest.mark.parametrize("seed", range(30))
def test_crops_are_disjoint_in_bounds_and_contain_an_error(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 15, 191, 192, 193, 400, 650], 2))
    errors = np.zeros((rng.integers(1, 4), *shape), np.uint8)
    errors.flat[rng.integers(errors.size, size=5)] = rng.integers(1, 256, 5)
    crops = find_worst_crops(list(errors), 3)
    assert 1 <= len(crops) <= 3
    coverage = np.zeros(shape, int)
    for crop in crops:
        assert coverage[crop.slices].shape == (crop.height, crop.width)
        assert errors.max(0)[crop.slices].any()
        coverage[crop.slices] += 1
    assert coverage.max() == 1


def test_crop_is_centered_on_the_largest_error():
    error = np.zeros((600, 800), np.uint8)
    error[300, 500], error[10, 10] = 200, 100
    first, second = find_worst_crops([error], 5)
    assert first.left + CROP_SIZE / 2 == pytest.approx(500, abs=16)
    assert first.top + CROP_SIZE / 2 == pytest.approx(300, abs=16)
    assert second == Box(0, 0, CROP_SIZE, CROP_SIZE)


def test_each_method_gets_a_crop_whatever_its_error_magnitude():
    large_error, small_error = np.zeros((2, 200, 1000), np.uint8)
    large_error[:, :600], small_error[100, 900] = 255, 1
    _, second = find_worst_crops([large_error, small_error], 2)
    assert small_error[second.slices].any()


def test_exact_prediction_has_no_crop():
    assert find_worst_crops([np.zeros((300, 300), np.uint8)], 2) == []
