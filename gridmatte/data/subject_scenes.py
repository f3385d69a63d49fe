"""Whole scenes with the mask of their main subject, to train the saliency decoder.

Scenes are real photos with their masks, copy-paste composites of one to three subjects, and
backgrounds with no subject.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.core.compositor import composite
from gridmatte.data import layers, synthetic
from gridmatte.data.augmentation.camera import apply_camera_degradations
from gridmatte.data.augmentation.color import jitter_color
from gridmatte.data.datasets.mask_pairs import find_mask_pairs
from gridmatte.data.directory_sampler import DirectorySampler
from gridmatte.data.random_utils import (
    random_color,
    sample_bernoulli,
    sample_key,
    sample_log_uniform,
)
from gridmatte.errors import DataError
from gridmatte.io.annotations import extract_alpha
from gridmatte.io.decode import read_image
from gridmatte.io.files import walk_images
from gridmatte.ops.dtypes import float_to_uint8, to_float32

_SCENE_PROBABILITIES = {"photo": 0.42, "composite": 0.54, "empty": 0.04}
_SUBJECT_COUNT_PROBABILITIES = 0.6, 0.28, 0.12
_RENDERED_PROBABILITY = 0.17
_PLAIN_BACKGROUND_PROBABILITY = 0.1
_FLOOR_PROBABILITY = 0.3  # of a floor or a table in front of the background
_BLUR_PROBABILITY = 0.45
_ROTATION_PROBABILITY = 0.25
_RENDERED_KINDS = "fur", "leaves", "solid", "glass", "nets"
_JITTER_STRENGTH = 0.5
_DIRECTORY_SIZE_EXPONENT = 0.5


def _crop_randomly(rng: Generator, image: np.ndarray, min_scale: float, size: int) -> np.ndarray:
    """Stretch a crop of `min_scale` to 1 times each side to (size, size)."""
    height, width = (max(1, int(side * rng.uniform(min_scale, 1))) for side in image.shape[:2])
    top, left = rng.integers(np.subtract(image.shape[:2], (height, width)) + 1)
    crop = image[top : top + height, left : left + width]
    return cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA).clip(0, 1)


class SubjectSceneGenerator:
    """Generate scenes from `subjects` (image path, mask path) and subject-free `backgrounds`."""

    def __init__(
        self, subjects: Sequence[tuple[Path, Path]], backgrounds: Sequence[Path], size: int
    ) -> None:
        self._subjects, self._backgrounds, self._size = subjects, backgrounds, size
        image_paths = (image_path for image_path, _ in subjects)
        self._subject_sampler = DirectorySampler(image_paths, _DIRECTORY_SIZE_EXPONENT)
        self._background_sampler = DirectorySampler(backgrounds, _DIRECTORY_SIZE_EXPONENT)

    @classmethod
    def from_directories(cls, photos: Path, masks: Path, backgrounds: Path, size: int) -> Self:
        """Pair each mask with the photo that has the same subdirectory and stem."""
        subjects, background_paths = find_mask_pairs(photos, masks), walk_images(backgrounds)
        if not background_paths:
            raise DataError(f"{backgrounds} has no images")
        return cls(subjects, background_paths, size)

    def __call__(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a uint8 image (size, size, 3) and its float32 mask (size, size) in [0, 1]."""
        kind = sample_key(rng, _SCENE_PROBABILITIES)
        if kind == "photo":
            scene = _crop_randomly(rng, np.dstack(self._load_subject(rng)), 0.7, self._size)
            image, mask = scene[..., :3].copy(), scene[..., 3]
        elif kind == "composite":
            image, mask = self._generate_composite(rng)
        else:
            image = _crop_randomly(rng, self._generate_background(rng), 0.2, self._size)
            mask = np.zeros(image.shape[:2], np.float32)
        image = apply_camera_degradations(rng, jitter_color(rng, image, _JITTER_STRENGTH))
        flip = rng.choice([-1, 1])
        return float_to_uint8(image[:, ::flip]), mask[:, ::flip].copy()

    def _load_subject(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        index = self._subject_sampler.sample_index(rng)
        image, mask = map(read_image, self._subjects[index])
        mask.check_same_size(image)
        return to_float32(image.to_rgb()), to_float32(extract_alpha(mask))

    def _load_background(self, rng: Generator) -> np.ndarray:
        index = self._background_sampler.sample_index(rng)
        return to_float32(read_image(self._backgrounds[index]).to_rgb())

    def _generate_background(self, rng: Generator) -> np.ndarray:
        size = self._size
        if sample_bernoulli(rng, _PLAIN_BACKGROUND_PROBABILITY):
            return np.full((size, size, 3), random_color(rng), np.float32)
        background = _crop_randomly(rng, self._load_background(rng), 0.4, size)
        if sample_bernoulli(rng, _BLUR_PROBABILITY):
            background = layers.gaussian_blur(background, sample_log_uniform(rng, 0.6, 4))
        if sample_bernoulli(rng, _FLOOR_PROBABILITY):
            horizon, flatness = int(size * rng.uniform(0.6, 0.9)), rng.random()
            floor = _crop_randomly(rng, self._load_background(rng), 0.1, size)
            floor = layers.gaussian_blur(floor, 2) * (1 - flatness) + random_color(rng) * flatness
            background[horizon:] = floor[horizon:]
        return background

    def _generate_layer(self, rng: Generator) -> np.ndarray:
        """Return a premultiplied float32 RGBA subject in its original frame."""
        if sample_bernoulli(rng, _RENDERED_PROBABILITY):
            texture, kind = float_to_uint8(self._load_background(rng)), rng.choice(_RENDERED_KINDS)
            return to_float32(synthetic.render_foreground(rng, texture, str(kind)))
        image, mask = self._load_subject(rng)
        eroded = cv2.erode(mask, np.ones((3, 3), np.uint8))  # drops the old background's fringe
        alpha = layers.gaussian_blur(eroded, rng.uniform(0.6, 1.5))
        return layers.premultiply(jitter_color(rng, image, _JITTER_STRENGTH), alpha)

    def _position_layer(
        self, rng: Generator, layer: np.ndarray, extent: float, center_x: float
    ) -> np.ndarray:
        """Scale `layer` to the fraction `extent` of the scene, centered at fraction `center_x`.

        A subject that its frame cut at the bottom stays at the bottom.
        """
        size = self._size
        left, top, width, height = cv2.boundingRect((layer[..., 3] > 0.3).view(np.uint8))
        if not width:
            return np.zeros((size, size, 4), np.float32)
        is_cut = top + height >= len(layer) - 1
        crop, scale = layer[top : top + height, left : left + width], extent / max(width, height)
        width, height = (
            max(1, round(size * side * scale * rng.uniform(0.8, 1.15))) for side in (width, height)
        )
        crop = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA)
        is_rotated = not is_cut and sample_bernoulli(rng, _ROTATION_PROBABILITY)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 30) * is_rotated, 1)
        offset_y = (size - height) * (1 if is_cut else rng.beta(3, 1.8))
        matrix[:, 2] += round(center_x * size - width / 2), round(offset_y)
        return cv2.warpAffine(crop, matrix, (size, size))

    def _generate_composite(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        count = 1 + rng.choice(len(_SUBJECT_COUNT_PROBABILITIES), p=_SUBJECT_COUNT_PROBABILITIES)
        subjects = np.zeros((self._size, self._size, 4), np.float32)
        for index in rng.permutation(count):
            extent = rng.uniform(0.35, 1.1) if count == 1 else rng.uniform(0.4, 0.8)
            center_x = 0.1 + 0.8 * (index + 0.5) / count + rng.normal(0, 0.08)
            layer = self._position_layer(rng, self._generate_layer(rng), extent, center_x)
            subjects = layers.composite_over(layer, subjects)
        alpha = layers.extract_alpha(subjects).clip(0, 1)
        background = self._generate_background(rng)
        image = composite(layers.unpremultiply(subjects), background, alpha[..., None])
        return image.clip(0, 1), (alpha * 2).clip(0, 1)  # translucent parts are subject too
