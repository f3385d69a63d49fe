"""Salient object detection: a small decoder on the patch features of a frozen DINOv2-S."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gridmatte.core.networks.layers import compute_attention

_TOKEN_CHANNELS = 768
_ATTENTION_CHANNELS = 6
_COORDINATE_CHANNELS = 2
_ATTENTION_SCALE = 0.5  # brings log attention to about unit deviation
_WIDTH = 64
_BLOCK_COUNT = 3
_HEAD_COUNT = 4
_DROPOUT_PROBABILITY = 0.35


class _DecoderBlock(nn.Module):
    """Attention to pooled tokens, which compares distant objects, and a convolutional MLP."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Linear(_WIDTH, _WIDTH)
        self.key_value = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.projection = nn.Linear(_WIDTH, _WIDTH)
        self.conv = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, padding_mode="replicate")
        self.output = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        """Transform features (N, H, W, C)."""
        normalized = F.layer_norm(x, (_WIDTH,))
        pooled = F.avg_pool2d(normalized.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        key, value = self.key_value(pooled).flatten(1, 2).chunk(2, 2)
        attended = compute_attention(self.query(normalized).flatten(1, 2), key, value, _HEAD_COUNT)
        x = x + self.projection(attended.reshape(x.shape))
        local = self.conv(F.layer_norm(x, (_WIDTH,)).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return x + self.output(F.gelu(local))


class SaliencyDecoder(nn.Module):
    """Predict which pixels belong to the main subject."""

    def __init__(self) -> None:
        super().__init__()
        self.embed_tokens = nn.Linear(_TOKEN_CHANNELS, _WIDTH)
        self.embed_priors = nn.Linear(_ATTENTION_CHANNELS + _COORDINATE_CHANNELS, _WIDTH)
        self.blocks = nn.Sequential(*(_DecoderBlock() for _ in range(_BLOCK_COUNT)))
        self.head = nn.Linear(_WIDTH, 4)
        self.presence_head = nn.Linear(_WIDTH, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Decode `features` (N, 774, H, W) from `Dinov2Backend`.

        Returns:
            The logits (N, 1, 2H, 2W) of the subject, given that there is one, and the logit (N,)
            that there is one.
        """
        tokens, attention = features.permute(0, 2, 3, 1).split(_TOKEN_CHANNELS, 3)
        tokens = tokens * F.dropout(
            torch.ones_like(tokens[:, :1, :1]), _DROPOUT_PROBABILITY, self.training
        )
        y, x = (torch.linspace(-1, 1, side, device=features.device) for side in features.shape[2:])
        coordinates = torch.stack(torch.meshgrid(y, x.abs(), indexing="ij"), 2)
        priors = [attention * _ATTENTION_SCALE, coordinates.expand(len(features), -1, -1, -1)]
        embedded = self.embed_tokens(tokens)
        decoded = self.blocks(embedded + self.embed_priors(torch.cat(priors, 3)))
        decoded = F.layer_norm(decoded, (_WIDTH,))
        logits = F.pixel_shuffle(self.head(decoded).permute(0, 3, 1, 2), 2)
        return logits, self.presence_head(decoded.mean((1, 2)))[:, 0]
