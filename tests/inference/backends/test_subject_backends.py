"""The DINOv2 and SAM 2.1 backends, compared with transformers' implementations."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from gridmatte.inference.backends import dinov2, functional, sam
from gridmatte.inference.backends.subject_models import DINOV2, SAM, fetch_model

CPU = torch.device("cpu")
IMAGE = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
NO_POINTS = np.empty((0, 2))

parametrize_weights = pytest.mark.parametrize(
    "is_pretrained", [False, pytest.param(True, marks=pytest.mark.download)]
)


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setattr(functional, "select_compute_dtype", lambda device: torch.float32)


def save_random_weights(model, directory):
    """Save `model` with no constant tensor, so that omitting any of them changes the result."""
    generator = torch.Generator().manual_seed(0)
    for tensor in model.state_dict().values():
        tensor += torch.randn(tensor.shape, generator=generator) * 0.03
    model.save_pretrained(directory)
    return directory


def assert_close(actual, expected):
    assert np.abs(np.asarray(actual) - expected.numpy()).max() < 1e-3 * expected.std().item()


@parametrize_weights
@torch.no_grad()
def test_dinov2_features_match_transformers(is_pretrained, tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    if is_pretrained:
        directory = fetch_model(DINOV2)
    else:
        config = Dinov2Config(hidden_size=48, num_attention_heads=6, image_size=518)
        directory = save_random_weights(Dinov2Model(config), tmp_path)
    model = Dinov2Model.from_pretrained(directory, attn_implementation="eager")
    pixels = functional.preprocess_image(IMAGE, dinov2.IMAGE_SIZE, CPU)
    output = model(pixels, output_hidden_states=True, output_attentions=True)
    attention = F.normalize(output.attentions[-1][0, :, 0, 1:], p=1).T
    states = [output.hidden_states[depth][0, 1:] for depth in (8, 12)]
    expected = [F.layer_norm(state, state.shape[1:]) for state in states]
    expected.append(attention.log() + math.log(len(attention)))

    features = dinov2.Dinov2Backend(directory, CPU)(IMAGE)

    assert_close(features[0].flatten(1).T, torch.cat(expected, 1))


@parametrize_weights
@torch.no_grad()
def test_sam_masks_match_transformers(is_pretrained, tmp_path):
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config()
    config.vision_config.backbone_feature_sizes = [[sam.MASK_SIZE >> i] * 2 for i in range(3)]
    config.prompt_encoder_config.image_size = sam.IMAGE_SIZE
    if is_pretrained:
        directory = fetch_model(SAM)
        model = Sam2Model.from_pretrained(directory, config=config)
    else:
        model = Sam2Model(config).eval()
        directory = save_random_weights(model, tmp_path)
    pixels = functional.preprocess_image(IMAGE, sam.IMAGE_SIZE, CPU)
    expected_embeddings = model.get_image_embeddings(pixels)
    backend = sam.SamBackend(directory, CPU)
    embeddings = backend.encode_image(IMAGE)
    points = np.array([(0.1, 0.2), (0.9, 0.7), (0.4, 0.5), (0.3, 0.6)])
    prompts = {
        (2, 3, 1, 0): (points[:2], points[2:3], points[3:]),
        (1, 1, 1, 1): (None, points, NO_POINTS),
    }

    for labels, prompt in prompts.items():
        expected = model(
            image_embeddings=expected_embeddings,
            input_points=torch.tensor(points * sam.IMAGE_SIZE - 0.5).float()[None, None],
            input_labels=torch.tensor([[labels]]),
        )
        logits, scores = backend.predict_masks(embeddings, *prompt)
        assert_close(logits, expected.pred_masks[0, 0])
        assert scores == pytest.approx(expected.iou_scores[0, 0].numpy(), abs=1e-4)
