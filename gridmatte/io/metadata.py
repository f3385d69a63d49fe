"""Parse and encode the metadata that outputs inherit: resolution, author and copyright.

The camera's whole EXIF block, with GPS positions and serial numbers, is written only on request.
"""

import html
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from PIL import Image
from PIL.ExifTags import Base as Tag

from gridmatte.io.exif import encode_text, skip_malformed_exif, update_exif

_MAX_TEXT_BYTES = 16_000  # a JPEG's whole EXIF segment holds 64 KiB
_INCH, _CENTIMETER = 2, 3  # values of ResolutionUnit
_IPTC_BYLINE, _IPTC_COPYRIGHT = (2, 80), (2, 116)


@dataclass(frozen=True)
class Metadata:
    """Text is kept as bytes, because EXIF does not declare its encoding."""

    dpi: tuple[float, float] | None = None  # horizontal and vertical, for the upright image
    author: bytes = b""
    copyright: bytes = b""
    source_exif: bytes = field(default=b"", repr=False)  # the input's block, as it was stored
    transposed: bool = False  # whether the orientation in `source_exif` swaps the axes
    keep_exif: bool = False  # whether outputs get `source_exif`

    def get_text_tags(self) -> dict[Tag, bytes]:
        """Return the non-empty text fields by their EXIF and TIFF tags."""
        tags = {Tag.Artist: self.author, Tag.Copyright: self.copyright}
        return {tag: text for tag, text in tags.items() if text}

    def encode_exif(self, width: int, height: int) -> bytes:
        """Return an EXIF block with its `Exif\\0\\0` prefix, or b"" if every field is empty.

        `width` and `height` are those of the output.
        """
        exif = Image.Exif()
        exif.update(self.get_text_tags().items())
        if self.dpi:
            exif[Tag.XResolution], exif[Tag.YResolution] = self.dpi
            exif[Tag.ResolutionUnit] = _INCH
        if self.keep_exif and self.source_exif:
            with skip_malformed_exif():
                return update_exif(self.source_exif, exif, width, height, self.transposed)
        return exif.tobytes() if exif else b""


def decode_text(text: bytes) -> str:
    """Decode `text` as UTF-8, or as Latin-1 if it is not valid UTF-8."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def parse_metadata(info: Mapping[Any, Any], exif: Mapping[int, Any], transposed: bool) -> Metadata:
    """Take each field from the first of EXIF, XMP, IPTC and PNG text that has it.

    `info` has the keys of Pillow's `Image.info`, `tiff_exif` for a TIFF file's EXIF block, and
    IPTC records by (record, dataset).
    `transposed` is whether the orientation swaps the axes. Malformed fields are ignored.
    """
    dpi = _parse_dpi(info, exif)
    xmp = decode_text(info["xmp"]) if isinstance(info.get("xmp"), bytes) else ""
    windows_author = exif.get(Tag.XPAuthor)
    return Metadata(
        (dpi[1], dpi[0]) if dpi and transposed else dpi,
        author=_select_text(
            encode_text(exif.get(Tag.Artist)),
            isinstance(windows_author, bytes) and windows_author.decode("utf-16-le", "replace"),
            _find_xmp_items(xmp, "dc:creator"),
            info.get(_IPTC_BYLINE),
            info.get("Author"),
        ),
        copyright=_select_text(
            encode_text(exif.get(Tag.Copyright)),
            _find_xmp_items(xmp, "dc:rights")[:1],  # the other items are translations
            info.get(_IPTC_COPYRIGHT),
            info.get("Copyright"),
        ),
        source_exif=_find_exif_block(info),
        transposed=transposed,
    )


def _parse_dpi(info: Mapping[Any, Any], exif: Mapping[int, Any]) -> tuple[float, float] | None:
    exif_scale = {_INCH: 1, _CENTIMETER: 2.54}.get(exif.get(Tag.ResolutionUnit, _INCH), 0)
    for values, scale in (
        (info.get("dpi"), 1),
        ((exif.get(Tag.XResolution), exif.get(Tag.YResolution)), exif_scale),
    ):
        match values:
            case [Real() as x, Real() as y] if all(1 < float(v) * scale < 65535 for v in (x, y)):
                return _round_dpi(float(x) * scale), _round_dpi(float(y) * scale)
    return None


def _round_dpi(dpi: float) -> float:
    """Undo the rounding to whole pixels per meter, which stores 300 dpi as 299.9994."""
    return round(dpi) if abs(dpi - round(dpi)) < 0.0254 else dpi


def _find_exif_block(info: Mapping[Any, Any]) -> bytes:
    block = info.get("exif") or info.get("tiff_exif")
    if not block and isinstance(text := info.get("Raw profile type exif"), str):
        with suppress(ValueError):  # ImageMagick's PNG text: three header lines, then hexadecimal
            block = bytes.fromhex(text.split("\n", 3)[-1])
    return block if isinstance(block, bytes) else b""


def _find_xmp_items(xmp: str, name: str) -> list[str]:
    element = xmp.partition(f"<{name}")[2].partition(f"</{name}>")[0][:_MAX_TEXT_BYTES]
    return [html.unescape(item) for item in re.findall(r"<rdf:li[^<>]*>([^<]+)", element)]


def _select_text(*candidates: object) -> bytes:
    """Return the first candidate that is non-blank text, or a list of such text."""
    for candidate in candidates:
        items = candidate if isinstance(candidate, list) else [candidate]
        encoded = [item.encode() if isinstance(item, str) else item for item in items]
        if text := b"; ".join(item for item in encoded if isinstance(item, bytes)).strip(b"\0 \n"):
            return text[:_MAX_TEXT_BYTES]
    return b""
