"""Promptable segmentation with SAM 2.1, at a reduced resolution.

Ravi et al., "SAM 2: Segment Anything in Images and Videos", arXiv:2408.00714.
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
from gridmatte.inference.backends.hiera import compute_pyramid
from gridmatte.inference.guidance.mask_selection import Candidates

IMAGE_SIZE = 512  # the model was trained at 1024, which takes four times as long
MASK_SIZE = IMAGE_SIZE // 4
_GRID_SIZE = IMAGE_SIZE // 16  # of the decoder's image tokens
_BOX_LABELS = 2, 3  # of the top left and the bottom right corner
_HEAD_COUNT, _DECODER_DEPTH, _DECODER_EPS = 8, 2, 1e-5
_OUTPUT_TOKENS = "obj_score_token", "iou_token", "mask_tokens"
_IOU_TOKEN_INDEX, _FIRST_MASK_TOKEN_INDEX = 1, 2
_CANDIDATE_INDICES = [1, 2, 3]  # mask 0 is the model's single output for unambiguous prompts


def _encode_positions(points: Tensor, frequencies: Tensor) -> Tensor:
    """Return Fourier features (P, C) of `points` (P, 2), which are fractions of the sides."""
    phases = (points * 2 - 1) @ frequencies * math.tau
    return torch.cat([phases.sin(), phases.cos()], 1)


def _attend(layers: Layers, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    inputs = {"q_proj": query, "k_proj": key, "v_proj": value}
    query, key, value = (layers.project(name, x) for name, x in inputs.items())
    return layers.project("o_proj", compute_attention(query, key, value, _HEAD_COUNT))


def _run_mlp(layers: Layers, x: Tensor, names: tuple[str, ...] = ("proj_in", "layers.0")) -> Tensor:
    """Apply the hidden layers `names`, each with a ReLU, and then the output layer."""
    for name in names:
        x = layers.project(name, x).relu_()
    return layers.project("proj_out", x)


def _run_two_way_transformer(
    layers: Layers, prompt: Tensor, image: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the tokens `prompt` (1, P, C) and `image` (1, L, C) after they attend to each other.

    The queries and keys add `positions` (L, C) to the image, and the initial `prompt` to its own.
    """
    tokens = prompt
    for index in range(_DECODER_DEPTH):
        block, image_keys = layers.select(f"layers.{index}"), image + positions
        shortcut = tokens if index else 0
        attended = _attend(block.select("self_attn"), prompt + shortcut, prompt + shortcut, tokens)
        tokens = block.normalize("layer_norm1", shortcut + attended, _DECODER_EPS)
        attention = block.select("cross_attn_token_to_image")
        tokens += _attend(attention, tokens + prompt, image_keys, image)
        tokens = block.normalize("layer_norm2", tokens, _DECODER_EPS)
        tokens += _run_mlp(block.select("mlp"), tokens, ("proj_in",))
        tokens = block.normalize("layer_norm3", tokens, _DECODER_EPS)
        attention = block.select("cross_attn_image_to_token")
        image = image + _attend(attention, image_keys, tokens + prompt, tokens)
        image = block.normalize("layer_norm4", image, _DECODER_EPS)
    attention = layers.select("final_attn_token_to_image")
    tokens += _attend(attention, tokens + prompt, image + positions, image)
    return layers.normalize("layer_norm_final_attn", tokens, _DECODER_EPS), image


def _upsample(layers: Layers, name: str, x: Tensor) -> Tensor:
    """Double the size of `x` (1, S, S, C) with the transposed convolution `name`."""
    x = F.conv_transpose2d(x.permute(0, 3, 1, 2), *layers.get_parameters(name), stride=2)
    return x.permute(0, 2, 3, 1)


class SamBackend:
    """Run the SAM 2.1 checkpoint in `directory`, which has a Hiera-T encoder."""

    def __init__(self, directory: Path, device: torch.device) -> None:
        self._layers, self._device = load_layers(directory, device), device
        self._decoder = self._layers.select("mask_decoder")
        centers = (torch.arange(_GRID_SIZE, device=device) + 0.5) / _GRID_SIZE
        self._positions = _encode_positions(
            torch.cartesian_prod(centers, centers).flip(1),
            self._layers["shared_image_embedding.positional_embedding"],
        )

    def encode_image(self, image: np.ndarray) -> list[Tensor]:
        """Return features (1, S, S, C) at the strides 4, 8 and 16 of uint8 RGB (H, W, 3).

        The image is stretched to a square.
        """
        pixels = preprocess_image(image, IMAGE_SIZE, self._device)
        encoder = self._layers.select("vision_encoder")
        with autocast_encoder(self._device):
            pyramid = compute_pyramid(encoder.select("backbone"), pixels)
        stride_32, stride_16, stride_8, stride_4 = (
            encoder.project(f"neck.convs.{index}", x) for index, x in enumerate(reversed(pyramid))
        )
        stride_16 += stride_32.repeat_interleave(2, 1).repeat_interleave(2, 2)
        stride_16 += self._layers["no_memory_embedding"]
        stride_16 += self._layers["prompt_encoder.no_mask_embed.weight"]
        project = self._decoder.project
        return [project("conv_s0", stride_4), project("conv_s1", stride_8), stride_16]

    def _encode_prompt(self, points: np.ndarray, labels: list[int]) -> Tensor:
        """Return the decoder's tokens (1, P, C): its outputs, `points` and one of padding."""
        encoder = self._layers.select("prompt_encoder")
        frequencies = encoder["shared_embedding.positional_embedding"]
        point_tokens = _encode_positions(frequencies.new_tensor(points), frequencies)
        point_tokens += encoder["point_embed.weight"][labels]
        output_tokens = [self._decoder[f"{name}.weight"] for name in _OUTPUT_TOKENS]
        return torch.cat([*output_tokens, point_tokens, encoder["not_a_point_embed.weight"]])[None]

    def predict_masks(
        self,
        embeddings: list[Tensor],
        box: np.ndarray | None,
        points: np.ndarray,
        negative_points: np.ndarray,
    ) -> Candidates:
        """Return three masks for one prompt. Coordinates are x and y as fractions of the sides.

        Args:
            embeddings: The result of `encode_image`.
            box: The corners (2, 2), or None.
            points: (P, 2) on the subject.
            negative_points: (Q, 2) off the subject.
        """
        labels = [1] * len(points) + [0] * len(negative_points)
        points = np.concatenate([points, negative_points])
        if box is not None:
            points, labels = np.concatenate([box, points]), [*_BOX_LABELS, *labels]
        decoder, (stride_4, stride_8, stride_16) = self._decoder, embeddings
        tokens, image = _run_two_way_transformer(
            decoder.select("transformer"),
            self._encode_prompt(points, labels),
            stride_16.flatten(1, 2),
            self._positions,
        )
        x = _upsample(decoder, "upscale_conv1", image.view(stride_16.shape)) + stride_8
        x = F.gelu(decoder.normalize("upscale_layer_norm", x))
        x = F.gelu(_upsample(decoder, "upscale_conv2", x) + stride_4)
        kernels = [
            _run_mlp(
                decoder.select(f"output_hypernetworks_mlps.{index}"),
                tokens[0, _FIRST_MASK_TOKEN_INDEX + index],
            )
            for index in _CANDIDATE_INDICES
        ]
        logits = torch.einsum("kc,yxc->kyx", torch.stack(kernels), x[0])
        scores = _run_mlp(decoder.select("iou_prediction_head"), tokens[0, _IOU_TOKEN_INDEX])
        return Candidates(logits.cpu().numpy(), scores[_CANDIDATE_INDICES].sigmoid().cpu().numpy())
