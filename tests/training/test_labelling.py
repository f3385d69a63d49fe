import numpy as np
import pytest

from gridmatte.config import UNKNOWN
from gridmatte.errors import NoSubjectError
from gridmatte.training.labelling import predict_label

IMAGE = np.zeros((400, 400, 3), np.uint8)
MASK = np.tile(np.repeat(np.uint8([255, 0]), 200), (400, 1))


def make_predictor(*unknown_alphas):
    """Return a predictor that gives each of `unknown_alphas` in turn, and the trimaps it gets."""
    trimaps = []

    def predict_alpha(image, trimap):
        trimaps.append(trimap)
        alpha = np.where(trimap == UNKNOWN, unknown_alphas[len(trimaps) - 1], trimap / 255)
        return alpha.astype(np.float32)

    return predict_alpha, trimaps


@pytest.mark.parametrize(("first_alpha", "is_widened"), [(0.0, False), (0.3, True)])
def test_second_pass_is_unmirrored_and_wider_where_alpha_is_soft(first_alpha, is_widened):
    predict_alpha, trimaps = make_predictor(first_alpha, 0.7)
    _, disagreement = predict_label(predict_alpha, IMAGE, MASK)
    assert disagreement == pytest.approx(0.7 - first_alpha)
    assert [trimap[0, 0] for trimap in trimaps] == [0, 255]
    first_count, second_count = ((trimap == UNKNOWN).sum() for trimap in trimaps)
    assert (second_count > first_count) == is_widened


def test_specks_are_removed_from_the_mask():
    mask = MASK.copy()
    mask[50:54, 50:54], mask[50:58, 300:308] = 0, 255
    cutout, _ = predict_label(make_predictor(0.5, 0.5)[0], IMAGE, mask)
    assert (cutout[:, :150, 3] == 255).all()
    assert not cutout[:, 250:, 3].any()


@pytest.mark.parametrize("value", [0, 255])
def test_constant_mask_has_no_subject(value):
    with pytest.raises(NoSubjectError):
        predict_label(make_predictor(0.5, 0.5)[0], IMAGE, np.full_like(MASK, value))
