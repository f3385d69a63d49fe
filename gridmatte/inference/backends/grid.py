"""Run a grid network on one window: pad, forward and crop."""

from contextlib import ExitStack
from threading import Lock
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from gridmatte.core.constants import NETWORK_STRIDE
from gridmatte.core.networks.dynamic_quantization import (
    DynamicConv2d,
    build_dynamic_convs,
    use_dynamic_convs,
)
from gridmatte.core.networks.encoder import Encoder, QuantizedLayers, supports_int8
from gridmatte.core.networks.factory import normalize_trimap
from gridmatte.core.networks.sparse import SparseNetwork
from gridmatte.ops.dtypes import get_max_value
from gridmatte.runtime.device import move_model, select_compute_dtype

_int8_cache_lock = Lock()


class _Int8Layers(NamedTuple):
    encoder: QuantizedLayers | None
    dynamic_convs: dict[nn.Module, DynamicConv2d]


def _compute_checksums(module: nn.Module) -> list[int]:
    """Return an exact sum of the bits of each parameter. Version counters miss edits to `.data`."""
    return [int(p.detach().float().view(torch.int32).sum()) for p in module.parameters()]


def _has_layer_hooks(module: nn.Module) -> bool:
    """Return whether a submodule of `module` has a forward hook, which needs dense floats."""
    _, *layers = module.modules()
    return any(layer._forward_hooks or layer._forward_pre_hooks for layer in layers)


class GridBackend:
    """An `Estimator` in the device's fastest dtype. It moves `network` in place.

    The int8 layers belong to the backend, so `network` itself stays differentiable.
    """

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.device = device
        self._network = network.eval().requires_grad_()
        move_model(network, device, select_compute_dtype(device))
        self.supports_sparse_inference = device.type == "cpu" and isinstance(network, SparseNetwork)
        self._is_network_exposed = False
        self._int8_cache: tuple[list[int], _Int8Layers] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_int8_cache": None}  # oneDNN's packed kernels cannot be pickled

    @property
    def module(self) -> nn.Module:
        """The network. After the first access, each window checks it for changed weights."""
        self._is_network_exposed = True
        return self._network

    def _get_int8_layers(self) -> _Int8Layers:
        """Return the int8 copies of the network's current weights."""
        with _int8_cache_lock:
            checksums = _compute_checksums(self._network) if self._is_network_exposed else []
            if self._int8_cache is None or self._int8_cache[0] != checksums:
                self._int8_cache = checksums, self._build_int8_layers()
            return self._int8_cache[1]

    def _build_int8_layers(self) -> _Int8Layers:
        encoder = getattr(self._network, "encoder", None)
        encoder_layers = encoder.build_quantized_layers() if isinstance(encoder, Encoder) else None
        # Native bfloat16 needs no pass to quantize each input, so it takes precedence.
        is_dynamic = (
            isinstance(self._network, SparseNetwork)
            and select_compute_dtype(self.device) == torch.float32
            and (encoder is None or encoder_layers is not None)  # otherwise int8 has just failed
        )
        return _Int8Layers(encoder_layers, build_dynamic_convs(self._network) if is_dynamic else {})

    def _forward(self, image: Tensor, trimap: Tensor) -> Tensor:
        """Run the network in int8 and with sparse inference, where its device and hooks allow."""
        network = self._network
        has_hooks = self._is_network_exposed and _has_layer_hooks(network)
        is_sparse = self.supports_sparse_inference and not has_hooks
        options = {"sparse_context": True} if is_sparse else {}
        with ExitStack() as contexts:
            if supports_int8(self.device):
                encoder_layers, dynamic_convs = self._get_int8_layers()
                encoder = cast(Encoder, getattr(network, "encoder", None))
                if encoder_layers and not (has_hooks and _has_layer_hooks(encoder)):
                    contexts.enter_context(encoder.use_quantized_layers(encoder_layers))
                if not has_hooks:
                    contexts.enter_context(use_dynamic_convs(dynamic_convs))
            alpha: Tensor = network(image, trimap, **options)
        return alpha

    def _to_padded_tensor(self, pixels: np.ndarray) -> Tensor:
        """Return `pixels` (H, W) or (H, W, C) as unscaled float32 (1, C, H', W') on the device.

        The edges are replicated until H' and W' are multiples of `NETWORK_STRIDE`.
        """
        bottom, right = (-side % NETWORK_STRIDE for side in pixels.shape[:2])
        padded = cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        channels = np.stack(cv2.split(padded))
        return torch.from_numpy(channels).to(self.device).float()[None]

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
        """Return float32 alpha (H, W) for integer RGB (H, W, 3) and a uint8 trimap (H, W)."""
        image_tensor = self._to_padded_tensor(image).div_(get_max_value(image.dtype))
        trimap_tensor = normalize_trimap(self._to_padded_tensor(trimap))
        alpha = self._forward(image_tensor, trimap_tensor)
        return alpha[0, 0, : trimap.shape[0], : trimap.shape[1]].cpu().numpy()
