import numpy as np
import pytest

from gridmatte.ops.despill import suppress_spill

SUBJECT, GREEN = np.float32([0.6, 0.4, 0.2]), np.float32([0, 0.7, 0.25])
LUMA_WEIGHTS = [0.299, 0.587, 0.114]


def suppress_edge_color(edge_color, background_color):
    """Return the result (H, W, 3) for a subject whose right half is translucent."""
    alpha = np.ones((32, 64), np.float32)
    alpha[:, 32:] = 0.5
    foreground = np.where(alpha[..., None] < 1, edge_color, SUBJECT).astype(np.float32)
    background = np.tile(background_color, (32, 64, 1))
    return suppress_spill(foreground, background, alpha, np.tile(SUBJECT, (2, 4, 1)))


@pytest.mark.parametrize("spill", [0.25, -0.2])
def test_tint_of_either_sign_is_removed_and_luma_is_kept(spill):
    tinted = SUBJECT + spill * (GREEN - SUBJECT)
    result = suppress_edge_color(tinted, GREEN)
    assert abs(result[16, 50] - SUBJECT).max() < 0.15 * abs(tinted - SUBJECT).max()
    assert result[16, 50] @ LUMA_WEIGHTS == pytest.approx(tinted @ LUMA_WEIGHTS, abs=1e-4)
    assert (result[:, :28] == SUBJECT).all()


def test_shading_and_colors_on_a_dull_background_are_unchanged():
    assert abs(suppress_edge_color(SUBJECT / 2, GREEN)[16, 50] - SUBJECT / 2).max() < 0.005
    assert (suppress_edge_color(GREEN, np.float32([0.45, 0.55, 0.5]))[16, 50] == GREEN).all()
