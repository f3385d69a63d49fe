"""The `plain` design: a GridNet that starts at full resolution, between a stem and a head."""

import torch
from torch import Tensor, nn

from gridmatte.config import NetworkConfig
from gridmatte.core.networks.feature_scales import to_signed_range
from gridmatte.core.networks.grid import Grid, build_preact_conv
from gridmatte.core.networks.layers import (
    apply_conv_channels_last,
    clamp_with_gradient,
    normalize_inputs,
)

_INPUT_CHANNELS = {"image": 3, "trimap": 1}
_ALPHA_OFFSET = 0.5  # the alpha for a head output of 0


class PlainNetwork(nn.Module):
    """The published design, which the `paper` preset trains."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.widths[0]
        self.stem = nn.Conv2d(sum(_INPUT_CHANNELS.values()), width, 3, padding=1)
        self.stem_block = build_preact_conv(width, width, config.batch_norm)
        self.grid = Grid(config)
        self.head = build_preact_conv(width, 1, config.batch_norm)

    @normalize_inputs
    def forward(self, image: Tensor, trimap: Tensor, *, return_all_stages: bool = False) -> Tensor:
        """Predict alpha (N, 1, H, W), in a single stage. `factory` describes the arguments."""
        x = apply_conv_channels_last(self.stem, to_signed_range(torch.cat([image, trimap], 1)))
        x = self.stem_block(x)
        return clamp_with_gradient(self.head(self.grid([x])).float() + _ALPHA_OFFSET, self.training)
