"""Decode and encode TIFF files at every bit depth, with tifffile."""

import io
import math
import struct
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
lazy import tifffile
lazy from tifffile import EXTRASAMPLE, PHOTOMETRIC

from gridmatte.errors import InputError
from gridmatte.io.color_profiles import convert_cmyk, convert_lab
from gridmatte.io.exif import PARSE_ERRORS, embed_tiff_exif, extract_tiff_exif, skip_malformed_exif
from gridmatte.io.metadata import Metadata
from gridmatte.io.samples import scale_samples
from gridmatte.ops.dtypes import get_max_value

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PIXEL_TAGS = (
    *(Tag.BitsPerSample, Tag.SampleFormat, Tag.ExtraSamples),
    *(Tag.ColorMap, Tag.InterColorProfile),
)


def read_tags(page: tifffile.TiffPage) -> tuple[dict[Any, Any], dict[int, Any]]:
    """Return the tags of `page` in the forms of Pillow's `Image.info` and `Image.getexif()`."""
    get_value = page.tags.valueof
    exif = {tag: get_value(tag) for tag in (Tag.Orientation, Tag.ResolutionUnit)}
    for tag in (Tag.Artist, Tag.Copyright):
        if isinstance(text := get_value(tag), str):
            exif[tag] = text.encode()
    for tag in (Tag.XResolution, Tag.YResolution):
        match get_value(tag):
            case (numerator, denominator) if denominator:
                exif[tag] = numerator / denominator
    is_converted = page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
    info = {
        "xmp": get_value(Tag.XMLPacket),
        "icc_profile": None if is_converted else page.iccprofile,
        "tiff_exif": _read_exif_block(page),
    }
    return info, {tag: value for tag, value in exif.items() if value is not None}


def _read_exif_block(page: tifffile.TiffPage) -> bytes:
    tags = Image.Exif()
    tags.endian, tags.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
    # For a file in memory, Pillow expects `fileno` to raise what IOBase does. tifffile's does not.
    handle, fileno = page.parent.filehandle, io.IOBase().fileno
    file = SimpleNamespace(read=handle.read, seek=handle.seek, tell=handle.tell, fileno=fileno)
    with suppress(*PARSE_ERRORS):
        tags.load_from_fp(cast(BinaryIO, file), page.offset)
    return extract_tiff_exif(tags)


def decode_page(
    page: tifffile.TiffPage, name: str, ignore_metadata: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the samples of `page`, and its palette indices (H, W) uint8 or None.

    Samples are (H, W, C) uint8 or uint16: gray or RGB, then any straight alpha. With
    `ignore_metadata`, CMYK is converted without its ICC profile.
    """
    color_count = _count_color_channels(page, name)
    _check_tags(page)
    _check_segments(page)
    planes = page.asarray(squeeze=False)[:, 0]  # (planar samples, H, W, interleaved samples)
    stored = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
    # tifffile has already scaled unequal depths, such as RGB565, to the dtype.
    bit_depth = page.bitspersample if isinstance(page.bitspersample, int) else 8 * stored.itemsize

    alpha_channels = [
        (index, extra_sample)
        for index, extra_sample in enumerate(
            page.extrasamples or [EXTRASAMPLE.UNASSALPHA],
            color_count,  # OpenCV omits the tag
        )
        if extra_sample != EXTRASAMPLE.UNSPECIFIED and index < stored.shape[2]
    ]
    alpha_index, alpha_type = alpha_channels[0] if alpha_channels else (None, None)
    if alpha_index in (None, color_count):
        stored = stored[..., : color_count + len(alpha_channels[:1])]
    else:
        stored = stored[..., [*range(color_count), alpha_index]]

    samples = scale_samples(stored, bit_depth, name)
    color, alpha = samples[..., :color_count], samples[..., color_count:]
    if alpha_type == EXTRASAMPLE.ASSOCALPHA:
        straight = cv2.divide(color, alpha.repeat(color_count, 2), scale=get_max_value(color.dtype))
        color[:] = straight.reshape(color.shape)

    indices = None
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            color = ~color
        case PHOTOMETRIC.SEPARATED:
            color = convert_cmyk(color, None if ignore_metadata else page.iccprofile)
        case PHOTOMETRIC.CIELAB:
            color = convert_lab(color)
        case PHOTOMETRIC.PALETTE:
            indices = stored[..., 0].astype(color.dtype)
            color = _get_palette(page, color.dtype)[indices]
        case _:
            return samples, None
    pixels = np.dstack([color, alpha]) if alpha.size else color
    return pixels, indices if color.dtype == np.uint8 else None


def _check_tags(page: tifffile.TiffPage) -> None:
    """Raise if tifffile skipped one of `_PIXEL_TAGS`, as it does when the value is cut off."""
    file, layout = page.parent.filehandle, page.parent.tiff
    file.seek(page.offset)
    (tag_count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    for _ in range(tag_count):
        (code,) = struct.unpack_from(layout.byteorder + "H", file.read(layout.tagsize))
        if code in _PIXEL_TAGS and code not in page.tags:
            raise EOFError(f"the value of the tag {Tag(code).name} is missing")


def _check_segments(page: tifffile.TiffPage) -> None:
    """Raise if strips or tiles are missing or cut short, which tifffile may fill with zeros."""
    segment_ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    if len(segment_ends) < math.prod(page.chunked) or (
        page.compression != tifffile.COMPRESSION.NONE
        and max(segment_ends) > page.parent.filehandle.size
    ):
        raise EOFError("strips or tiles are missing")


def _count_color_channels(page: tifffile.TiffPage, name: str) -> int:
    color_count = {
        PHOTOMETRIC.MINISBLACK: 1,
        PHOTOMETRIC.MINISWHITE: 1,
        PHOTOMETRIC.PALETTE: 1,
        PHOTOMETRIC.RGB: 3,
        PHOTOMETRIC.CIELAB: 3,
        PHOTOMETRIC.SEPARATED: 4,
    }.get(PHOTOMETRIC(page.photometric))
    if color_count is None or page.samplesperpixel < color_count:
        raise InputError(
            f"{name}: TIFF color space {PHOTOMETRIC(page.photometric).name} with "
            f"{page.samplesperpixel} channels is not supported: "
            "expected gray, palette, RGB, YCbCr, CMYK or CIELAB"
        )
    return color_count


def _get_palette(page: tifffile.TiffPage, dtype: np.dtype[Any]) -> np.ndarray:
    """Return the palette (N, 3) in `dtype`. Some writers store 8-bit entries without scaling."""
    if page.colormap is None:
        raise ValueError("the palette is missing")
    is_16bit = page.colormap.max() > 255
    return (page.colormap.T >> 8 * (is_16bit and dtype == np.uint8)).astype(dtype)


def encode_tiff(
    pixels: np.ndarray, profile: bytes | None, metadata: Metadata
) -> list[bytes | memoryview]:
    """Encode uint8 or uint16 `pixels` (H, W), (H, W, 3) or (H, W, 4) with Deflate."""
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        pixels,
        photometric="rgb" if pixels.ndim == 3 else "minisblack",
        extrasamples=["unassalpha"] if pixels.shape[2:] == (4,) else None,
        iccprofile=profile,
        resolution=metadata.dpi,
        extratags=[(tag, "s", 0, text, True) for tag, text in metadata.get_text_tags().items()],
        compression="zlib",
        compressionargs={"level": 2},
        predictor=True,
        metadata=None,
    )
    if metadata.keep_exif and (exif := metadata.encode_exif(pixels.shape[1], pixels.shape[0])):
        with skip_malformed_exif():
            return [embed_tiff_exif(buffer.getvalue(), exif)]
    return [buffer.getvalue()]
