import math
from dataclasses import replace

import pytest
import torch
from helpers.scenes import make_disc_scene

from gridmatte.config import PRESETS, NetworkConfig, TrainConfig
from gridmatte.core.losses import Batch
from gridmatte.serialization.networks import create_network
from gridmatte.serialization.weights import load_weights
from gridmatte.training import step
from gridmatte.training.step import StepRunner

CPU = torch.device("cpu")
SMALL_NETWORK = NetworkConfig("plain", (8, 24))


@pytest.fixture
def batch():
    scenes = [make_disc_scene(32, 32, seed) for seed in range(2)]
    image, trimap, alpha, foreground = (
        torch.stack([torch.tensor(a).reshape(32, 32, -1).permute(2, 0, 1) for a in arrays]) / 255
        for arrays in zip(*scenes, strict=True)
    )
    return Batch(image, (trimap * 2).round() / 2, alpha, foreground, image)


def create_step_runner(recipe):
    torch.manual_seed(0)
    return StepRunner(create_network(recipe.network), recipe, CPU)


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_train_step_overfits_one_batch(batch, optimizer):
    recipe = TrainConfig(SMALL_NETWORK, optimizer=optimizer, learning_rate=0.01, warmup_steps=5)
    step_runner = create_step_runner(recipe)
    losses = [step_runner.train_step(batch, index, index / 80) for index in range(80)]
    assert losses[-1] < losses[0] / 5


def test_train_step_with_non_finite_loss_changes_nothing(batch):
    step_runner = create_step_runner(TrainConfig(replace(SMALL_NETWORK, batch_norm=True)))
    step_runner.train_step(batch, 0, 0)
    before = {key: tensor.clone() for key, tensor in step_runner.state_dict().items()}
    assert math.isnan(step_runner.train_step(batch._replace(image=batch.image * math.nan), 1, 0))
    torch.testing.assert_close(step_runner.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("preset", PRESETS)
def test_train_step_returns_zero_loss_without_unknown_pixels(batch, preset):
    step_runner = create_step_runner(PRESETS[preset])
    assert step_runner.train_step(batch._replace(trimap=batch.trimap.round()), 0, 0) == 0


def test_train_step_applies_loss_mask_of_batch_without_layers(batch):
    step_runner = create_step_runner(TrainConfig(SMALL_NETWORK))
    batch = Batch(*batch[:3], loss_mask=torch.ones_like(batch.alpha))
    assert step_runner.train_step(batch, 0, 0) > 0
    assert step_runner.train_step(batch._replace(loss_mask=batch.loss_mask * 0), 0, 0) == 0


def test_float16_skips_overflows_then_gives_unscaled_gradients(batch, monkeypatch):
    def compute_gradients(dtype):
        monkeypatch.setattr(step, "select_autocast_dtype", lambda device: dtype)
        step_runner = create_step_runner(TrainConfig(NetworkConfig("plain", (8, 24))))
        skipped_count = next(n for n in range(40) if step_runner.train_step(batch, 0, 0) > 0)
        gradients = [parameter.grad.flatten() for parameter in step_runner.network.parameters()]
        return skipped_count, torch.cat(gradients)

    monkeypatch.setattr(step, "_INITIAL_LOSS_SCALE", 2.0**24)
    monkeypatch.setattr(step, "_MAX_GRADIENT_NORM", 1e9)  # clipping would hide the scale
    float32_skipped_count, expected = compute_gradients(torch.float32)
    float16_skipped_count, actual = compute_gradients(torch.float16)
    assert float32_skipped_count == 0 < float16_skipped_count
    assert (actual - expected).norm() < 0.05 * expected.norm()


def test_load_state_dict_requantizes_encoder():
    weights = load_weights(None)
    recipe = TrainConfig(weights.config)
    saved, restored = StepRunner(weights.to_module(), recipe, CPU), create_step_runner(recipe)
    restored.load_state_dict(saved.state_dict())
    image, trimap = torch.rand(1, 3, 64, 64), torch.full((1, 1, 64, 64), 0.5)
    assert restored.network.encoder(image)[-1].equal(saved.network.encoder(image)[-1])
    assert restored.network(image, trimap).equal(saved.network(image, trimap))
