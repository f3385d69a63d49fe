"""Decode files, bytes, Pillow images, arrays and tensors to upright RGB or gray pixels."""

import io
import os
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Interop
from PIL.ExifTags import Base as Tag
lazy import imagecodecs
lazy import tifffile
lazy import torch
lazy from PIL import ImageFile, IptcImagePlugin

from gridmatte.errors import InputError
from gridmatte.io import tiff
from gridmatte.io.arrays import is_tensor, read_array, read_tensor
from gridmatte.io.color_profiles import UnsupportedColorError, convert_cmyk, resolve_profile
from gridmatte.io.containers import (
    check_pixel_limit,
    get_size,
    load_image,
    open_image,
    translate_decode_errors,
)
from gridmatte.io.decoded_image import DecodedImage
from gridmatte.io.metadata import parse_metadata
from gridmatte.io.samples import scale_samples
from gridmatte.io.streams import BytesLike, open_bytes, read_stream
from gridmatte.ops.dtypes import get_max_value

type ImageLike = (
    str | os.PathLike[str] | BytesLike | io.Reader[bytes] | Image.Image | np.ndarray | torch.Tensor
)

_COLOR_ROLES = ("photo", "background")  # the roles whose colors reach an output
_EXIF_SRGB = 1  # a value of the ColorSpace tag
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)


class _StoredImage(NamedTuple):
    """A decoder's result, before its tags are applied."""

    samples: np.ndarray  # uint8 or uint16, (H, W) or (H, W, C): gray or RGB, then any alpha
    palette_indices: np.ndarray | None
    info: Mapping[Any, Any]
    exif: Mapping[int, Any]


def read_image(
    source: ImageLike, role: str = "image", *, ignore_metadata: bool = False
) -> DecodedImage:
    """Decode an image into arrays that share no memory with `source`.

    Args:
        source: A path, an encoded image as bytes or as a binary file object, a Pillow image, an
            array (H, W), (H, W, 3) RGB or (H, W, 4) RGBA of uint8, uint16, booleans or floats in
            [0, 1], or a tensor that `read_tensor` accepts.
        role: The argument's name in error messages. Unsupported color tags are an error only for
            "photo" and "background".
        ignore_metadata: Skip the EXIF orientation and color management.

    Raises:
        InputError: If `source` cannot be decoded or has over `MAX_PIXELS` pixels.
    """
    name = f"the {role}"
    if isinstance(source, np.ndarray):
        return _split_alpha(read_array(source, name), name)
    if is_tensor(source):
        return _split_alpha(read_tensor(source, name), name)
    if isinstance(source, Image.Image):
        check_pixel_limit(name, *source.size)
        with translate_decode_errors(name):
            stored = _decode_pillow_image(source, name, ignore_metadata)
    elif isinstance(source, str | os.PathLike):
        name = str(Path(source))
        with open_image(Path(source)) as (header, file):
            stored = _decode_file(header, file, name, ignore_metadata)
    elif isinstance(source, BytesLike) or hasattr(source, "read"):
        content = source if isinstance(source, BytesLike) else read_stream(source, name)
        with open_bytes(content, name) as (header, file):
            stored = _decode_file(header, file, name, ignore_metadata)
    else:
        raise InputError(
            f"{name} must be a path, bytes, a binary file object, a Pillow image, a NumPy array "
            f"or a torch tensor, not {type(source).__name__}"
        )

    orientation = 1 if ignore_metadata else stored.exif.get(Tag.Orientation, 1)
    image = _split_alpha(_apply_orientation(stored.samples, orientation), name)
    try:
        profile = None if ignore_metadata else resolve_profile(stored.info, image.pixels.ndim == 2)
    except UnsupportedColorError as error:
        if role in _COLOR_ROLES:
            raise InputError(f"{name}: {error} is not supported: export it as sRGB") from None
        profile = None
    indices = stored.palette_indices
    return replace(
        image,
        profile=profile,
        palette_indices=None if indices is None else _apply_orientation(indices, orientation),
        metadata=parse_metadata(
            stored.info, stored.exif, transposed=orientation in _TRANSPOSED_ORIENTATIONS
        ),
    )


def count_pixels(path: Path) -> int:
    """Return width times height from the header of `path`, or raise `InputError`."""
    with open_image(path) as (image, _):
        width, height = get_size(image)
        return width * height


def verify_image(path: Path) -> None:
    """Raise `InputError` if `path` cannot be decoded. A JPEG is decoded at 1/8 scale, for speed."""
    with open_image(path) as (image, file):
        if isinstance(image, Image.Image):
            image.draft("L", (1, 1))
            load_image(image, file)
        else:
            tiff.decode_page(image, str(path), ignore_metadata=True)


def _decode_file(
    image: Image.Image | tifffile.TiffPage, file: BinaryIO, name: str, ignore_metadata: bool
) -> _StoredImage:
    """Decode `image`, whose header has been read from `file`."""
    if not isinstance(image, Image.Image):
        samples, indices = tiff.decode_page(image, name, ignore_metadata)
        return _StoredImage(samples, indices, *tiff.read_tags(image))
    if _is_16bit_color_png(image):
        image.load()  # reads the tags that follow the pixels
        file.seek(0)
        return _StoredImage(imagecodecs.png_decode(file.read()), None, *_read_tags(image))
    return _decode_pillow_image(load_image(image, file), name, ignore_metadata)


def _is_16bit_color_png(image: Any) -> bool:
    """Return whether `image` is a PNG that Pillow would truncate to 8 bits."""
    is_color_png = image.format == "PNG" and image.mode in ("RGB", "RGBA")
    return is_color_png and any(";16" in str(tile.args) for tile in image.tile)


def _decode_pillow_image(image: Image.Image, name: str, ignore_metadata: bool) -> _StoredImage:
    image.load()
    info, exif = _read_tags(image)
    if image.mode == "CMYK":
        profile = info.pop("icc_profile", None)
        samples = convert_cmyk(np.asarray(image), None if ignore_metadata else profile)
    elif image.mode == "F" or image.mode.startswith("I"):
        samples = _decode_high_bit_depth_gray(image, name)
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        samples = np.asarray(image if image.mode == mode else image.convert(mode))
    indices = np.asarray(image.getchannel(0)) if image.mode in ("P", "PA") else None
    return _StoredImage(samples, indices, info, exif)


def _decode_high_bit_depth_gray(image: Image.Image, name: str) -> np.ndarray:
    """Apply the TIFF tags and the tRNS chunk that Pillow ignores above 8 bits."""
    stored, tags = np.asarray(image), getattr(image, "tag_v2", {})
    bit_depth = tags.get(Tag.BitsPerSample, [8 * stored.itemsize])[0]
    if tags and stored.dtype == np.int32 and tags.get(Tag.SampleFormat, [1])[0] == 1:
        stored = stored.view(np.uint32)
    gray = scale_samples(stored, bit_depth, name)
    gray = ~gray if tags.get(Tag.PhotometricInterpretation) == 0 else gray
    if (transparent_value := image.info.get("transparency")) is None:
        return gray
    return np.dstack([gray, (stored != transparent_value) * ~gray.dtype.type(0)])


def _read_tags(image: Image.Image) -> tuple[dict[Any, Any], dict[int, Any]]:
    """Return `image.info` with the keys for `resolve_profile` and `parse_metadata`, and EXIF."""
    info: dict[Any, Any] = dict(image.info)
    exif: dict[int, Any] = {}
    if (nclx := info.get("nclx_profile")) and not info.get("icc_profile"):
        info["cicp"] = nclx["color_primaries"], nclx["transfer_characteristics"], True
    if image.format in ("JPEG", "MPO") and not info.get("jfif_unit"):
        info.pop("dpi", None)  # Pillow's guess from EXIF, which defaults to 72
    # Viewers show an image whose EXIF or IPTC block is malformed, and ignore the block.
    with suppress(SyntaxError, ValueError, TypeError, LookupError, OSError, struct.error):
        exif = dict(tags := image.getexif())
        if "photoshop" in info and isinstance(image, ImageFile.ImageFile):
            info |= IptcImagePlugin.getiptcinfo(image) or {}
        # Cameras mark Adobe RGB with the DCF option file's index, and embed no profile.
        if tags.get_ifd(IFD.Exif).get(Tag.ColorSpace) != _EXIF_SRGB:
            info["adobe_rgb"] = tags.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03"
    return info, exif


def _apply_orientation(samples: np.ndarray, orientation: object) -> np.ndarray:
    """Return `samples` (H, W) or (H, W, C) upright, given the EXIF Orientation value."""
    if orientation in _TRANSPOSED_ORIENTATIONS:
        samples = cv2.transpose(samples)
    for orientations, flip_code in (((2, 6), 1), ((3, 7), -1), ((4, 8), 0)):
        if orientation in orientations:
            return cv2.flip(samples, flip_code)
    return samples


def _split_alpha(samples: np.ndarray, name: str) -> DecodedImage:
    """Split `samples` (H, W) or (H, W, C) into color and alpha, dropping a fully opaque alpha."""
    channels = samples.reshape(*samples.shape[:2], -1)
    alpha = None
    if channels.shape[2] in (2, 4) and channels[..., -1].min() < get_max_value(samples.dtype):
        alpha = np.ascontiguousarray(channels[..., -1])
    pixels = np.ascontiguousarray(channels[..., :3] if channels.shape[2] > 2 else channels[..., 0])
    return DecodedImage(name, pixels, alpha)
