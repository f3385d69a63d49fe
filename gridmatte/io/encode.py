"""Encode gray, RGB and RGBA arrays, and write them to paths or binary file objects."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gridmatte.errors import OutputError
from gridmatte.io.files import write_bytes, write_stream
from gridmatte.io.formats import Destination, check_destination
from gridmatte.io.metadata import Metadata
from gridmatte.io.png import encode_png
from gridmatte.io.tiff import encode_tiff
from gridmatte.ops.dtypes import uint16_to_uint8

# In lossless WebP, `quality` is the compression effort.
_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    "jpg": {"format": "JPEG", "quality": 95, "subsampling": 0},
    "webp": {"format": "WEBP", "lossless": True, "exact": True, "method": 1, "quality": 25},
    "avif": {"format": "AVIF", "quality": 100, "subsampling": "4:4:4", "speed": 8},
}
_LOSSY_WEBP_OPTIONS = {"format": "WEBP"}
_MAX_SIDE_LENGTHS = {"webp": 16383, "jpg": 65500, "avif": 32768, "png": 10**6}
_MAX_JPEG_EXIF_BYTES = 65533


def encode_image(
    pixels: np.ndarray,
    format: str,
    quality: int | None = None,
    profile: bytes | None = None,
    metadata: Metadata | None = None,
) -> list[bytes | memoryview]:
    """Encode `pixels` as consecutive buffers, with the ICC `profile` and `metadata`.

    `pixels` is uint8 or uint16: gray (H, W), RGB (H, W, 3), or RGBA (H, W, 4) with straight alpha.
    Only PNG and TIFF keep 16 bits. `format` and `quality` must pass `formats.check_format`.
    """
    height, width = pixels.shape[:2]
    if max(height, width) > _MAX_SIDE_LENGTHS.get(format, np.inf):
        raise OutputError(
            f"the image is {width}x{height}, but .{format} stores "
            f"at most {_MAX_SIDE_LENGTHS[format]} pixels per side"
        )
    metadata = metadata or Metadata()
    if format == "png":
        return encode_png(pixels, profile, metadata)
    if format == "tif":
        return encode_tiff(pixels, profile, metadata)
    exif = metadata.encode_exif(width, height)
    if format == "jpg" and len(exif) > _MAX_JPEG_EXIF_BYTES:
        raise OutputError(
            f"the EXIF data has {len(exif)} bytes, but JPEG stores at most {_MAX_JPEG_EXIF_BYTES}: "
            "write another format"
        )
    options = _PILLOW_OPTIONS[format]
    if quality is not None:
        options = (_LOSSY_WEBP_OPTIONS if format == "webp" else options) | {"quality": int(quality)}
    buffer = io.BytesIO()  # Pillow's encoders ignore short writes to a file descriptor
    Image.fromarray(uint16_to_uint8(pixels)).save(
        buffer, icc_profile=profile, exif=exif, dpi=metadata.dpi or (0, 0), **options
    )
    return [buffer.getvalue()]


def write_image(
    destination: Destination,
    pixels: np.ndarray,
    profile: bytes | None = None,
    metadata: Metadata | None = None,
    *,
    format: str | None = None,
    quality: int | None = None,
) -> None:
    """Write the result of `encode_image` to a file object, or atomically to a path.

    `format` defaults to that of the extension of `destination`.
    """
    format = check_destination(destination, pixels.shape[2:] == (4,), format, quality)
    parts = encode_image(pixels, format, quality, profile, metadata)
    if isinstance(destination, Path):
        write_bytes(destination, *parts)
    else:
        write_stream(destination, b"".join(parts))
