"""The encoder: the stem and three stages of ResNet-18, with batch norm folded into the kernels."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.core.networks.quantization import (
    ACTIVATION_SCALE,
    HIDDEN_SCALE,
    SHORTCUT_QPARAMS,
    QuantizedBasicBlock,
    QuantizedStem,
    fake_quantize,
)
from gridmatte.core.networks.sparse_maps import Level, to_sparse
from gridmatte.errors import summarize_error
from gridmatte.runtime.device import has_cpu_feature

FEATURE_CHANNELS = (64, 64, 128, 256)  # at 1/2, 1/4, 1/8 and 1/16 resolution

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class QuantizedLayers(NamedTuple):
    """Int8 copies of the layers of an `Encoder`."""

    stem: QuantizedStem
    stages: list[list[QuantizedBasicBlock]]


_context_layers: ContextVar[tuple[Encoder, QuantizedLayers] | None] = ContextVar(
    "context_layers", default=None
)


class BasicBlock(nn.Module):
    """ResNet's basic block, with stride 2 if `in_channels` differs from `out_channels`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        stride = 1 if in_channels == out_channels else 2
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, stride, 1)
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, 1, 1)
        self.downsample = (
            nn.Sequential(nn.Conv2d(in_channels, out_channels, 1, stride))
            if stride > 1
            else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        residual = self.conv2(fake_quantize(self.conv1(x), HIDDEN_SCALE, training=self.training))
        for layer in self.downsample.children():
            x = fake_quantize(layer(x), *SHORTCUT_QPARAMS, training=self.training)
        return fake_quantize(residual.add_(x), training=self.training)


def _max_pool_3x3(x: Tensor) -> Tensor:
    """Max-pool `x` (N, C, H, W), with even H and W, at stride 2.

    `max_pool2d` also computes indices, which is much slower and needed only for gradients.
    """
    if x.requires_grad:
        return F.max_pool2d(x, 3, 2, 1)
    rows = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    rows[:, :, 1:].clamp_(min=x[:, :, 1:-1:2])
    pooled = torch.maximum(rows[..., ::2], rows[..., 1::2])
    pooled[..., 1:].clamp_(min=rows[..., 1:-1:2])
    return pooled


class Encoder(nn.Module):
    """Extract image features at four resolutions. It starts frozen and in floating point."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, FEATURE_CHANNELS[0], 7, 2, 3)
        self.layer1, self.layer2, self.layer3 = [
            nn.Sequential(BasicBlock(in_channels, channels), BasicBlock(channels, channels))
            for in_channels, channels in pairwise(FEATURE_CHANNELS)
        ]
        self.requires_grad_(False)
        self.set_quantized(False)
        self.register_load_state_dict_post_hook(Encoder._requantize)  # type: ignore[no-untyped-call]

    @property
    def _float_stages(self) -> tuple[nn.Sequential, ...]:
        return self.layer1, self.layer2, self.layer3

    def set_quantized(self, enabled: bool) -> None:
        """Switch every call between floating point and the layers of `build_quantized_layers`."""
        self._quantized_layers = self.build_quantized_layers() if enabled else None

    @contextmanager
    def use_quantized_layers(self, layers: QuantizedLayers) -> Iterator[None]:
        """Run `layers` in place of the float ones within this context, in this thread only."""
        with _context_layers.set((self, layers)):
            yield

    def _get_quantized_layers(self) -> QuantizedLayers | None:
        # `torch.compile` cannot trace a context variable.
        override = None if torch.compiler.is_compiling() else _context_layers.get()
        return override[1] if override and override[0] is self else self._quantized_layers

    def build_quantized_layers(self) -> QuantizedLayers | None:
        """Return int8 copies of the current weights, for CPUs only.

        If this PyTorch's int8 operators fail, log a warning and return None.
        """
        try:
            stem = QuantizedStem(self.conv1, IMAGENET_MEAN, IMAGENET_STD)
            stages = [list(map(QuantizedBasicBlock, stage)) for stage in self._float_stages]
            self._check_quantized(stem, stages[1][0])
        except Exception as error:  # private operators can fail with any exception type
            logging.getLogger(__name__).warning(
                "running the encoder in floating point, which is slower, because PyTorch's int8 "
                "operators failed: %s",
                summarize_error(error),
            )
            return None
        return QuantizedLayers(stem, stages)

    @torch.no_grad()
    def _check_quantized(self, stem: QuantizedStem, block: QuantizedBasicBlock) -> None:
        """Raise unless `stem` and `block` approximate `conv1` and `layer2[0]` on a small image.

        The two use every int8 operator. Reordered arguments can give wrong values and no error.
        """
        image = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
        stem_output = stem(image)
        block_input = stem_output.to(self.conv1.weight.dtype) * ACTIVATION_SCALE
        for quantized, expected in (
            (stem_output, self._forward_float_stem(image)),
            (block(stem_output.clone()), self.layer2[0](block_input)),
        ):
            error = (quantized * ACTIVATION_SCALE - expected).abs().mean()
            if not error <= ACTIVATION_SCALE / 2 + 0.1 * expected.mean():
                raise ArithmeticError(f"the mean difference from floating point is {error:.3g}")

    def unfreeze(self) -> None:
        """Switch to floating point and enable gradients, for quantization-aware training."""
        self.set_quantized(False)
        self.requires_grad_()

    def _requantize(self, _incompatible_keys: object) -> None:
        """Rebuild the int8 kernels, which are copies that `load_state_dict` would leave stale."""
        self.set_quantized(self._quantized_layers is not None)

    def _forward_float_stem(self, image: Tensor) -> Tensor:
        channels = [
            (channel - mean).div_(std).to(self.conv1.weight.dtype)
            for channel, mean, std in zip(image.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
        ]
        x = self.conv1(torch.stack(channels, -1).permute(0, 3, 1, 2))
        return fake_quantize(x, training=self.training)

    def _dequantize(self, x: Tensor) -> Tensor:
        return x.to(self.conv1.weight.dtype).mul_(ACTIVATION_SCALE)

    def forward(
        self,
        image: Tensor,
        gather_finest: Callable[[Tensor], Tensor] = lambda features: features,
        levels: tuple[Level, ...] = (),
    ) -> list[Tensor]:
        """Return four feature maps, finest first, of `image` (N, 3, H, W), float32 in [0, 1].

        `gather_finest` selects from the first map, so that only its result is dequantized. With
        `levels`, the other maps are sparse.
        """
        layers = self._get_quantized_layers()
        if layers is None:
            x = self._forward_float_stem(image)
            features, x = [gather_finest(x)], to_sparse(_max_pool_3x3(x), levels)
            for float_stage in self._float_stages:
                x = float_stage(x)
                features.append(x)
            return features
        x = layers.stem(image)
        features, x = [self._dequantize(gather_finest(x))], to_sparse(_max_pool_3x3(x), levels)
        for stage in layers.stages:
            for block in stage:
                x = block(x)
            features.append(self._dequantize(x))
        return features


def supports_int8(device: torch.device) -> bool:
    """Return whether the encoder runs in int8 on `device`."""
    return device.type == "cpu" and has_cpu_feature("avx2")


def quantize_encoder(model: nn.Module, device: torch.device) -> None:
    """Run `model`'s encoder, if any, in int8 on a CPU with AVX2 and in floating point elsewhere.

    Call this after moving `model` to `device`.
    """
    for child in model.children():
        if isinstance(child, Encoder):
            child.set_quantized(supports_int8(device))


def build_lateral_convs(
    feature_channels: Sequence[int], row_widths: Sequence[int]
) -> nn.ModuleList:
    """Build a 1x1 convolution from each feature map to its grid row, as far as both exist."""
    return nn.ModuleList(
        nn.Conv2d(in_channels, out_channels, 1)
        for in_channels, out_channels in zip(feature_channels, row_widths, strict=False)
    )
