"""An int8 convolution for x86 CPUs, and the only caller of the private `torch.ops.onednn`.

`qparams` are the (scale, zero_point) of a uint8 tensor.
"""

from typing import Any

import torch
from torch import Tensor

type QParams = tuple[float, int]

UINT8_MAX = 255
MAX_INT8_WEIGHT = 126  # error diffusion can add 1


class Int8Conv2d:
    """A float32 `weight` (out_channels, C, kH, kW), quantized by its `scales` (out_channels,).

    Each method takes a uint8 `x` (N, C, H, W) with its `qparams`, and a float32 `bias`.

    Attributes:
        weight_sums: The sum (out_channels,) of each quantized kernel, in the units of `weight`.
    """

    def __init__(self, weight: Tensor, scales: Tensor, stride: int, qparams: QParams) -> None:
        scales = scales.clamp(min=1e-14)
        # Error diffusion: each rounding error moves to the next tap, and cancels on smooth inputs.
        sums = weight.flatten(1).div(scales[:, None]).cumsum(1).round_()
        int8_weight = sums.diff(prepend=sums.new_zeros(len(sums), 1)).char().view(weight.shape)
        self.weight_sums = sums[:, -1] * scales
        self.stride, self.padding = stride, weight.shape[2] // 2
        shape_hint = 1, weight.shape[1], 64, 64  # selects the memory layout: any size runs
        packed = torch.ops.onednn.qconv_prepack(
            int8_weight, scales, *qparams, *self._get_geometry(self.padding), shape_hint
        )
        self._weight_args = packed, scales, torch.zeros_like(scales).long()

    def _get_geometry(self, padding: int) -> tuple[Any, ...]:
        return [self.stride] * 2, [padding] * 2, [1, 1], 1

    def convolve(
        self,
        x: Tensor,
        qparams: QParams,
        bias: Tensor,
        padding: int,
        output_qparams: QParams | None = None,
        activation: str = "none",
    ) -> Tensor:
        """Return uint8 at `output_qparams`, or else float32. `activation` is "relu" or "none"."""
        output_args = (*output_qparams, None) if output_qparams else (1.0, 0, torch.float32)
        conv_args = *qparams, *self._weight_args, bias, *self._get_geometry(padding)
        return torch.ops.onednn.qconv_pointwise(x, *conv_args, *output_args, activation, [], "")

    def convolve_add_relu(
        self,
        x: Tensor,
        qparams: QParams,
        bias: Tensor,
        padding: int,
        output_qparams: QParams,
        shortcut: Tensor,
        shortcut_qparams: QParams,
    ) -> Tensor:
        """Return uint8 `relu(conv(x) + shortcut)`. It may overwrite `shortcut`."""
        conv_args = *qparams, *self._weight_args, shortcut, bias, *self._get_geometry(padding)
        output_args = *output_qparams, None, *shortcut_qparams
        return torch.ops.onednn.qconv2d_pointwise.binary(
            x, *conv_args, *output_args, "sum", 1.0, "relu", [], ""
        )
