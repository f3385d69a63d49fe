"""Certainty is lower for each symptom of a wrong matte."""

import cv2
import numpy as np
import pytest
from helpers.scenes import make_disc_scene

from gridmatte.inference.certainty import compute_certainty

SCENE = make_disc_scene(192, 256)
ALPHA = SCENE.alpha / np.float32(255)


@pytest.mark.parametrize(
    "alpha",
    [
        ALPHA * (np.arange(256) < 115),
        np.roll(ALPHA, 30, 1),
        ALPHA * np.float32(0.7),
        cv2.GaussianBlur(ALPHA, (0, 0), 8),
    ],
    ids=["half_missing", "shifted", "translucent", "blurred"],
)
def test_wrong_matte_scores_below_true_matte(alpha):
    assert 0 < compute_certainty(SCENE.image, alpha) < 0.7 * compute_certainty(SCENE.image, ALPHA)


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2000), (30, 40)])
def test_matte_without_outline_scores_zero(shape, value):
    image = np.zeros((*shape, 3), np.uint16)
    assert compute_certainty(image, np.full(shape, value, np.float32)) == 0
