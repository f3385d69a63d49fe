"""Accuracy of the bundled weights and of foreground estimation on rendered scenes."""

from functools import cache

import cv2
import numpy as np
import pytest
import torch
from helpers.scenes import make_disc_scene, render_scene
from pymatting import estimate_foreground_ml

import gridmatte
from gridmatte.config import UNKNOWN
from gridmatte.core.compositor import composite
from gridmatte.data.synthetic import RENDERERS
from gridmatte.inference.inputs import read_inputs
from gridmatte.serialization import hub

# Limits on the mean absolute error over the unknown pixels, averaged over four scenes.
MAX_MAE = {
    "solid": 0.028,
    "fur": 0.052,
    "hair": 0.065,
    "leaves": 0.1,
    "cords": 0.11,
    "fringes": 0.065,
    "nets": 0.09,
    "veils": 0.14,
    "glass": 0.17,
    "printed": 0.26,
    "keyed": 0.135,
}
MAX_BASELINE_RATIO = 0.9  # of the error of the best constant alpha


@cache
def render_scenes(kind, **options):
    return [render_scene(seed, kind, **options) for seed in range(4)]


def predict_alpha(matter, scene):
    return matter.predict(scene.image, scene.trimap).alpha


def compute_mae(matter, scenes):
    errors = [abs(predict_alpha(matter, s) - s.alpha / 255)[s.trimap == UNKNOWN] for s in scenes]
    return np.mean([error.mean() for error in errors])


def compute_baseline_mae(scenes):
    """Return the lowest `compute_mae` of any constant alpha, which is at the weighted median."""
    targets = [scene.alpha[scene.trimap == UNKNOWN] / 255 for scene in scenes]
    weights = np.concatenate([np.full(len(target), 1 / len(target)) for target in targets])
    values = np.concatenate(targets)
    median = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    return np.average(abs(values - median), weights=weights)


def gather_unknown_alpha(matter, scenes):
    """Return the predicted and the target alpha of all unknown pixels, as 1-D arrays in [0, 1]."""
    prediction = np.concatenate([predict_alpha(matter, s)[s.trimap == UNKNOWN] for s in scenes])
    return prediction, np.concatenate([s.alpha[s.trimap == UNKNOWN] for s in scenes]) / 255


@pytest.mark.parametrize("kind", RENDERERS)
def test_bundled_weights_meet_error_limit_and_beat_constant_alpha(matter, kind):
    scenes = render_scenes(kind)
    error = compute_mae(matter, scenes)
    assert error < MAX_MAE[kind]
    assert error < MAX_BASELINE_RATIO * compute_baseline_mae(scenes)


def test_bundled_weights_are_small_and_allow_commercial_use(matter):
    assert (hub.resolve_weights_directory(None) / hub.WEIGHTS_FILE).stat().st_size < 16 << 20
    assert not matter.non_commercial


def test_float32_matches_default_precision(matter, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    scenes = render_scenes("fur")[:1]
    float32_error = compute_mae(gridmatte.load(device="cpu"), scenes)
    assert float32_error == pytest.approx(compute_mae(matter, scenes), abs=2e-3)


def test_glass_without_known_foreground_is_translucent(matter):
    scenes = [s._replace(trimap=np.minimum(s.trimap, UNKNOWN)) for s in render_scenes("glass")]
    prediction, target = gather_unknown_alpha(matter, scenes)
    assert 0.15 < np.median(prediction[(target > 40 / 255) & (target < 200 / 255)]) < 0.75
    assert prediction[target == 0].mean() < 0.15


def test_solid_object_in_wide_band_is_opaque(matter):
    prediction, target = gather_unknown_alpha(matter, render_scenes("solid", radius=40))
    assert prediction[target == 1].mean() > 0.9
    assert prediction[target == 0].mean() < 0.3


def test_prediction_improves_coarse_mask(matter):
    mask_error = prediction_error = 0
    for scene in render_scenes("solid")[:3] + render_scenes("leaves")[:3]:
        mask = cv2.resize(scene.alpha, (80, 80), interpolation=cv2.INTER_AREA) > 127
        target = scene.alpha / 255
        mask_error += abs(mask.repeat(4, 0).repeat(4, 1) - target).sum()
        prediction_error += abs(matter.predict(scene.image, mask=mask).alpha - target).sum()
    assert prediction_error < 0.52 * mask_error


def make_target_matte(scene):
    return gridmatte.Matte(read_inputs(scene.image, scene.trimap), scene.alpha / np.float32(255))


def compute_color_errors(scene, matte):
    """Return the foreground errors of `matte` and of pymatting, weighted by alpha if below 1."""
    cutout = matte.cutout()
    weight = (np.minimum(scene.alpha, cutout[..., 3]) * (scene.alpha < 255))[..., None]
    reference = estimate_foreground_ml(scene.image / 255, matte.alpha.astype(float)) * 255
    estimates = cutout[..., :3], reference.round()
    return np.array([(weight * abs(f - 1.0 * scene.foreground)).sum() for f in estimates])


@pytest.mark.parametrize("kind", ["solid", "fur", "hair", "nets", "veils"])
def test_foreground_is_as_accurate_as_pymatting_with_target_alpha(kind):
    errors = [compute_color_errors(s, make_target_matte(s)) for s in render_scenes(kind)[:3]]
    error, reference_error = sum(errors)
    assert error <= reference_error


def test_foreground_is_as_accurate_as_pymatting_with_predicted_alpha(matter):
    scenes = [scene for kind in RENDERERS for scene in render_scenes(kind)[:2]]
    errors = [compute_color_errors(s, matter.predict(s.image, s.trimap)) for s in scenes]
    error, reference_error = sum(errors)
    assert error <= reference_error


def test_foreground_keeps_texture_on_uniform_background():
    scene = make_disc_scene(96, 96)
    texture = np.random.default_rng(0).integers(60, 200, scene.image.shape, np.uint8)
    image = composite(texture, np.array([240, 240, 240]), scene.alpha[..., None] / 255)
    cutout = make_target_matte(scene._replace(image=image.round().astype(np.uint8))).cutout()
    is_translucent = (scene.alpha > 60) & (scene.alpha < 128)
    assert abs(cutout[..., :3] - 1.0 * texture)[is_translucent].mean() < 6


@pytest.mark.parametrize(("use_prediction", "max_spill_fraction"), [(False, 0.15), (True, 0.3)])
def test_cutout_removes_green_spill_from_hair(matter, use_prediction, max_spill_fraction):
    image_spill = cutout_spill = 0
    for scene in render_scenes("hair", background=(0.0, 0.9, 0.1)):
        if use_prediction:
            matte = matter.predict(scene.image, scene.trimap)
        else:
            matte = make_target_matte(scene)
        is_soft = (scene.alpha > 25) & (scene.alpha < 230)
        target_green, image_green, cutout_green = (
            ((colors @ [-0.5, 1, -0.5]) * matte.alpha)[is_soft].mean()
            for colors in (scene.foreground, scene.image, matte.cutout()[..., :3])
        )
        image_spill += image_green - target_green
        cutout_spill += abs(cutout_green - target_green)
    assert cutout_spill < max_spill_fraction * image_spill
