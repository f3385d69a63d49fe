"""Dynamic int8 quantization of the 3x3 convolutions in the grid and the head.

Each input is quantized to its own range, and each output is float32. Any weights therefore run
without calibration or quantization-aware training.
"""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridmatte.core.networks.int8_conv import MAX_INT8_WEIGHT, UINT8_MAX, Int8Conv2d
from gridmatte.core.networks.position_list import convolve_strips, flatten_channels_last
from gridmatte.core.networks.sparse_maps import convolve, unflatten_like
from gridmatte.errors import summarize_error

_MIN_RANGE = 1e-12  # of an input, which may be all zeros
_MAX_RELATIVE_ERROR = 0.1  # of a working kernel's output

_context_convs: ContextVar[Mapping[nn.Module, DynamicConv2d] | None] = ContextVar(
    "context_convs", default=None
)


class QuantizableConv2d(nn.Conv2d):
    """A 3x3 convolution that runs in int8 within `use_dynamic_convs`."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, 3, stride, 1)

    def get_dynamic_conv(self) -> DynamicConv2d | None:
        """Return the int8 copy that this thread's context has for this layer, if any."""
        # `torch.compile` cannot trace a context variable.
        convs = None if torch.compiler.is_compiling() else _context_convs.get()
        return convs.get(self) if convs else None

    def forward(self, x: Tensor) -> Tensor:
        return (self.get_dynamic_conv() or super().forward)(x)


class DynamicConv2d:
    """An int8 copy of `layer`, for inference on a CPU."""

    def __init__(self, layer: QuantizableConv2d) -> None:
        assert layer.bias is not None
        weight, self._bias = layer.weight.detach().float(), layer.bias.detach().float()
        # Without VNNI, the products of adjacent input channels are summed in 16 bits. That cannot
        # overflow if the sum of their weights also fits in int8.
        magnitudes = torch.cat([weight, weight[:, 1:] + weight[:, :-1]], 1).abs_()
        scales = magnitudes.amax((1, 2, 3)) / MAX_INT8_WEIGHT
        self._conv = Int8Conv2d(weight, scales, layer.stride[0], (1.0, 0))

    def _quantize(self, features: Tensor) -> tuple[Tensor, int, Callable[[Tensor], Tensor]]:
        """Return `features` (K, C) as uint8, its zero point, and a convolution without padding."""
        low, high = (float(limit) for limit in features.aminmax())
        low, high = min(low, 0), max(high, _MIN_RANGE)
        scale = (high - low) / UINT8_MAX
        zero_point = round(-low / scale) if math.isfinite(scale) else 0
        # OpenCV scales, rounds and saturates in one pass.
        quantized = cv2.convertScaleAbs(features.float().numpy(), alpha=1 / scale, beta=zero_point)
        # oneDNN is faster with the zero point folded into the bias.
        bias = self._bias.sub(self._conv.weight_sums, alpha=zero_point * scale)
        return (
            torch.from_numpy(quantized),
            zero_point,
            lambda x: self._conv.convolve(x, (scale, 0), bias, 0).to(features.dtype),
        )

    def __call__(self, x: Tensor) -> Tensor:
        """Convolve the dense or sparse map `x` (N, C, H, W)."""
        features, zero_point, kernel = self._quantize(flatten_channels_last(x.as_subclass(Tensor)))

        def pad_and_convolve(strip: Tensor, padding: int) -> Tensor:
            return kernel(F.pad(strip, [padding] * 4, value=zero_point) if padding else strip)

        quantized = unflatten_like(features, x)
        return convolve(pad_and_convolve, quantized, self._conv.stride, 1, zero_point=zero_point)

    def convolve_list(self, features: Tensor, strip_indices: Tensor) -> Tensor:
        """Convolve the `features` (K, C) of a `PositionList`, given its `strip_indices`."""
        quantized, zero_point, kernel = self._quantize(features)
        return convolve_strips(kernel, quantized, strip_indices, zero_point=zero_point)


@torch.no_grad()
def _check_dynamic_conv(layer: QuantizableConv2d, conv: DynamicConv2d) -> None:
    """Raise unless `conv` approximates `layer`. Reordered arguments can give no error."""
    x = torch.randn(1, layer.in_channels, 4, 4, generator=torch.Generator().manual_seed(0))
    expected = layer(x.to(layer.weight.dtype))
    error = (conv(x) - expected).abs().mean()
    if not error <= _MAX_RELATIVE_ERROR * expected.abs().mean():
        raise ArithmeticError(f"the mean difference from floating point is {error:.3g}")


def build_dynamic_convs(network: nn.Module) -> dict[nn.Module, DynamicConv2d]:
    """Return an int8 copy of each `QuantizableConv2d` in `network`, with its current weights.

    If this PyTorch's int8 operators fail, log a warning and return none.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, QuantizableConv2d)]
    try:
        convs: dict[nn.Module, DynamicConv2d] = {layer: DynamicConv2d(layer) for layer in layers}
        _check_dynamic_conv(layers[0], convs[layers[0]])
    except Exception as error:  # private operators can fail with any exception type
        logging.getLogger(__name__).warning(
            "running the grid in floating point, which is slower, because PyTorch's int8 "
            "operators failed: %s",
            summarize_error(error),
        )
        return {}
    return convs


def use_dynamic_convs(convs: Mapping[nn.Module, DynamicConv2d]) -> AbstractContextManager[object]:
    """Return a context in which `convs` run in place of their layers, in this thread only."""
    return _context_convs.set(convs)
