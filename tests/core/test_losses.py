from dataclasses import replace

import pytest
import torch

from gridmatte.config import PRESETS, LossWeights
from gridmatte.core import losses


def make_matte(*rows):
    return torch.tensor(rows, dtype=torch.float64)[None, None]


PREDICTION, TARGET = make_matte([0.2, 0.9], [1.0, 0.5]), make_matte([0.5, 0.8], [0.0, 0.5])
TRIMAP = make_matte([0.5, 0.5], [0.0, 0.5])
UNKNOWN = (TRIMAP == 0.5).double()
FOREGROUND = torch.tensor([1.0, 0.5, 0.2]).double().view(1, 3, 1, 1).expand(1, 3, 2, 2)
BACKGROUND = torch.full_like(FOREGROUND, 0.2)
ALPHA_LOSS_ONLY = LossWeights(gradient=0, laplacian=0, balance=0)


def test_alpha_loss_matches_formula():
    loss = losses.compute_alpha_loss(PREDICTION, TARGET, UNKNOWN)
    assert loss == pytest.approx((0.3 + 0.1 + 1e-6) / 3, abs=1e-9)


def test_composition_loss_matches_formula():
    # F - B is 0.8, 0.3 and 0, and five of the nine errors are zero.
    loss = losses.compute_composition_loss(PREDICTION, TARGET, FOREGROUND, BACKGROUND, UNKNOWN)
    assert loss == pytest.approx(((0.3 + 0.1) * (0.8 + 0.3) + 5e-6) / 9, abs=1e-8)


def test_gradient_loss_matches_formula():
    # The errors are -0.3, 0.1, 0 and 0.
    loss = losses.compute_gradient_loss(PREDICTION, TARGET, UNKNOWN)
    assert loss == pytest.approx((0.4 + 0.3 + 0.1) / 3)


def test_laplacian_loss_matches_formula():
    # The mean of the errors is -0.05.
    loss = losses.compute_laplacian_loss(PREDICTION, TARGET, UNKNOWN, level_count=1)
    assert loss == pytest.approx((0.25 + 0.15 + 0.1) / 3)


def test_paper_loss_averages_two_terms_and_ignores_degraded_image():
    batch = losses.Batch(torch.rand_like(FOREGROUND), TRIMAP, TARGET, FOREGROUND, BACKGROUND)
    loss = losses.compute_total_loss(PREDICTION, batch, PRESETS["paper"].loss)
    assert loss == pytest.approx(0.5 * 0.4 / 3 + 0.5 * 0.44 / 9, abs=1e-6)


def test_earlier_stages_use_coarse_alpha_weight():
    batch = losses.Batch(FOREGROUND, TRIMAP, TARGET)
    stage_alphas = torch.cat([TARGET + 0.2, PREDICTION], 1)
    loss = losses.compute_total_loss(stage_alphas, batch, replace(ALPHA_LOSS_ONLY, coarse_alpha=3))
    assert loss == pytest.approx(3 * 0.2 + 0.4 / 3, abs=1e-6)


@pytest.mark.parametrize("balance", [0, 0.8, 1])
def test_balance_downweights_samples_with_large_errors(balance):
    # Half of each sample is unknown, so the mean errors are 0.01 and 0.19, and the weights are
    # 0.01 / (0.01 + 0.01) and 0.01 / (0.19 + 0.01).
    errors, weights = torch.tensor([0.02, 0.38]), torch.tensor([0.5, 0.05]) ** balance
    trimap = torch.tensor([0.5, 0.0]).expand(2, 1, 4, 2)
    prediction = errors.view(2, 1, 1, 1).expand_as(trimap).clone().requires_grad_()
    batch = losses.Batch(torch.zeros(2, 3, 4, 2), trimap, torch.zeros_like(trimap))
    loss = losses.compute_total_loss(prediction, batch, replace(ALPHA_LOSS_ONLY, balance=balance))
    loss.backward()
    torch.testing.assert_close(loss, (weights * errors).sum() / weights.sum())
    # No gradient flows through the weights.
    torch.testing.assert_close(prediction.grad.sum((1, 2, 3)), weights / weights.sum())


@pytest.mark.parametrize("preset", PRESETS)
def test_masked_pixels_count_as_known_in_every_loss(preset):
    torch.manual_seed(0)
    prediction, colors = torch.rand(2, 2, 32, 32, requires_grad=True), torch.rand(2, 3, 32, 32)
    alpha, loss_mask = torch.rand(2, 1, 32, 32), torch.rand(2, 1, 32, 32).round()
    batch = losses.Batch(colors, torch.full_like(alpha, 0.5), alpha, colors, 1 - colors)
    loss, expected = (
        losses.compute_total_loss(prediction, batch._replace(**fields), PRESETS[preset].loss)
        for fields in ({"loss_mask": loss_mask}, {"trimap": loss_mask / 2})
    )
    loss.backward()
    assert loss == expected
    assert torch.equal(prediction.grad != 0, loss_mask.expand_as(prediction) > 0)


@pytest.mark.parametrize("preset", PRESETS)
def test_total_loss_is_zero_without_unknown_pixels(preset):
    alpha, colors = torch.rand(1, 1, 32, 32), torch.rand(1, 3, 32, 32)
    batch = losses.Batch(colors, torch.ones_like(alpha), alpha, colors, colors)
    assert losses.compute_total_loss(1 - alpha, batch, PRESETS[preset].loss) == 0
