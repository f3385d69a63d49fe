"""The alpha matte of one image, and the cut-out and composites that are derived from it."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

import cv2
import numpy as np

from gridmatte.config import WINDOW_PIXELS
from gridmatte.core.compositor import composite
from gridmatte.errors import InputError
from gridmatte.inference.background import Background, render_background
from gridmatte.inference.cropping import extract_region, select_region
from gridmatte.inference.inputs import MattingInputs
from gridmatte.inference.windows import BLOCK_SIZE, Box, plan_windows
from gridmatte.io.encode import write_image
from gridmatte.io.formats import check_destination
from gridmatte.ops.dtypes import float_to_uint, get_max_value, to_float32
from gridmatte.ops.foreground import COARSE_STRIDE, estimate_coarse_colors, estimate_foreground

_CHUNK_PIXELS = 1 << 18
_FOREGROUND_WINDOW_PIXELS = WINDOW_PIXELS // 4


def _split_rows(shape: tuple[int, ...]) -> list[slice]:
    """Split the rows of an image of `shape` into chunks, so that temporary arrays stay small."""
    row_count = max(1, _CHUNK_PIXELS // shape[1])
    return [slice(top, top + row_count) for top in range(0, shape[0], row_count)]


class SaveOptions(TypedDict, total=False):
    """The keyword-only arguments of `Matte.save`."""

    background: Background | None
    alpha_only: bool
    crop: bool
    margin: float
    quality: int | None
    keep_exif: bool


class Matte:
    """The result of `Matter.predict`.

    The methods return uint8 arrays, or uint16 arrays if the photo has more than 8 bits. With
    `crop=True`, a result is trimmed to the subject, plus `margin` percent of the subject's longer
    side, from 0 to 100, on each side where the photo's edge does not cut the subject.

    Attributes:
        alpha: (H, W) float32 in [0, 1].
        trimap: (H, W) uint8 of 0, 128 and 255: the trimap that was used.
    """

    def __init__(self, inputs: MattingInputs, alpha: np.ndarray) -> None:
        assert inputs.trimap is not None
        self.alpha = alpha
        self.trimap = inputs.trimap
        self._image = inputs.image

    def grey(self, *, crop: bool = False, margin: float = 0) -> np.ndarray:
        """Return alpha (H, W), rounded to the photo's integer type."""
        region = select_region(self.alpha, crop, margin)
        gray = np.empty(self.alpha.shape, self._image.pixels.dtype)
        for rows in _split_rows(gray.shape):
            gray[rows] = float_to_uint(self.alpha[rows], gray.dtype)
        return extract_region(gray, region)

    def cutout(self, *, crop: bool = False, margin: float = 0) -> np.ndarray:
        """Return RGBA (H, W, 4) with straight alpha, and estimated foreground colors.

        Opaque pixels keep the photo's values. Transparent ones are black, so that the result does
        not contain the old background.
        """
        region = select_region(self.alpha, crop, margin)
        rgb, gray = self._image.to_rgb(), self.grey()
        cutout = np.zeros((*gray.shape, 4), gray.dtype)
        for rows in _split_rows(gray.shape):
            is_visible = (gray[rows] > 0).view(np.uint8)
            cv2.copyTo(cv2.cvtColor(rgb[rows], cv2.COLOR_RGB2RGBA), is_visible, cutout[rows])
        cv2.insertChannel(gray, cutout, 3)

        # Where only the photo's own alpha is below 1, its colors are already the foreground's.
        max_alpha = get_max_value(gray.dtype) if self._image.alpha is None else self._image.alpha
        self._write_foreground(cutout, rgb, (gray > 0) & (gray < max_alpha))
        return extract_region(cutout, region)

    def _write_foreground(self, cutout: np.ndarray, rgb: np.ndarray, mask: np.ndarray) -> None:
        """Write colors estimated from `rgb` (H, W, 3) to `cutout` where `mask` (H, W) is true."""
        strided = np.s_[::COARSE_STRIDE, ::COARSE_STRIDE]
        prior = estimate_coarse_colors(to_float32(rgb[strided]), self.alpha[strided].copy())
        for box in plan_windows(mask, _FOREGROUND_WINDOW_PIXELS):
            window = box.expand(BLOCK_SIZE // 2, mask.shape)
            rows, columns = Box(*(-(-side // COARSE_STRIDE) for side in window)).slices
            foreground = estimate_foreground(
                to_float32(rgb[window.slices]), self.alpha[window.slices], prior[:, rows, columns]
            )
            y, x = np.nonzero(mask[box.slices])
            colors = foreground[box.get_relative_slices(window)][y, x]
            cutout[box.slices][y, x, :3] = float_to_uint(colors, cutout.dtype)

    def composite(
        self, background: Background, *, crop: bool = False, margin: float = 0
    ) -> np.ndarray:
        """Return RGB (H, W, 3): the cut-out composited on `background`.

        `background` is an image, a CSS color, an (r, g, b) tuple in [0, 255], or "blur" for the
        photo's own background, blurred.
        """
        region = select_region(self.alpha, crop, margin)
        background_pixels = render_background(background, self._image, self.alpha, region)
        cutout = self.cutout()
        result = np.empty(background_pixels.shape, cutout.dtype)
        for rows in _split_rows(result.shape):
            bottom = min(region.top + rows.stop, region.bottom)
            chunk = region._replace(top=region.top + rows.start, bottom=bottom)
            foreground = cv2.cvtColor(extract_region(cutout, chunk), cv2.COLOR_RGBA2RGB)
            alpha = cv2.merge([extract_region(self.alpha, chunk)] * 3)
            result[rows] = np.rint(composite(foreground, background_pixels[rows], alpha))
        return result

    def save(
        self,
        path: str | os.PathLike[str] | io.Writer[bytes],
        format: str | None = None,
        *,
        background: Background | None = None,
        alpha_only: bool = False,
        crop: bool = False,
        margin: float = 0,
        quality: int | None = None,
        keep_exif: bool = False,
    ) -> None:
        """Write the cut-out to `path`. The arguments are checked before anything is computed.

        Args:
            path: A path, which is replaced atomically, or a binary file object, which stays open.
            format: "png", "jpg", "webp", "avif" or "tif". The default is the extension of `path`.
            background: Write `composite(background)`.
            alpha_only: Write `grey()`.
            crop: Trim the result to the subject.
            margin: The space around the cropped subject, in percent of its longer side.
            quality: From 1 to 100, for JPEG, WebP and AVIF. It makes WebP lossy.
            keep_exif: Copy all of the photo's EXIF data, including its GPS position.

        Raises:
            InputError: If an argument is invalid.
            OutputError: If the result cannot be written to `path`, or in `format`.
        """
        if alpha_only and background is not None:
            raise InputError(
                "alpha_only=True requires background=None, "
                f"got background of type {type(background).__name__}"
            )
        destination = Path(path) if isinstance(path, str | os.PathLike) else path
        check_destination(destination, not alpha_only and background is None, format, quality)
        if alpha_only:
            pixels = self.grey(crop=crop, margin=margin)
        elif background is None:
            pixels = self.cutout(crop=crop, margin=margin)
        else:
            pixels = self.composite(background, crop=crop, margin=margin)
        profile = None if alpha_only else self._image.profile
        metadata = replace(self._image.metadata, keep_exif=keep_exif)
        write_image(destination, pixels, profile, metadata, format=format, quality=quality)

    def to_bytes(self, format: str = "png", **options: Unpack[SaveOptions]) -> bytes:
        """Return the file that `save` writes for `format` and the keyword arguments `options`."""
        buffer = io.BytesIO()
        self.save(buffer, format, **options)
        return buffer.getvalue()
