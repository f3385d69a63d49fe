"""Device and dtype selection. Importing this module does not import torch."""

import logging
import re
from contextlib import AbstractContextManager, nullcontext
from threading import RLock
from typing import Any

lazy import torch

from gridmatte.config import DEVICE_PATTERN
from gridmatte.errors import DeviceError, summarize_error
from gridmatte.runtime import distributed

_mps_lock = RLock()


def validate_device_name(name: str) -> None:
    """Raise `DeviceError` unless `name` is "auto", "cpu", "cuda", "cuda:N" or "mps"."""
    if not re.fullmatch(DEVICE_PATTERN, name):
        raise DeviceError(f"device must be auto, cpu, cuda, cuda:N or mps, got {name!r}")


def _find_device(name: str, allow_mps: bool) -> torch.device:
    """Return the device that the valid `name` refers to, or raise `DeviceError`."""
    if name == "cpu":
        return torch.device("cpu")
    if name.startswith("mps"):
        if not allow_mps:
            raise DeviceError("training does not support mps: use device=cpu", argument="device")
        if not torch.backends.mps.is_available():
            raise DeviceError("there is no device mps: it needs macOS on Apple silicon")
        return torch.device("mps")
    gpu_count = torch.cuda.device_count()
    if name == "auto" and not gpu_count:
        return torch.device("mps" if allow_mps and torch.backends.mps.is_available() else "cpu")
    index = int(name.partition(":")[2] or distributed.get_local_rank())
    if index >= gpu_count:
        raise DeviceError(f"there is no device cuda:{index}: PyTorch sees {gpu_count} CUDA devices")
    return torch.device("cuda", index)


def select_device(name: str | torch.device = "auto", *, allow_mps: bool = False) -> torch.device:
    """Resolve `name`, one of "auto", "cpu", "cuda", "cuda:N" and "mps", or raise `DeviceError`.

    "auto" is CUDA, or else MPS if `allow_mps`, or else the CPU. Only inference allows MPS. Under
    torchrun, "auto" and "cuda" mean this process's GPU.
    """
    name = str(name)
    validate_device_name(name)
    device = _find_device(name, allow_mps)
    if device.type == "cpu":
        return device
    try:
        # PyTorch also reports GPUs that cannot run a kernel, such as old or virtual ones.
        torch.ones(1, device=device).item()
    except Exception as error:  # CUDA's lazy initialization raises several unrelated types
        cause = f"PyTorch cannot use {device}: {summarize_error(error)}"
        if name != "auto":
            raise DeviceError(cause) from error
        logging.getLogger(__name__).warning("using the CPU, because %s", cause)
        return torch.device("cpu")
    return device


def lock_device(device: torch.device) -> AbstractContextManager[object]:
    """Return a context that serializes threads on MPS, whose PyTorch backend is not thread-safe."""
    return _mps_lock if device.type == "mps" else nullcontext()


def has_cpu_feature(feature: str) -> bool:
    """Return whether oneDNN is available and the CPU has `feature`, such as "avx2"."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(feature))


def move_model(model: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Move the module `model` in place, with its kernels in the faster channels-last layout."""
    model.to(device, dtype, memory_format=torch.channels_last)


def select_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, and float32 if it would be emulated.

    MPS gets float32, because PyTorch does not report whether its bfloat16 is native.
    """
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        has_bfloat16 = device.type == "cpu" and has_cpu_feature("avx512_bf16")
    return torch.bfloat16 if has_bfloat16 else torch.float32
