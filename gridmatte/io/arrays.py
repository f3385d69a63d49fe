"""Read images from NumPy arrays and torch tensors. Importing this module does not import torch."""

import sys
from typing import TypeIs

import numpy as np
lazy import torch

from gridmatte.errors import InputError, is_out_of_memory, summarize_error
from gridmatte.io.containers import check_pixel_limit
from gridmatte.io.samples import convert_array

_CHANNEL_COUNTS = (1, 3, 4)


def is_tensor(value: object) -> TypeIs[torch.Tensor]:
    """Return whether `value` is a tensor, which it cannot be unless torch is already imported."""
    return "torch" in sys.modules and isinstance(value, torch.Tensor)


def read_array(array: np.ndarray, name: str) -> np.ndarray:
    """Return a uint8 or uint16 copy of `array` (H, W) or (H, W, C). Errors are about `name`."""
    if not array.size or array.ndim not in (2, 3) or not {*array.shape[2:]} <= {*_CHANNEL_COUNTS}:
        shapes = "(H, W), (H, W, 3) or (H, W, 4)"
        raise InputError(f"{name} must have shape {shapes}, not {array.shape}")
    check_pixel_limit(name, array.shape[1], array.shape[0])
    return convert_array(np.asarray(array), name)


def read_tensor(tensor: torch.Tensor, name: str) -> np.ndarray:
    """Return a uint8 or uint16 copy (H, W, C) of `tensor`, which may be on any device.

    `tensor` is (H, W), or (C, H, W) or (H, W, C) with an optional batch axis of size 1. If both
    layouts fit, it is (C, H, W). Errors are about `name`.
    """
    try:
        image = _to_channels_last(tensor.detach(), name)
        check_pixel_limit(name, image.shape[1], image.shape[0])
        image = image.cpu()
        # NumPy lacks bfloat16 and the float8 types. In [0, 1], float16 holds them to within 1e-7.
        if image.is_floating_point() and image.itemsize <= 2:
            image = image.half()
        array = image.numpy(force=True)
    except (TypeError, RuntimeError) as error:  # a sparse, nested, quantized or meta tensor
        if is_out_of_memory(error):
            raise
        raise InputError(f"cannot read the tensor of {name}: {summarize_error(error)}") from error
    return convert_array(array, name)


def _to_channels_last(tensor: torch.Tensor, name: str) -> torch.Tensor:
    """Return a view (H, W, C) of `tensor`, or raise an `InputError` about `name`."""
    shape = tuple(tensor.shape)
    if tensor.ndim == 4 and len(tensor) > 1:
        raise InputError(
            f"{name} has shape {shape}, a batch of {len(tensor)}: expected one image for each call"
        )
    if tensor.numel() and tensor.ndim in (2, 3, 4):
        image = tensor.reshape((1, *shape)[-3:])
        if image.shape[0] in _CHANNEL_COUNTS:
            return image.permute(1, 2, 0)
        if image.shape[2] in _CHANNEL_COUNTS:
            return image
    raise InputError(
        f"{name} must have shape (H, W), (C, H, W), (H, W, C), (1, C, H, W) or (1, H, W, C), "
        f"where C is 1, 3 or 4, not {shape}"
    )
