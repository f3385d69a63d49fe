"""Coarse-to-fine matting."""

from functools import partial

import cv2
import numpy as np
import pytest
from helpers.scenes import render_scene

from gridmatte.inference import multiscale
from gridmatte.inference.windows import predict_in_windows


def test_estimator_is_not_called_without_unknown_pixels():
    trimap = np.full((2000, 2000), 255, np.uint8)
    predict_pass = partial(predict_in_windows, None)
    assert multiscale.predict_coarse_to_fine(predict_pass, trimap, trimap, 1 << 20).all()


def test_upscaled_image_uses_coarse_pass_with_similar_error(matter):
    scenes = [render_scene(seed, radius=14) for seed in range(4)]
    image, trimap, alpha, _ = (
        np.vstack([np.hstack(f[:2]), np.hstack(f[2:])]) for f in zip(*scenes, strict=True)
    )
    large = (
        cv2.resize(image, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC),
        trimap.repeat(5, 0).repeat(5, 1),
    )
    assert multiscale.compute_downscale_factor(large[1]) > 3
    result = matter.predict(*large).alpha
    assert (result[large[1] != 128] == large[1][large[1] != 128] // 255).all()
    reduced = cv2.resize(result, alpha.shape, interpolation=cv2.INTER_AREA)
    # Rendered strands are sharper than those in photos, so resampling adds more error.
    assert (
        abs(reduced - alpha / 255).sum()
        < 1.3 * abs(matter.predict(image, trimap).alpha - alpha / 255).sum()
    )


@pytest.mark.parametrize("side", [480, 800, 1330, 1350, 2000])
def test_downscale_factor_depends_on_band_width_and_not_image_size(side):
    distance = np.hypot(*np.ogrid[-side // 2 : side // 2, -side // 2 : side // 2]) - side / 3
    narrow, wide = (
        multiscale.compute_downscale_factor(
            np.select([distance < -radius, distance > radius], [255, 0], 128).astype(np.uint8)
        )
        for radius in (15, 45)
    )
    assert narrow == 1
    assert 1.9 < wide < 3


@pytest.mark.parametrize(("side", "is_translucent"), [(700, False), (3000, False), (700, True)])
def test_wide_band_is_narrowed_unless_translucent(side, is_translucent):
    def estimator(image, trimap):
        unknown_counts.append(np.count_nonzero(trimap == 128))
        return image[..., 0] / np.float32(255)

    unknown_counts, ramp = [], np.linspace(-1, 1, side)
    row = np.clip(0.5 + ramp * (1 if is_translucent else 100), 0, 1)
    image = np.broadcast_to(np.rint(row * 255).astype(np.uint8)[:, None], (side, side, 3))
    trimap = np.tile(np.select([ramp < -0.4, ramp > 0.4], [0, 255], 128), (side, 1)).astype("B")
    alpha = multiscale.predict_coarse_to_fine(
        partial(predict_in_windows, estimator), np.ascontiguousarray(image), trimap, 1 << 20
    )
    assert abs(alpha - row)[trimap == 128].max() < 0.02
    assert (sum(unknown_counts) > np.count_nonzero(trimap == 128)) == is_translucent
