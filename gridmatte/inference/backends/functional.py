"""Run the layers of a frozen checkpoint by name, straight from its safetensors file.

The models that find a subject use this in place of transformers, whose import takes longer than
cutting out a photo. Their tests compare them with transformers' implementations.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from gridmatte.core.networks.encoder import IMAGENET_MEAN, IMAGENET_STD
from gridmatte.runtime.device import select_compute_dtype
from gridmatte.serialization.hub import WEIGHTS_FILE


@dataclass(frozen=True)
class Layers:
    """The `tensors` whose names start with `prefix`."""

    tensors: dict[str, Tensor]
    prefix: str = ""

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def select(self, name: str) -> Layers:
        """Return the layers of the submodule `name`."""
        return Layers(self.tensors, f"{self.prefix}{name}.")

    def get_parameters(self, name: str) -> tuple[Tensor, Tensor]:
        """Return the weight and the bias of the layer `name`."""
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def project(self, name: str, x: Tensor) -> Tensor:
        """Apply the linear layer or 1x1 convolution `name` to the last axis of `x`."""
        weight, bias = self.get_parameters(name)
        return F.linear(x, weight.flatten(1), bias)

    def normalize(self, name: str, x: Tensor, eps: float = 1e-6) -> Tensor:
        """Apply the layer norm `name` to the last axis of `x`."""
        return F.layer_norm(x, x.shape[-1:], *self.get_parameters(name), eps)


def load_layers(directory: Path, device: torch.device) -> Layers:
    """Return the checkpoint in `directory`, on `device`."""
    tensors = load_file(directory / WEIGHTS_FILE)
    return Layers({name: tensor.to(device) for name, tensor in tensors.items()})


def autocast_encoder(device: torch.device) -> AbstractContextManager[Any]:
    """Return a context that multiplies matrices in bfloat16, if `device` does that natively."""
    dtype = select_compute_dtype(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def preprocess_image(image: np.ndarray, size: int, device: torch.device) -> Tensor:
    """Stretch uint8 RGB (H, W, 3) to (1, 3, size, size), normalized with ImageNet's statistics."""
    pixels = torch.tensor(image, device=device).permute(2, 0, 1)[None] / 255
    pixels = F.interpolate(pixels, (size, size), mode="bilinear", antialias=True)
    mean, std = (
        pixels.new_tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD)
    )
    return ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)
