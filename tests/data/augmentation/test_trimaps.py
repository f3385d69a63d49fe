import numpy as np
import pytest
from helpers.scenes import make_disc_scene

from gridmatte.data.augmentation import trimaps
from gridmatte.ops.dtypes import to_float32


def test_dilated_trimap_marks_radius_pixels_on_each_side_of_a_hard_edge():
    alpha = np.tile(np.repeat(np.float32([0, 1]), 10), (20, 1))
    trimap = trimaps.trimap_to_uint8(trimaps.generate_dilated_trimap(alpha, radius=3))
    assert trimap[10].tolist() == [0] * 7 + [128] * 6 + [255] * 7


def test_normal_trimaps_vary_and_agree_with_alpha():
    alpha = to_float32(make_disc_scene(128, 128).alpha)
    unknown_counts = set()
    for seed in range(40):
        trimap = trimaps.generate_normal_trimap(np.random.default_rng(seed), alpha)
        assert (abs(trimap - alpha)[trimap != 0.5] <= 0.1).all()
        unknown_counts.add((trimap == 0.5).sum())
    assert len(unknown_counts) > 30


@pytest.mark.parametrize("style", trimaps.WIDE_STYLE_WEIGHTS)
def test_wide_trimaps_agree_with_alpha_and_have_more_unknown_pixels(monkeypatch, style):
    monkeypatch.setattr(trimaps, "WIDE_STYLE_WEIGHTS", {style: 1})
    alpha, rng = to_float32(make_disc_scene(192, 192).alpha), np.random.default_rng(0)
    wide, normal = (
        np.stack([generate_trimap(rng, alpha) for _ in range(30)])
        for generate_trimap in (trimaps.generate_wide_trimap, trimaps.generate_normal_trimap)
    )
    assert (abs(wide - alpha)[wide != 0.5] <= 0.1).all()
    assert (wide == 0.5).mean() > 1.5 * (normal == 0.5).mean()
    assert np.mean([set(np.unique(trimap)) == {0, 0.5, 1} for trimap in wide]) > 0.8


def test_corrupted_mask_trimaps_lose_strands_and_keep_the_body():
    alpha = np.zeros((128, 128), np.float32)
    alpha[64:] = alpha[:, 64] = 1
    rng = np.random.default_rng(0)
    stack = np.stack([trimaps.generate_corrupted_mask_trimap(rng, alpha) for _ in range(20)])
    assert (stack[:, :30, 64] == 0).mean() > 0.7
    assert (stack[:, 100:] == 1).all()


@pytest.mark.parametrize("value", [0, 0.5, 1])
def test_random_trimaps_accept_constant_alpha(value):
    alpha, rng = np.full((32, 32), value, np.float32), np.random.default_rng(0)
    stack = np.stack([trimaps.generate_random_trimap(rng, alpha, 0.5) for _ in range(60)])
    assert stack.dtype == np.float32
    assert set(np.unique(stack)) <= {0, 0.5, 1}
    assert value in stack
