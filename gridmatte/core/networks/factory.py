"""Build the network that a `NetworkConfig` describes.

Every network is called as `network(image, trimap)`, with float tensors: `image` (N, 3, H, W) in
[0, 1] and `trimap` (N, 1, H, W) of 0, 0.5 and 1. They are padded unless H and W are multiples of
`NETWORK_STRIDE`. It returns float32 alpha (N, 1, H, W) in [0, 1]. With `return_all_stages=True` it
returns (N, S, H, W): the alpha of each of its S stages, with the final one last.

In evaluation mode, gradients are exact. Training mode has straight-through estimators, and stops
the gradient between the stages' alphas.
"""

from torch import Tensor, nn

from gridmatte.config import FOREGROUND, NetworkConfig
from gridmatte.core.constants import NORMALIZED_UNKNOWN
from gridmatte.core.networks.plain import PlainNetwork
from gridmatte.core.networks.sparse import SparseNetwork

_NETWORK_CLASSES = {"sparse": SparseNetwork, "plain": PlainNetwork}


def normalize_trimap(trimap: Tensor) -> Tensor:
    """Map a `trimap` of 0, 128 and 255, of any shape, to the floats 0, 0.5 and 1."""
    return trimap.div(FOREGROUND * NORMALIZED_UNKNOWN).round_().mul_(NORMALIZED_UNKNOWN)


def build_network(config: NetworkConfig) -> nn.Module:
    """Build a randomly initialized network of the "sparse" or the "plain" design."""
    if config.design not in _NETWORK_CLASSES:
        raise ValueError(
            f"config.design must be one of {[*_NETWORK_CLASSES]}, got {config.design!r}"
        )
    return _NETWORK_CLASSES[config.design](config)
