"""Layers that several network designs share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.core.constants import NETWORK_STRIDE, NORMALIZED_UNKNOWN
from gridmatte.core.networks.color_priors import extrapolate_known_regions
from gridmatte.errors import InputError


class _ClampWithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.clamp(0, 1)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Tensor:
        (x,) = ctx.saved_tensors
        return grad_output.masked_fill((x - x.clamp(0, 1)) * grad_output < 0, 0)


def clamp_with_gradient(x: Tensor, training: bool = True) -> Tensor:
    """Clamp `x` to [0, 1]. If `training`, keep the gradients that lead back into that range."""
    return _ClampWithGradient.apply(x) if training else x.clamp(0, 1)


def normalize_inputs(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Decorate a network's `forward(image, trimap)` to accept any size and floating-point dtype.

    It pads to a multiple of `NETWORK_STRIDE` and crops the result. It also rounds `trimap` to 0,
    0.5 and 1, because an 8-bit trimap divided by 255 has 0.502 for unknown.
    """

    @wraps(forward)
    def run_forward(self: nn.Module, image: Tensor, trimap: Tensor, **options: bool) -> Tensor:
        if image.ndim != 4 or image.shape[1] != 3 or trimap.shape != image[:, :1].shape:
            raise InputError(
                "image and trimap must have the shapes (N, 3, H, W) and (N, 1, H, W), "
                f"not {tuple(image.shape)} and {tuple(trimap.shape)}"
            )
        if not (image.is_floating_point() and trimap.is_floating_point()):
            raise InputError(
                f"image and trimap must be floats from 0 to 1, not {image.dtype} and {trimap.dtype}"
            )
        height, width = image.shape[2:]
        image = image.float()
        trimap = trimap.detach().float().div(NORMALIZED_UNKNOWN).round_().mul_(NORMALIZED_UNKNOWN)
        padding = 0, -width % NETWORK_STRIDE, 0, -height % NETWORK_STRIDE
        if not any(padding):
            return forward(self, image, trimap, **options)
        image, trimap = (F.pad(x, padding, "replicate") for x in (image, trimap))
        return forward(self, image, trimap, **options)[..., :height, :width]

    return run_forward


def apply_conv_channels_last(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """Convert `x` (N, C, H, W) to `layer`'s dtype and to channels-last, and apply `layer`."""
    return layer(x.to(layer.weight.dtype).contiguous(memory_format=torch.channels_last))


def compute_attention(query: Tensor, key: Tensor, value: Tensor, head_count: int) -> Tensor:
    """Return multi-head attention (N, L, C) of `query` (N, L, C) to `key` and `value` (N, S, C)."""
    query, key, value = (
        x.unflatten(2, (head_count, -1)).transpose(1, 2) for x in (query, key, value)
    )
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


class KnownRegionAffinity(nn.Module):
    """Compare each position's embedding with those of the nearest foreground and background."""

    _EMBEDDING_CHANNELS = 15

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.embedding = nn.Conv2d(in_channels, self._EMBEDDING_CHANNELS, 1)
        self.projection = nn.Conv2d(2 * self._EMBEDDING_CHANNELS, out_channels, 1)

    def forward(self, x: Tensor, known: Tensor) -> Tensor:
        """Return (N, out_channels, H, W) from the features `x` (N, in_channels, H, W).

        `known` (N, 2, H / 2, W / 2) holds the foreground and background masks in [0, 1].
        """
        embedded = self.embedding(x).to(torch.float32, memory_format=torch.contiguous_format)
        nearest, _ = extrapolate_known_regions(F.avg_pool2d(embedded, 2), known)
        nearest = F.interpolate(nearest.flatten(1, 2), scale_factor=2).unflatten(1, (2, -1))
        distances = (embedded[:, None] - nearest).abs().flatten(1, 2)
        return apply_conv_channels_last(self.projection, distances)
