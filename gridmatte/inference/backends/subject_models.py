"""Download and load the models that find a subject: DINOv2 with its decoder, and SAM 2.1."""

import logging
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file
from torch.nn import functional as F

from gridmatte.core.networks.saliency import SaliencyDecoder
from gridmatte.errors import WeightsError
from gridmatte.inference.backends.dinov2 import Dinov2Backend
from gridmatte.inference.backends.sam import MASK_SIZE, SamBackend
from gridmatte.inference.guidance.subject import SubjectModels
from gridmatte.serialization import hub
from gridmatte.serialization.networks import create_meta_module

SALIENCY_FILE = "saliency.safetensors"  # beside the bundled weights


class PinnedModel(NamedTuple):
    """A model on the Hugging Face Hub, at a fixed commit."""

    repository: str
    revision: str
    megabytes: int


DINOV2 = PinnedModel("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88)
SAM = PinnedModel("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", 156)

_load_lock = Lock()


def fetch_model(model: PinnedModel) -> Path:
    """Return the directory of `model` in the Hub's cache, after downloading it if needed."""
    fetch_file = partial(hub.fetch_file, model.repository, revision=model.revision)
    try:
        fetch_file(hub.CONFIG_FILE)  # if offline, fail before announcing a download
        if not try_to_load_from_cache(model.repository, hub.WEIGHTS_FILE, revision=model.revision):
            message = "downloading %s (%d MB) to find subjects; later runs work offline"
            logging.getLogger(__name__).warning(message, model.repository, model.megabytes)
        return fetch_file(hub.WEIGHTS_FILE).parent
    except WeightsError as error:
        raise WeightsError(
            f"cannot find the subject: {error}. To work offline, give a full trimap= or a mask=",
            argument="trimap mask",
        ) from error


@cache
@torch.inference_mode(False)  # every thread uses the models, whatever the mode of the first
def _load_models(device: torch.device) -> SubjectModels:
    directories = fetch_model(DINOV2), fetch_model(SAM)
    extract_features = Dinov2Backend(directories[0], device)
    sam = SamBackend(directories[1], device)
    # Random initialization would draw from the host's generator.
    decoder = create_meta_module(SaliencyDecoder)
    state = load_file(hub.resolve_weights_directory(None) / SALIENCY_FILE)
    decoder.load_state_dict(state, assign=True)
    decoder.eval().requires_grad_(False).to(device, torch.float32)

    def predict_saliency(image: np.ndarray) -> tuple[np.ndarray, float]:
        logits, presence_logits = decoder(extract_features(image))
        saliency = F.interpolate(logits, MASK_SIZE, mode="bicubic").sigmoid()
        return saliency[0, 0].cpu().numpy(), presence_logits.sigmoid().item()

    return SubjectModels(
        predict_saliency, lambda image: partial(sam.predict_masks, sam.encode_image(image))
    )


def load_subject_models(device: torch.device) -> SubjectModels:
    """Return the models on `device`. They are loaded once for each process."""
    with _load_lock:
        return _load_models(device)
