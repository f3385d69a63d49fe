"""Strongly augmented samples, for the default preset."""

from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from gridmatte.data import layers
from gridmatte.data.augmentation import geometry
from gridmatte.data.augmentation.background import BACKGROUND_TRANSFORMS, BackgroundContext
from gridmatte.data.augmentation.camera import apply_camera_degradations
from gridmatte.data.augmentation.color import composite_random_gamma, jitter_color
from gridmatte.data.augmentation.foreground import HARMONIZATION_TRANSFORMS, apply_random_defocus
from gridmatte.data.augmentation.pipeline import RandomApply, apply_transforms
from gridmatte.data.augmentation.trimaps import generate_random_trimap
from gridmatte.data.random_utils import sample_bernoulli, sample_log_uniform
from gridmatte.data.sample_generation.backgrounds import generate_studio_background
from gridmatte.data.sample_generation.base import Sample, SampleGenerator
from gridmatte.data.sample_generation.patches import Patch
from gridmatte.ops.dtypes import to_float32
from gridmatte.ops.morphology import distance_transform

# A wide trimap takes knowledge of objects to resolve, so real subjects get more of them. "pasted"
# and "in place" are model-labelled subjects, and "other" is rendered or has true alpha.
WIDE_TRIMAP_PROBABILITIES = {"other": 0.05, "pasted": 0.3, "in place": 0.4}

# A model-labelled subject stays near its natural colors and orientation, and has its own defocus.
_PASTED_JITTER_STRENGTH = 0.6
_PASTED_DEFOCUS_PROBABILITY = 0.4  # of passing through `apply_random_defocus`
_LABELLED_ANGLE_STD = 0.4  # in radians

# A label is reliable this many pixels inside its opaque and its transparent regions.
_MIN_RELIABLE_DISTANCE = 1.5
_MIN_OPAQUE_ALPHA, _MAX_TRANSPARENT_ALPHA = 0.97, 0.01

_NATIVE_SCALE_PROBABILITY = 0.6  # resampling softens edges, and some must stay sharp
_MERGE_PROBABILITY = 0.1
_MAX_MERGED_COVERAGE = 0.85  # a merge with a higher mean alpha is discarded
_STUDIO_BACKGROUND_PROBABILITY = 0.12

COMPOSITE_TRANSFORMS = (
    RandomApply(partial(jitter_color, strength=0.7), probability=0.5),
    RandomApply(apply_camera_degradations, probability=1),
)


def _crop_patch(rng: Generator, patch: Patch, size: int) -> np.ndarray:
    """Return a crop around an edge of `patch`: float32 RGBA (size, size, 4) in [0, 1].

    The border is reflected, so a subject that its photo's frame cut gets no outline there.
    """
    center = geometry.sample_edge_point(rng, layers.extract_alpha(patch.pixels))
    is_native_scale = sample_bernoulli(rng, _NATIVE_SCALE_PROBABILITY)
    zoom = 1.0 if is_native_scale else sample_log_uniform(rng, 0.7, 1.6)
    if is_native_scale or patch.has_background:
        angle = 0.0
    elif patch.is_model_labelled:
        angle = rng.normal(0, _LABELLED_ANGLE_STD)
    else:
        angle = geometry.sample_angle(rng)
    return to_float32(geometry.affine_crop(rng, patch.pixels, size, center, zoom, angle))


def _compute_reliable_mask(alpha: np.ndarray) -> np.ndarray:
    """Return float32 (S, S): 0 on and next to the soft edge of a model's `alpha`, and else 1."""
    distance = np.maximum(
        distance_transform(alpha > _MIN_OPAQUE_ALPHA),
        distance_transform(alpha < _MAX_TRANSPARENT_ALPHA),
    )
    return (distance > _MIN_RELIABLE_DISTANCE).astype(np.float32)


def _generate_photo_sample(rng: Generator, crop: np.ndarray, is_model_labelled: bool) -> Sample:
    """Return a sample of `crop`, float32 (S, S, 4): a photo with its own background, and alpha."""
    alpha = layers.extract_alpha(crop)
    color = jitter_color(rng, cv2.cvtColor(crop, cv2.COLOR_RGBA2RGB), strength=0.5)
    image = apply_camera_degradations(rng, color)
    wide_probability = WIDE_TRIMAP_PROBABILITIES["in place" if is_model_labelled else "other"]
    trimap = generate_random_trimap(rng, alpha, wide_probability)
    loss_mask = _compute_reliable_mask(alpha) if is_model_labelled else np.ones_like(alpha)
    return Sample(image, trimap, alpha, color, color, loss_mask)


class AugmentedSampleGenerator(SampleGenerator):
    """Merged and recolored foregrounds, hard backgrounds, random trimaps and camera artifacts."""

    def _generate_sample(self, rng: Generator, sample_index: int, size: int) -> Sample:
        patch = self._sample_patch(rng, sample_index)
        layer = _crop_patch(rng, patch, size)
        if patch.has_background:
            return _generate_photo_sample(rng, layer, patch.is_model_labelled)

        is_pasted = patch.is_model_labelled
        sample_layer = partial(self._sample_layer, rng, sample_index, size)
        if sample_bernoulli(rng, _MERGE_PROBABILITY):
            merged = layers.composite_over(layer, sample_layer())
            layer = merged if layers.extract_alpha(merged).mean() < _MAX_MERGED_COVERAGE else layer
        if not is_pasted or sample_bernoulli(rng, _PASTED_DEFOCUS_PROBABILITY):
            layer = apply_random_defocus(rng, layer)
        alpha = layers.extract_alpha(layer)
        jitter_strength = _PASTED_JITTER_STRENGTH if is_pasted else 1.0
        foreground = jitter_color(rng, layers.unpremultiply(layer), jitter_strength)

        background = self._sample_background(rng, sample_index, size)
        context = BackgroundContext(alpha, sample_layer)
        background = apply_transforms(rng, BACKGROUND_TRANSFORMS, background, context)
        foreground = apply_transforms(rng, HARMONIZATION_TRANSFORMS, foreground, background, alpha)

        image = composite_random_gamma(rng, foreground, background, alpha)
        image = apply_transforms(rng, COMPOSITE_TRANSFORMS, image)
        wide_probability = WIDE_TRIMAP_PROBABILITIES["pasted" if is_pasted else "other"]
        trimap = generate_random_trimap(rng, alpha, wide_probability)
        return Sample(image, trimap, alpha, foreground, background, np.ones_like(alpha))

    def _sample_patch(self, rng: Generator, sample_index: int) -> Patch:
        return self._patch_caches[self._sample_dataset_index(rng)].sample_item(rng, sample_index)

    def _sample_layer(self, rng: Generator, sample_index: int, size: int) -> np.ndarray:
        """Return another premultiplied foreground, or zeros if its patch has a background."""
        patch = self._sample_patch(rng, sample_index)
        return _crop_patch(rng, patch, size) * np.float32(not patch.has_background)

    def _sample_background(self, rng: Generator, sample_index: int, size: int) -> np.ndarray:
        if sample_bernoulli(rng, _STUDIO_BACKGROUND_PROBABILITY):
            return generate_studio_background(rng, size)
        image = self._background_cache.sample_item(rng, sample_index)
        return to_float32(geometry.random_affine_crop(rng, image, size, max_zoom=2.5))
