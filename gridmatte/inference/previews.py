"""Encoded sRGB thumbnails of photos and cut-outs, for the report of `apply`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gridmatte.config import UNKNOWN
from gridmatte.inference.certainty import compute_certainty
from gridmatte.inference.inputs import MattingInputs
from gridmatte.io.color_profiles import convert_colors
from gridmatte.io.decoded_image import DecodedImage
from gridmatte.io.encode import encode_image
from gridmatte.ops.dtypes import uint16_to_uint8
from gridmatte.ops.resize import compute_thumbnail_shape, resize_image
lazy from gridmatte.inference.matte import Matte

_THUMBNAIL_SIZE = 360  # of the longer side, in pixels
_THUMBNAIL_QUALITY = 75


class Preview(NamedTuple):
    """Thumbnails as WebP files, or None where there is no image."""

    photo: bytes | None
    cutout: bytes | None
    certainty: float | None = None


def _reduce_image(image: DecodedImage) -> DecodedImage:
    """Return `image` as 8-bit sRGB at thumbnail size, with no metadata."""
    shape = compute_thumbnail_shape(image.pixels.shape, _THUMBNAIL_SIZE)
    pixels = replace(image, pixels=uint16_to_uint8(resize_image(image.pixels, shape))).to_rgb()
    if image.profile:
        pixels = convert_colors(pixels, image.profile, None, pixels.dtype)
    alpha = None if image.alpha is None else uint16_to_uint8(resize_image(image.alpha, shape))
    return DecodedImage(image.name, pixels, alpha)


def encode_thumbnail(image: DecodedImage) -> bytes:
    """Return a WebP thumbnail of `image`, with its transparency."""
    reduced = _reduce_image(image)
    pixels = reduced.pixels if reduced.alpha is None else np.dstack([reduced.pixels, reduced.alpha])
    return b"".join(encode_image(pixels, "webp", _THUMBNAIL_QUALITY))


def render_preview(image: DecodedImage, alpha: np.ndarray) -> Preview:
    """Return the preview of `image` and its float32 matte `alpha` (H, W).

    The cut-out is not cropped, so that it lines up with the photo.
    """
    reduced = _reduce_image(image)
    shape = reduced.pixels.shape[:2]
    inputs = MattingInputs(reduced, np.full(shape, UNKNOWN, np.uint8))
    cutout = Matte(inputs, resize_image(alpha, shape)).to_bytes("webp", quality=_THUMBNAIL_QUALITY)
    return Preview(encode_thumbnail(reduced), cutout, compute_certainty(image.to_rgb(), alpha))
