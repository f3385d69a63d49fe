from unittest.mock import Mock

import pytest
import torch

from gridmatte.errors import DeviceError
from gridmatte.runtime.device import select_compute_dtype, select_device

APPLY_ARGUMENTS = ("apply", "photo.png", "--trimap", "trimap.png", "-o", "o.png")


@pytest.fixture
def cuda_kernel(monkeypatch):
    """Report two GPUs, and return the mock of the kernel that `select_device` launches."""
    kernel, original_ones = Mock(), torch.ones

    def create_ones(*args, device=None, **kwargs):
        create = kernel if str(device).startswith("cuda") else original_ones
        return create(*args, device=device, **kwargs)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", create_ones)
    return kernel


@pytest.mark.parametrize(
    "cause", ["The NVIDIA driver on your system is too old", "no kernel image is available"]
)
def test_unusable_gpu_falls_back_to_cpu_unless_requested(
    cli, scene, tiny_weights_directory, cuda_kernel, cause
):
    cuda_kernel.side_effect = RuntimeError(f"{cause}\nsecond line")
    result = cli(*APPLY_ARGUMENTS, "--weights", tiny_weights_directory)
    result.assert_error("Note: using the CPU", cause, status=0)
    cli(*APPLY_ARGUMENTS, "--device", "cuda").assert_error("cannot use cuda:0", cause)


def test_local_rank_selects_gpu_only_under_torchrun(cuda_kernel, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert select_device() == torch.device("cuda", 0)
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "job")
    assert select_device() == torch.device("cuda", 1)


@pytest.mark.parametrize(("name", "message"), [("gpu", "got 'gpu'"), ("cuda:2", "sees 2 CUDA")])
def test_select_device_rejects_invalid_device(cuda_kernel, name, message):
    with pytest.raises(DeviceError, match=message):
        select_device(name)


@pytest.mark.parametrize(("major_version", "expected"), [(7, torch.float32), (8, torch.bfloat16)])
def test_compute_dtype_follows_cuda_capability(monkeypatch, major_version, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (major_version, 0))
    assert select_compute_dtype(torch.device("cuda", 0)) == expected


@pytest.fixture
def mps_kernel(monkeypatch):
    """Report MPS and no CUDA device, and return the mock of the kernel launched on it."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", kernel := Mock())
    return kernel


def test_auto_prefers_cuda_then_mps_then_cpu(mps_kernel, monkeypatch):
    for name in ("auto", "mps", torch.device("mps", 0)):
        assert select_device(name, allow_mps=True) == torch.device("mps")
    mps_kernel.side_effect = RuntimeError("MPS backend out of memory")
    assert select_device(allow_mps=True) == torch.device("cpu")
    mps_kernel.side_effect = None
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert select_device(allow_mps=True) == torch.device("cuda", 0)


def test_missing_mps_is_one_line_error(cli, scene, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    cli(*APPLY_ARGUMENTS, "--device", "mps").assert_error("there is no device mps")


def test_training_does_not_use_mps(cli, mps_kernel):
    assert select_device("auto") == torch.device("cpu")
    result = cli("train", "--data", "synthetic", "--device", "mps")
    result.assert_error("training does not support mps: use --device cpu")


def test_mps_dtype_ignores_cpu_features(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    assert select_compute_dtype(torch.device("mps")) == torch.float32
