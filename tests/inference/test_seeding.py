"""Seeding of the known class that a trimap lacks."""

import numpy as np
import pytest
from helpers.scenes import render_scene

from gridmatte.inference.seeding import find_missing_class, predict_with_seeds
from gridmatte.inference.windows import predict_in_windows


@pytest.mark.parametrize(
    ("pixel_counts", "expected"),
    [
        ((50, 1000, 50), None),
        ((50, 1000, 0), 255),
        ((50, 1000, 5), 255),
        ((0, 1000, 50), 0),
        ((0, 1000, 0), None),
    ],
)
def test_find_missing_class(pixel_counts, expected):
    trimap = np.repeat(np.uint8([0, 128, 255]), pixel_counts)[None]
    assert find_missing_class(trimap) == expected


@pytest.mark.parametrize("missing_class", [0, 255])
def test_seeds_are_the_interior_of_confident_unknown_areas(missing_class):
    def predict(trimap):
        trimaps.append(trimap)
        return abs(missing_class / 255 - error)

    trimaps, error = [], np.full((40, 40), 0.5, np.float32)
    error[10:30, 10:30] = error[35] = 0.1
    trimap = np.pad(np.full((36, 36), 128, np.uint8), 2, constant_values=255 - missing_class)
    expected = trimap.copy()
    expected[12:28, 12:28] = missing_class
    predict_with_seeds(predict, trimap)
    np.testing.assert_array_equal(trimaps, [trimap, expected])


@pytest.mark.parametrize(("confident_rows", "expected"), [(3, 0.72), (7, 0.8), (30, 0.9)])
def test_second_pass_weighs_more_with_more_seeds(confident_rows, expected):
    first, trimap = np.full((50, 10), 0.5, np.float32), np.full((50, 10), 128, np.uint8)
    first[:confident_rows], trimap[40:] = 1, 0
    results = iter([first, np.full_like(first, 0.9)])
    alpha = predict_with_seeds(lambda _: next(results), trimap)
    assert alpha[35, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "alpha", "side"),
    [([0, 128, 255], 1, 10), ([0, 128], 0.5, 10), ([0, 255], 1, 10), ([0, 128], 1, 1100)],
)
def test_one_pass_runs_with_nothing_to_seed_or_a_large_image(values, alpha, side):
    def predict(trimap):
        trimaps.append(trimap)
        return np.full(trimap.shape, alpha, np.float32)

    trimaps = []
    predict_with_seeds(predict, np.tile(np.repeat(np.uint8(values), side), (side, 1)))
    assert len(trimaps) == 1


@pytest.mark.parametrize("missing_class", [0, 255])
def test_seeding_lowers_the_median_error_of_opaque_subjects(matter, missing_class):
    errors = []
    for seed in range(5):
        image, trimap, alpha, _ = render_scene(seed)
        trimap[trimap == missing_class] = 128
        predictions = (
            matter.predict_alpha(image, trimap),
            predict_in_windows(matter._estimator, image, trimap, trimap.size),
        )
        errors.append([abs(prediction - alpha / 255).sum() for prediction in predictions])
    # Seeding adds error where the first pass is confident and wrong, as in one of these scenes.
    assert np.median([seeded / plain for seeded, plain in errors]) < 0.9
