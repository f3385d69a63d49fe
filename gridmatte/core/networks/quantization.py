"""Static int8 quantization of the encoder, and fake quantization for quantization-aware training.

x86 CPUs run int8 about twice as fast as floating point. Kernels are quantized when the weights
are loaded, so stored weights are the same for every device.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gridmatte.core.networks.int8_conv import MAX_INT8_WEIGHT, UINT8_MAX, Int8Conv2d, QParams
from gridmatte.core.networks.sparse_maps import convolve

# These scales clip one in 10,000 activations of the published ResNet-18.
ACTIVATION_SCALE = 20 / UINT8_MAX  # after the stem and after each block
HIDDEN_SCALE = 8 / UINT8_MAX  # between the two convolutions of a block
SHORTCUT_QPARAMS = 28 / UINT8_MAX, 128  # the only activations that can be negative

_ACTIVATION_QPARAMS = ACTIVATION_SCALE, 0
_HIDDEN_QPARAMS = HIDDEN_SCALE, 0
_IMAGE_ZERO_POINT = 114  # the padding value: the gray level nearest to the ImageNet mean


class _FakeQuantizeSTE(torch.autograd.Function):
    """Clamp and round, with a straight-through estimator inside the clamping range."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: float, low: float, high: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.limits = low, high
        return x.clamp(low, high).mul_(1 / scale).round_().mul_(scale)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        return torch.ops.aten.hardtanh_backward(grad_output, x, *ctx.limits), None, None, None


def fake_quantize(
    x: Tensor, scale: float = ACTIVATION_SCALE, zero_point: int = 0, *, training: bool = True
) -> Tensor:
    """Clamp the float tensor `x` to the uint8 range given by `scale` and `zero_point`.

    With `zero_point=0` this includes a ReLU. If `x.requires_grad` and `training`, also round, with
    a straight-through gradient, so that a trained encoder loses nothing in int8. If `x` needs no
    gradient, modify it in place.
    """
    limits = -zero_point * scale, (UINT8_MAX - zero_point) * scale
    if x.requires_grad:
        return _FakeQuantizeSTE.apply(x, scale, *limits) if training else x.clamp(*limits)
    return x.clamp_(*limits)


class _QuantizedConv2d:
    """A convolution from uint8 to uint8, of dense or sparse maps.

    The kernel is `layer.weight * weight_gains`, quantized to integers up to `max_weight`, and
    the bias is `layer.bias + bias_shift`.
    """

    def __init__(
        self,
        layer: nn.Conv2d,
        input_qparams: QParams,
        weight_gains: Tensor | float = 1,
        bias_shift: Tensor | float = 0,
        max_weight: int = MAX_INT8_WEIGHT,
    ) -> None:
        assert layer.bias is not None
        weight = layer.weight.detach().float() * weight_gains
        scales = weight.abs().amax((1, 2, 3)) / max_weight
        self._conv = Int8Conv2d(weight, scales, layer.stride[0], input_qparams)
        self._input_args = input_qparams, layer.bias.detach().float() + bias_shift

    def __call__(self, x: Tensor, output_qparams: QParams, activation: str) -> Tensor:
        """Convolve `x`, then apply `activation`, which is "relu" or "none"."""

        def run_kernel(x: Tensor, padding: int) -> Tensor:
            return self._conv.convolve(x, *self._input_args, padding, output_qparams, activation)

        return convolve(run_kernel, x, self._conv.stride, self._conv.padding)

    def add_relu(self, x: Tensor, shortcut: Tensor, shortcut_qparams: QParams) -> Tensor:
        """Return `relu(conv(x) + shortcut)` at `ACTIVATION_SCALE`. It may overwrite `shortcut`."""

        def run_kernel(x: Tensor, padding: int, shortcut: Tensor) -> Tensor:
            return self._conv.convolve_add_relu(
                x, *self._input_args, padding, _ACTIVATION_QPARAMS, shortcut, shortcut_qparams
            )

        return convolve(run_kernel, x, self._conv.stride, self._conv.padding, shortcut)


class QuantizedStem:
    """The first convolution and its ReLU, with normalization by `mean` and `std` folded in."""

    def __init__(self, layer: nn.Conv2d, mean: Sequence[float], std: Sequence[float]) -> None:
        gains = 1 / torch.tensor(std)[:, None, None]
        offset = (_IMAGE_ZERO_POINT / UINT8_MAX - torch.tensor(mean)[:, None, None]) * gains
        bias_shift = (layer.weight.detach() * offset).sum((1, 2, 3))
        # Without VNNI, products are summed in pairs in 16 bits. Features are too sparse to
        # overflow that, but a bright image would with kernels of more than 7 bits.
        image_qparams = 1 / UINT8_MAX, _IMAGE_ZERO_POINT
        self._conv = _QuantizedConv2d(layer, image_qparams, gains, bias_shift, max_weight=63)

    def __call__(self, image: Tensor) -> Tensor:
        """Return uint8 features at `ACTIVATION_SCALE` from `image` (N, 3, H, W) in [0, 1]."""
        x = torch.stack(image.mul(UINT8_MAX).round_().byte().unbind(1), -1).permute(0, 3, 1, 2)
        return self._conv(x, _ACTIVATION_QPARAMS, "relu")


class QuantizedBasicBlock:
    """An int8 copy of an `encoder.BasicBlock`."""

    def __init__(self, block: Any) -> None:
        self._conv1 = _QuantizedConv2d(block.conv1, _ACTIVATION_QPARAMS)
        self._conv2 = _QuantizedConv2d(block.conv2, _HIDDEN_QPARAMS)
        self._downsample = [
            _QuantizedConv2d(layer, _ACTIVATION_QPARAMS) for layer in block.downsample.children()
        ]

    def __call__(self, x: Tensor) -> Tensor:
        """Run on `x` (N, C, H, W), uint8 at `ACTIVATION_SCALE`. It may overwrite `x`."""
        hidden = self._conv1(x, _HIDDEN_QPARAMS, "relu")
        qparams = _ACTIVATION_QPARAMS
        for layer in self._downsample:
            qparams = SHORTCUT_QPARAMS
            x = layer(x, qparams, "none")
        return self._conv2.add_relu(hidden, x, qparams)
