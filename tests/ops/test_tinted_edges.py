import cv2
import numpy as np
import pytest
import torch

from gridmatte import Matter
from gridmatte.ops import tinted_edges
from gridmatte.ops.dtypes import convert_bit_depth
from gridmatte.ops.morphology import distance_transform
from gridmatte.ops.tinted_edges import soften_tinted_edges

SUBJECT, RED, DULL = (200, 200, 195), (170, 15, 15), (90, 80, 80)
DISC = cv2.circle(np.zeros((96, 96), np.uint8), (47, 48), 30, 1, -1) > 0
DEPTH = distance_transform(DISC)


def render_disc(background, *, jpeg=True):
    image = np.where(DISC[..., None], np.uint8(SUBJECT), np.uint8(background))
    if jpeg:
        return cv2.imdecode(cv2.imencode(".jpg", image[..., ::-1])[1], cv2.IMREAD_COLOR_RGB)
    return image


def soften(image, unknown=DEPTH >= 0):
    alpha = DISC.astype(np.float32)
    soften_tinted_edges(alpha, image, unknown)
    return alpha


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_subsampled_chroma_lowers_only_the_edge_by_one_level(dtype):
    alpha = soften(convert_bit_depth(render_disc(RED), dtype))
    is_changed = alpha != DISC
    assert is_changed[DEPTH == 1].mean() > 0.9
    assert not is_changed[(DEPTH == 0) | (DEPTH > 3)].any()
    assert np.allclose(alpha[is_changed], 254 / 255)


@pytest.mark.parametrize(("background", "jpeg"), [(RED, False), (DULL, True)])
def test_untinted_edge_is_unchanged(background, jpeg):
    assert np.array_equal(soften(render_disc(background, jpeg=jpeg)), DISC)


def test_known_pixels_are_unchanged():
    assert np.array_equal(soften(render_disc(RED), unknown=~DISC), DISC)


def test_result_does_not_depend_on_the_chunk_length(monkeypatch):
    expected = soften(render_disc(RED))
    monkeypatch.setattr(tinted_edges, "_CHUNK_LENGTH", 1)
    assert np.array_equal(soften(render_disc(RED)), expected)


def test_cutout_has_less_tint_and_keeps_opaque_pixels():
    matter = Matter(lambda image, _: np.float32(image[..., 1] > 110), torch.device("cpu"))
    image = render_disc(RED)
    trimap = np.select([DEPTH > 6, distance_transform(~DISC) > 6], [255, 0], 128).astype(np.uint8)
    cutout = matter.predict(image, trimap).cutout().astype(int)
    is_opaque, is_edge = cutout[..., 3] == 255, DEPTH == 1
    assert np.array_equal(cutout[is_opaque, :3], image[is_opaque])
    before, after = (abs(x[is_edge, 0] - x[is_edge, 1]).mean() for x in (image.astype(int), cutout))
    assert after < 0.4 * before
