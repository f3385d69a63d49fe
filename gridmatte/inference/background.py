"""Prepare a replacement background: a color, an image that covers the photo, or a blur."""

import os
from dataclasses import replace

import cv2
import numpy as np
from PIL import ImageColor

from gridmatte.errors import InputError
from gridmatte.inference.cropping import extract_region
from gridmatte.inference.windows import Box
from gridmatte.io.color_profiles import convert_colors
from gridmatte.io.decode import ImageLike, read_image
from gridmatte.io.decoded_image import DecodedImage
from gridmatte.ops.blur import blur_background
from gridmatte.ops.dtypes import convert_bit_depth, get_max_value
from gridmatte.ops.resize import resize_image

Background = ImageLike | tuple[int, int, int] | DecodedImage
BLUR = "blur"


def is_blur(background: object) -> bool:
    """Return whether `background` is the keyword for the photo's own background, blurred."""
    return isinstance(background, str) and background == BLUR


def render_background(
    background: Background, image: DecodedImage, alpha: np.ndarray, region: Box
) -> np.ndarray:
    """Return RGB (H, W, 3) for `region` of `image`, whose matte is `alpha`. It may be read-only."""
    if is_blur(background):
        blurred = blur_background(composite_on_white(image).to_rgb(), alpha)
        return extract_region(blurred, region, cv2.BORDER_REFLECT)
    shape = region.height, region.width
    return resize_to_cover(read_background(background), image, shape)


def read_background(background: Background) -> DecodedImage:
    """Decode `background` to an opaque image. A color becomes a single pixel.

    A string is a path if that file exists, and otherwise a CSS color. A tuple is RGB in [0, 255].
    An image with transparency is composited on white.
    """
    if isinstance(background, str) and not os.path.isfile(background):
        try:
            red, green, blue = ImageColor.getrgb(background)[:3]
        except ValueError as error:
            raise InputError(
                f"the background {background} is not a file, a colour such as #00b140, or {BLUR}"
            ) from error
        background = red, green, blue
    if isinstance(background, tuple):
        background = np.array([[background]])
    if not isinstance(background, DecodedImage):
        background = read_image(background, "background")
    return composite_on_white(background)


def composite_on_white(image: DecodedImage) -> DecodedImage:
    """Return `image` without its alpha channel, so that hidden colors do not show."""
    if image.alpha is None:
        return image
    # alpha * color + (1 - alpha) = 1 - alpha * (1 - color), which needs no float copy.
    scale = 1 / get_max_value(image.alpha.dtype)
    inverted = cv2.multiply(~image.to_rgb(), cv2.merge([image.alpha] * 3), scale=scale)
    return replace(image, pixels=cv2.bitwise_not(inverted), alpha=None)


def resize_to_cover(
    background: DecodedImage, image: DecodedImage, shape: tuple[int, int]
) -> np.ndarray:
    """Center-crop and resize `background` to RGB (H, W, 3), which may be a read-only view.

    The result has the height and width in `shape`, and the ICC profile and dtype of `image`.
    """
    pixels = background.to_rgb()
    if background.profile != image.profile:
        pixels = convert_colors(pixels, background.profile, image.profile, image.pixels.dtype)
    pixels = convert_bit_depth(pixels, image.pixels.dtype)
    scale = min(np.divide(pixels.shape[:2], shape))
    height, width = (max(1, round(side * scale)) for side in shape)
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    crop = pixels[top : top + height, left : left + width]
    return np.broadcast_to(crop, (*shape, 3)) if crop.size == 3 else resize_image(crop, shape)
