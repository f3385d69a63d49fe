"""GridNet: rows of residual blocks, one resolution each, joined by columns that resample.

Fourure et al., "Residual Conv-Deconv Grid Network for Semantic Segmentation", BMVC 2017.
docs/method.md has a diagram.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from gridmatte.config import NetworkConfig
from gridmatte.core.networks.dynamic_quantization import QuantizableConv2d
from gridmatte.core.networks.feature_scales import LEAKY_RELU_SLOPE


def build_preact_conv(
    in_channels: int, out_channels: int, batch_norm: bool, stride: int = 1, inplace: bool = False
) -> nn.Sequential:
    """Build a pre-activation unit: batch norm, ReLU and a 3x3 convolution.

    Without `batch_norm` the ReLU is leaky, because channels die otherwise. `inplace` lets the
    activation overwrite the unit's input.
    """
    activation = (
        (nn.BatchNorm2d(in_channels), nn.ReLU(inplace=True))
        if batch_norm
        else (nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=inplace),)
    )
    return nn.Sequential(*activation, QuantizableConv2d(in_channels, out_channels, stride))


class ResidualBlock(nn.Sequential):
    """Two pre-activation units with an identity shortcut: the step from a column to the next."""

    def __init__(self, channels: int, batch_norm: bool) -> None:
        super().__init__(
            build_preact_conv(channels, channels, batch_norm),
            build_preact_conv(channels, channels, batch_norm, inplace=True),
        )

    def scale_output_weight(self, factor: float) -> None:
        """Multiply the kernel of the last convolution by `factor`, in place."""
        *_, last_conv = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        last_conv.weight.detach().mul_(factor)

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = super().forward(x)  # type: ignore[no-untyped-call]
        return residual.add_(x)


def _build_transition(
    in_channels: int, out_channels: int, config: NetworkConfig, downsample: bool
) -> nn.Sequential:
    """Build the step from a row to the next, which halves or doubles the resolution."""
    stride = 2 if downsample else 1
    block = nn.Sequential(build_preact_conv(in_channels, out_channels, config.batch_norm, stride))
    if not downsample:
        block.append(nn.Upsample(scale_factor=2))
    for _ in range(config.transition_convolutions - 1):
        block.append(build_preact_conv(out_channels, out_channels, config.batch_norm, inplace=True))
    return block


class Grid(nn.Module):
    """A grid in which each node is the sum of its inputs. Blocks are indexed [column][row]."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width_pairs = list(pairwise(config.widths))
        down_column_count = config.columns // 2
        self.row_blocks: Any = nn.ModuleList(
            nn.ModuleList(ResidualBlock(width, config.batch_norm) for width in config.widths)
            for _ in range(config.columns - 1)
        )
        self.down_blocks = nn.ModuleList(
            nn.ModuleList(
                _build_transition(upper, lower, config, downsample=True)
                for upper, lower in width_pairs
            )
            for _ in range(down_column_count)
        )
        self.up_blocks = nn.ModuleList(
            nn.ModuleList(
                _build_transition(lower, upper, config, downsample=False)
                for upper, lower in width_pairs
            )
            for _ in range(config.columns - down_column_count)
        )

    def forward(self, row_inputs: Iterable[Tensor]) -> Tensor:
        """Return the top right node (N, widths[0], H, W).

        `row_inputs` has a tensor (N, widths[i], H / 2**i, W / 2**i) for each of the first
        column's top rows, and is not modified. To free each tensor as soon as the next node
        replaces it, pass an iterator and keep no other reference.
        """
        nodes = list(row_inputs)
        for column, transitions in enumerate([*self.down_blocks, *self.up_blocks]):
            if column:
                for row, block in enumerate(self.row_blocks[column - 1]):
                    nodes[row] = block(nodes[row])
            if column < len(self.down_blocks):
                for row, block in enumerate(transitions, start=1):
                    if row < len(nodes):
                        nodes[row] = block(nodes[row - 1]).add_(nodes[row])
                    else:
                        nodes.append(block(nodes[row - 1]))
            else:
                for row in reversed(range(len(transitions))):
                    nodes[row] = transitions[row](nodes[row + 1]).add_(nodes[row])
        return nodes[0]
