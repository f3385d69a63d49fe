"""Select the format of an output, and check that it can store the image."""

import io
import os
from numbers import Integral
from pathlib import Path

from gridmatte.errors import InputError, OutputError

FORMATS = ("png", "jpg", "webp", "avif", "tif")
FORMAT_ALIASES = {"jpeg": "jpg", "tiff": "tif"}
DEFAULT_FORMAT = "png"  # where no file name gives one
_LOSSY_FORMATS = ("jpg", "webp", "avif")

Destination = Path | io.Writer[bytes]


def parse_format(name: str) -> str | None:
    """Return the item of `FORMATS` for a format name or an extension, or None if there is none."""
    name = name.lower().removeprefix(".")
    return name if name in FORMATS else FORMAT_ALIASES.get(name)


def check_format(format: str, has_alpha: bool, quality: int | None) -> None:
    """Raise unless `format`, an item of `FORMATS`, supports `has_alpha` and `quality`."""
    if has_alpha and format == "jpg":
        raise OutputError(
            "JPEG has no alpha channel: write PNG or WebP, or pass background=",
            argument="background",
        )
    if quality is None:
        return
    if isinstance(quality, bool) or not isinstance(quality, Integral) or not 1 <= quality <= 100:
        raise InputError(f"quality must be an integer from 1 to 100, got {quality!r}")
    if format not in _LOSSY_FORMATS:
        raise OutputError(
            f"{format} is lossless: write one of {', '.join(_LOSSY_FORMATS)}, or omit quality=",
            argument="quality",
        )


def resolve_format(destination: Destination, format: str | None) -> str:
    """Return the item of `FORMATS` that `format` or the extension of `destination` names."""
    requested_format = parse_format(format) if isinstance(format, str) else None
    if format is not None and requested_format is None:
        raise OutputError(f"format must be one of {', '.join(FORMATS)}, got {format!r}")
    if not isinstance(destination, Path):
        name = getattr(destination, "name", None)  # an integer for some temporary files
        extension = os.path.splitext(name)[1] if isinstance(name, str) else ""
        if resolved_format := requested_format or parse_format(extension):
            return resolved_format
        raise OutputError("the file object has no image extension: pass format=", argument="format")
    extension_format = parse_format(destination.suffix)
    if requested_format and extension_format not in (None, requested_format):
        raise OutputError(
            f"{destination}: the extension contradicts format={format}", argument="format"
        )
    if resolved_format := requested_format or extension_format:
        return resolved_format
    extensions = ", ".join(f".{name}" for name in (*FORMATS, *FORMAT_ALIASES))
    raise OutputError(f"{destination}: expected one of the extensions {extensions}")


def check_destination(
    destination: Destination,
    has_alpha: bool,
    format: str | None = None,
    quality: int | None = None,
) -> str:
    """Return the format for `destination`, or raise if the image cannot be written there."""
    if isinstance(destination, Path):
        if destination.is_dir():
            raise OutputError(f"{destination} is a directory: expected a file name")
    elif isinstance(destination, io.TextIOBase):
        raise OutputError("the file object must be opened in binary mode ('wb'), not in text mode")
    elif not hasattr(destination, "write"):
        raise OutputError(
            f"expected a path or a binary file object, got {type(destination).__name__}"
        )
    format = resolve_format(destination, format)
    check_format(format, has_alpha, quality)
    return format
