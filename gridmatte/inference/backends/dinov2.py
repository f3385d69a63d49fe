"""Patch features of a frozen DINOv2-S, the input of the saliency decoder.

Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision", arXiv:2304.07193.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gridmatte.core.networks.layers import compute_attention
from gridmatte.inference.backends.functional import (
    Layers,
    autocast_encoder,
    load_layers,
    preprocess_image,
)

IMAGE_SIZE = 336
_PATCH_SIZE, _HEAD_COUNT = 14, 6
_GRID_SIZE = IMAGE_SIZE // _PATCH_SIZE
_FEATURE_DEPTHS = 8, 12  # the numbers of blocks after which tokens are features


def _run_block(block: Layers, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the transformed `tokens` (1, L, C), and the block's queries and keys."""
    normalized = block.normalize("norm1", tokens)
    query, key, value = (
        block.project(f"attention.attention.{name}", normalized)
        for name in ("query", "key", "value")
    )
    attended = compute_attention(query, key, value, _HEAD_COUNT)
    tokens = tokens + block["layer_scale1.lambda1"] * block.project(
        "attention.output.dense", attended
    )
    hidden = F.gelu(block.project("mlp.fc1", block.normalize("norm2", tokens)))
    return tokens + block["layer_scale2.lambda1"] * block.project("mlp.fc2", hidden), query, key


class Dinov2Backend:
    """Run the DINOv2-S checkpoint in `directory`."""

    def __init__(self, directory: Path, device: torch.device) -> None:
        self._layers, self._device = load_layers(directory, device), device
        table = self._layers["embeddings.position_embeddings"]
        self._class_token = self._layers["embeddings.cls_token"] + table[:, :1]
        grid = table[:, 1:].mT.unflatten(2, (math.isqrt(table.shape[1]), -1))
        self._positions = F.interpolate(grid, _GRID_SIZE, mode="bicubic")

    def __call__(self, image: np.ndarray) -> Tensor:
        """Return float32 features (1, 774, 24, 24) for uint8 RGB (H, W, 3), stretched to a square.

        The channels are two blocks' normalized tokens, then the log of the class token's
        attention in each head of the last block, relative to uniform attention.
        """
        pixels = preprocess_image(image, IMAGE_SIZE, self._device)
        embedding = self._layers.get_parameters("embeddings.patch_embeddings.projection")
        patches = F.conv2d(pixels, *embedding, _PATCH_SIZE) + self._positions
        tokens, features = torch.cat([self._class_token, patches.flatten(2).mT], 1), []
        for index in range(max(_FEATURE_DEPTHS)):
            block = self._layers.select(f"encoder.layer.{index}")
            with autocast_encoder(self._device):  # the residual stream stays in float32
                tokens, query, key = _run_block(block, tokens)
            if index + 1 in _FEATURE_DEPTHS:
                features.append(F.layer_norm(tokens[:, 1:], tokens.shape[2:]))
        products = (query[:, :1].float() * key[:, 1:]).unflatten(2, (_HEAD_COUNT, -1))
        attention = (products.sum(3) / math.sqrt(products.shape[3])).log_softmax(1)
        features.append(attention + math.log(attention.shape[1]))
        return torch.cat(features, 2).mT.unflatten(2, (_GRID_SIZE, -1))
