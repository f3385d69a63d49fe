import numpy as np
import pytest

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.inference.specks import fill_specks


def make_trimap(side, band_width):
    trimap = np.full((side, side), BACKGROUND, np.uint8)
    trimap[:, side // 2 :] = FOREGROUND
    trimap[:, side // 2 - band_width : side // 2] = UNKNOWN
    return trimap


def add_specks(trimap, fraction):
    is_speck = np.random.default_rng(0).random(trimap.shape, np.float32) < fraction
    return np.where(is_speck, np.uint8(UNKNOWN), trimap)


@pytest.mark.parametrize("band_width", [1, 40])
@pytest.mark.parametrize("fraction", [0.002, 0.05])
def test_specks_are_filled_and_the_band_is_kept(fraction, band_width):
    clean = make_trimap(1500, band_width)
    noisy = add_specks(clean, fraction)
    filled = fill_specks(noisy)
    assert (filled[clean == UNKNOWN] == UNKNOWN).all()
    assert ((filled == clean) | (filled == UNKNOWN)).all()
    assert not (filled == UNKNOWN)[:, np.r_[:690, 770:1500]].any()
    assert (noisy == add_specks(clean, fraction)).all()


def test_small_images_local_specks_and_meshes_are_unchanged():
    local, mesh = make_trimap(1500, 40), make_trimap(1500, 40)
    local[:500] = add_specks(local[:500], 0.01)
    mesh[::20] = mesh[:, ::20] = UNKNOWN
    for trimap in add_specks(make_trimap(600, 40), 0.01), local, mesh:
        assert fill_specks(trimap) is trimap
