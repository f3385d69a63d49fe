"""Run ViTMatte checkpoints through transformers.

Inputs are prepared as in the authors' code (github.com/hustvl/ViTMatte): RGB normalized with
ImageNet's statistics, the trimap in [0, 1], and zero padding. transformers' image processor is not
used, because its mean and standard deviation of 0.5 are not those of the training.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
lazy import transformers

from gridmatte.config import FOREGROUND
from gridmatte.core.networks.encoder import IMAGENET_MEAN, IMAGENET_STD
from gridmatte.errors import WeightsError, summarize_error
from gridmatte.ops.dtypes import get_max_value
from gridmatte.runtime.device import select_compute_dtype

_CLASS_NAME = "VitMatteForImageMatting"
_VITMATTE_STRIDE = 32  # the authors pad both sides to a multiple of this

# A load changes and restores process-wide settings, of logging and of torch, so two cannot overlap.
_load_lock = Lock()


@contextmanager
def _silence_logging() -> Iterator[None]:
    """Hide the warnings and progress bars of transformers, then restore its settings."""
    logging: Any = transformers.logging
    previous_level = logging.get_logger().level
    previous_hook = logging.set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
    )
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(previous_level)
        logging.set_tqdm_hook(previous_hook)


def _load_model(directory: Path) -> Any:
    """Return the float32 model in `directory`, from safetensors and without remote code."""
    try:
        with _load_lock, _silence_logging():
            model, loading_info = getattr(transformers, _CLASS_NAME).from_pretrained(
                directory,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
    except Exception as error:  # an invalid config.json value can raise any type
        raise WeightsError(
            f"{directory} is not a valid {_CLASS_NAME} checkpoint: {summarize_error(error)}"
        ) from error
    if missing_keys := loading_info["missing_keys"]:
        raise WeightsError(
            f"{directory} lacks {len(missing_keys)} of {_CLASS_NAME}'s tensors, "
            f"such as {min(missing_keys)}"
        )
    return model.eval()


def _cast_input_to_float32(_module: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
    return args[0].float()


class VitMatteBackend:
    """An `Estimator` that runs the ViTMatte checkpoint in `weights_directory`."""

    def __init__(self, weights_directory: Path, device: torch.device) -> None:
        model = _load_model(weights_directory)
        for module in (model.backbone, model.decoder.convstream, model.decoder.fusion_blocks):
            module.to(select_compute_dtype(device))
        # The head and its sigmoid stay in float32: bfloat16 has only 128 values from 0.5 to 1.
        model.decoder.matting_head.register_forward_pre_hook(_cast_input_to_float32)
        self.module = model.to(device).requires_grad_()

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
        """Return float32 alpha (H, W) for integer RGB (H, W, 3) and a uint8 trimap (H, W)."""
        height, width = trimap.shape
        normalized = (image / get_max_value(image.dtype) - IMAGENET_MEAN) / IMAGENET_STD
        channels = np.dstack([normalized, trimap / FOREGROUND])
        pixels = torch.from_numpy(channels).permute(2, 0, 1)[None]
        pixels = F.pad(pixels, (0, -width % _VITMATTE_STRIDE, 0, -height % _VITMATTE_STRIDE))
        pixels = pixels.to(self.module.backbone.dtype)  # before the transfer: MPS has no float64
        alpha = self.module(pixel_values=pixels.to(self.module.device)).alphas
        return alpha[0, 0, :height, :width].cpu().numpy()
