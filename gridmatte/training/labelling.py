"""Self-training labels: the alpha of a photo's subject, predicted from its mask in two passes.

The first pass sees the mirrored photo. Where it finds hair or fur, the second gets a wider band.
The mean difference between the two, their disagreement, measures how unreliable the label is.
"""

import math
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from gridmatte.config import BACKGROUND, FOREGROUND, UNKNOWN
from gridmatte.data.datasets.labelled_sets import MANIFEST_NAME, LabelledSet
from gridmatte.data.datasets.mask_pairs import find_mask_pairs
from gridmatte.errors import DataError, NoSubjectError, OutputError
from gridmatte.inference.background import composite_on_white
from gridmatte.inference.guidance.subject import find_subject_mask
from gridmatte.inference.guidance.trimap_refinement import AlphaPredictor
from gridmatte.inference.inputs import MattingInputs, read_inputs
from gridmatte.inference.matte import Matte
from gridmatte.inference.predictor import Matter
from gridmatte.io.decoded_image import DecodedImage
from gridmatte.io.encode import write_image
from gridmatte.io.files import walk_images
from gridmatte.ops.dtypes import uint16_to_uint8
from gridmatte.ops.morphology import distance_transform, label_components
from gridmatte.ops.resize import compute_bounded_shape, resize_image
from gridmatte.ops.trimap import mask_to_trimap
lazy from gridmatte.inference.backends.subject_models import load_subject_models

_MAX_PIXELS = 1_000_000
_MIN_ISLAND_FRACTION, _MIN_HOLE_FRACTION = 0.001, 0.0002  # of the mask's area
_SOFT_ALPHA_MARGIN = 0.04  # from 0 and from 1
_SOFT_AREA_KERNEL_SIZE = 11, 11
_MIN_SOFT_FRACTION = 0.42  # of the kernel, which the edge of a solid object does not reach
_OUTWARD_GROWTH, _INWARD_GROWTH = 0.03, 0.01  # of the band, relative to sqrt(height * width)
_ALPHA_NOISE_FLOOR = 0.012  # values this near to 0 or 1 become exact


class LabellingJob(NamedTuple):
    name: str  # in the labelled set
    photo_path: Path
    mask_path: Path | None  # None to find the main subject


def plan_jobs(photos: Path, masks: Path | None, output: Path) -> list[LabellingJob]:
    """Return a job for each of `masks`, or else of `photos`, except the files below `output`.

    They are ordered by hash, so that an interrupted run covers every subdirectory.
    """
    pairs = find_mask_pairs(photos, masks) if masks else [(p, None) for p in walk_images(photos)]
    resolved_output = output.resolve()
    jobs = [
        LabellingJob(photo.relative_to(photos).with_suffix("").as_posix(), photo, mask)
        for photo, mask in pairs
        if not photo.resolve().is_relative_to(resolved_output)
    ]
    if not jobs:
        raise DataError(f"{photos} has no images outside {output}")
    name, count = Counter(job.name for job in jobs).most_common(1)[0]
    if count > 1:
        raise DataError(f"{masks or photos} has {count} images named {name}.*: keep one")
    return sorted(jobs, key=lambda job: zlib.crc32(ascii(job.name).encode()))


def open_labelled_set(directory: Path) -> LabelledSet:
    """Return the set in `directory`, which is created if the directory is new or empty."""
    labelled_set = LabelledSet(directory)
    if not labelled_set.manifest_path.exists():
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise OutputError(f"{directory} is not an empty directory, and has no {MANIFEST_NAME}")
        directory.mkdir(parents=True, exist_ok=True)
        labelled_set.manifest_path.touch()
    return labelled_set


def _remove_specks(mask: np.ndarray) -> np.ndarray:
    """Return the uint8 `mask` (H, W) as 0 and 255, without its tiny islands and holes."""

    def remove_small_components(region: np.ndarray, min_fraction: float) -> np.ndarray:
        labels = label_components(region)
        return region & (np.bincount(labels.ravel()) >= min_fraction * region.size)[labels]

    subject = remove_small_components(mask >= UNKNOWN, _MIN_ISLAND_FRACTION)
    return ~remove_small_components(~subject, _MIN_HOLE_FRACTION) * np.uint8(FOREGROUND)


def _widen_soft_areas(trimap: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the uint8 `trimap` with more unknown pixels where `alpha` is soft over an area."""
    is_soft = (alpha > _SOFT_ALPHA_MARGIN) & (alpha < 1 - _SOFT_ALPHA_MARGIN)
    soft_fraction = cv2.blur(is_soft.astype(np.float32), _SOFT_AREA_KERNEL_SIZE)
    distance = distance_transform(soft_fraction <= _MIN_SOFT_FRACTION) / math.sqrt(trimap.size)
    growth = np.where(trimap == BACKGROUND, _OUTWARD_GROWTH, _INWARD_GROWTH)
    return np.where(distance < growth, np.uint8(UNKNOWN), trimap)


def predict_label(
    predict_alpha: AlphaPredictor, image: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the cut-out, straight uint8 RGBA (H, W, 4), and its disagreement in [0, 1].

    `image` is uint8 RGB (H, W, 3), and `mask` is uint8 of any size, with 255 for the subject.
    Raise NoSubjectError if the result has no outline.
    """
    trimap = mask_to_trimap(_remove_specks(mask), image.shape)
    first_alpha = cv2.flip(predict_alpha(cv2.flip(image, 1), cv2.flip(trimap, 1)), 1)
    wide_trimap = _widen_soft_areas(trimap, first_alpha)
    alpha = predict_alpha(image, wide_trimap)
    disagreement = cv2.mean(abs(alpha - first_alpha), (trimap == UNKNOWN).view(np.uint8))[0]
    alpha = ((alpha - _ALPHA_NOISE_FLOOR) / (1 - 2 * _ALPHA_NOISE_FLOOR)).clip(0, 1)
    if not alpha.min() < 0.5 < alpha.max():
        raise NoSubjectError("the predicted alpha has no outline")
    matte = Matte(MattingInputs(DecodedImage("photo", image), wide_trimap), alpha)
    return matte.cutout(), disagreement


def run_job(matter: Matter, job: LabellingJob, labelled_set: LabelledSet) -> None:
    """Label the photo of `job`, reduced to at most 1 MP, and add it to `labelled_set`."""
    inputs = read_inputs(job.photo_path, mask=job.mask_path)
    image = composite_on_white(inputs.image).to_rgb()
    image = uint16_to_uint8(resize_image(image, compute_bounded_shape(image.shape, _MAX_PIXELS)))
    try:
        if inputs.mask is None:
            assert inputs.prompt is not None
            mask = find_subject_mask(load_subject_models(matter.device), image, inputs.prompt)
        else:
            mask = resize_image(inputs.mask, compute_bounded_shape(inputs.mask.shape, _MAX_PIXELS))
        cutout, disagreement = predict_label(matter.predict_alpha, image, mask)
    except NoSubjectError:
        labelled_set.append_entry(job.name, None)
        return
    write_image(labelled_set.get_photo_path(job.name), image, inputs.image.profile)
    write_image(labelled_set.get_cutout_path(job.name), cutout, inputs.image.profile)
    labelled_set.append_entry(job.name, round(disagreement, 6))
