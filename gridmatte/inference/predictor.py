"""The Python interface: `load` returns a `Matter`, whose `predict` returns a `Matte`."""

import os
import pickle
from functools import partial
from typing import cast

import numpy as np
import torch
from numpy.typing import ArrayLike

from gridmatte.config import UNKNOWN, WINDOW_PIXELS
from gridmatte.errors import DeviceError, is_out_of_memory
from gridmatte.inference import multiscale
from gridmatte.inference.backends.grid import GridBackend
from gridmatte.inference.guidance.pipeline import build_trimap
from gridmatte.inference.guidance.soft_mask import match_mask_translucency
from gridmatte.inference.inputs import MattingInputs, read_inputs
from gridmatte.inference.matte import Matte
from gridmatte.inference.seeding import predict_with_seeds
from gridmatte.inference.specks import fill_specks
from gridmatte.inference.windows import SPARSE_OVERHEAD_BLOCKS, Estimator, predict_in_windows
from gridmatte.io.decode import ImageLike
from gridmatte.ops.dtypes import get_max_value
from gridmatte.ops.tinted_edges import soften_tinted_edges
from gridmatte.runtime.device import lock_device, select_device
from gridmatte.runtime.parallel import initialize_thread_count
from gridmatte.serialization import hub
from gridmatte.serialization.weights import read_weights
lazy from gridmatte.inference.backends.subject_models import load_subject_models
lazy from gridmatte.inference.backends.vitmatte import VitMatteBackend

_MIN_WINDOW_PIXELS = 128 * 128


class Matter:
    """A loaded network that predicts alpha for images of any size.

    Threads can share an instance, and it can be pickled for a worker process.

    Attributes:
        device: The device that runs the network.
        non_commercial: Whether the weights are marked as for non-commercial use only.
    """

    def __init__(
        self, estimator: Estimator, device: torch.device, non_commercial: bool = False
    ) -> None:
        self._estimator = estimator
        self.device = device
        self.non_commercial = non_commercial
        self.max_window_pixels = WINDOW_PIXELS

    def __getstate__(self) -> bytes:
        # The pickler of multiprocessing would move each tensor to shared memory. That takes a file
        # descriptor for each, overflows a container's /dev/shm, and does not support MPS.
        return pickle.dumps(vars(self))

    @torch.inference_mode(False)
    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    @property
    def module(self) -> torch.nn.Module:
        """The network that `predict` runs, in evaluation mode on `device`.

        `module(image, trimap)` maps `image` (N, 3, H, W) in [0, 1] and `trimap` (N, 1, H, W) of
        0, 0.5 and 1 to float32 alpha (N, 1, H, W), in floating point and differentiably. Hooks
        and changed weights apply to `predict` too. ViTMatte has the interface of transformers.
        """
        return cast("GridBackend | VitMatteBackend", self._estimator).module

    def predict(
        self,
        photo: ImageLike,
        trimap: ImageLike | None = None,
        *,
        mask: ImageLike | None = None,
        band: float = 1.0,
        box: ArrayLike | None = None,
        points: ArrayLike | None = None,
        negative_points: ArrayLike | None = None,
    ) -> Matte:
        """Predict the alpha matte of `photo`.

        The guide is `trimap`, or `mask`, or any of `box`, `points` and `negative_points`. With no
        guide, the main subject is found. Coordinates are pixels of the upright photo.

        Each image is a path, an encoded file as bytes or as a binary file object, a Pillow image,
        an array or a tensor. An array is (H, W), (H, W, 3) RGB or (H, W, 4) RGBA, of uint8, uint16,
        booleans or floats in [0, 1]. A tensor may also be (C, H, W), have a batch axis of size 1,
        and be on any device.

        Args:
            photo: The image. If it has an alpha channel, the result is multiplied by it.
            trimap: Black for background, gray for unknown and white for subject, at the size of
                `photo`. It may also be scribbles on gray.
            mask: Black for background and white for subject, at any resolution.
            band: A positive factor for the width of the unknown band along the outline.
            box: (x0, y0, x1, y1) around the subject. Alpha is 0 outside it.
            points: A list of (x, y) on the subject.
            negative_points: A list of (x, y) off the subject.

        Raises:
            InputError: If an argument is invalid, or if there is no subject.
            WeightsError: If the models that find a subject are needed and cannot be downloaded.
            DeviceError: If the smallest window does not fit in the device's memory.
        """
        initialize_thread_count()
        with lock_device(self.device):
            inputs = read_inputs(photo, trimap, mask, band, box, points, negative_points)
            return self.predict_inputs(inputs)

    def load_subject_models(self) -> None:
        """Download and load the models that find a subject now, and not at their first use."""
        load_subject_models(self.device)

    def predict_inputs(self, inputs: MattingInputs) -> Matte:
        """Run `predict` on decoded and validated `inputs`."""
        trimap = build_trimap(inputs, self.predict_alpha, lambda: load_subject_models(self.device))
        alpha = self.predict_alpha(inputs.image.to_rgb(), trimap)
        if inputs.mask is not None:
            match_mask_translucency(alpha, trimap, inputs.mask)
        if (image_alpha := inputs.image.alpha) is not None:
            alpha *= image_alpha
            alpha /= get_max_value(image_alpha.dtype)
        return Matte(MattingInputs(inputs.image, trimap), alpha)

    def predict_alpha(self, image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
        """Return alpha (H, W) float32 in [0, 1].

        `image` is RGB (H, W, 3), uint8 or uint16. `trimap` is (H, W) uint8 of 0, 128 and 255.
        """
        alpha = self._predict_within_memory(image, fill_specks(trimap))
        soften_tinted_edges(alpha, image, trimap == UNKNOWN)
        return alpha

    def _predict_within_memory(self, image: np.ndarray, trimap: np.ndarray) -> np.ndarray:
        """Run every pass, halving the window size when out of memory."""
        max_pixels = self.max_window_pixels
        while True:
            try:
                return multiscale.predict_coarse_to_fine(
                    self._predict_pass, image, trimap, max_pixels
                )
            except RuntimeError as error:  # only CUDA raises the subclass `OutOfMemoryError`
                if not (isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)):
                    raise
                if max_pixels <= _MIN_WINDOW_PIXELS:
                    hint = "" if self.device.type == "cpu" else ": try device='cpu'"
                    raise DeviceError(
                        f"{self.device} is out of memory{hint}", argument="device"
                    ) from None
                max_pixels //= 2

    def _predict_pass(self, image: np.ndarray, trimap: np.ndarray, max_pixels: int) -> np.ndarray:
        """Return alpha at the resolution of `image`, in windows of at most `max_pixels`."""
        predict = partial(predict_in_windows, self._estimator, image, max_pixels=max_pixels)
        if not isinstance(self._estimator, GridBackend):
            return predict(trimap)
        if self._estimator.supports_sparse_inference:
            predict = partial(predict, overhead_blocks=SPARSE_OVERHEAD_BLOCKS)
        # A second concurrent window needs memory: too much on a GPU, and gigabytes for ViTMatte.
        max_workers = 2 if self.device.type == "cpu" else 1
        return predict_with_seeds(partial(predict, max_workers=max_workers), trimap)


@torch.inference_mode(False)  # parameters created in inference mode could not be trained
def load(
    weights: str | os.PathLike[str] | None = None, device: str | torch.device = "auto"
) -> Matter:
    """Load the default weights, "paper", a weights directory, or `hf://owner/repo[@revision]`.

    `device` is `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for the first usable of CUDA, MPS and
    the CPU.
    """
    initialize_thread_count()
    device = select_device(device, allow_mps=True)
    directory = hub.resolve_weights_directory(weights)
    if hub.read_config(directory).get("model_type") == "vitmatte":
        return Matter(VitMatteBackend(directory, device), device, non_commercial=True)
    stored_weights = read_weights(directory)
    return Matter(
        GridBackend(stored_weights.to_module(), device), device, stored_weights.non_commercial
    )
