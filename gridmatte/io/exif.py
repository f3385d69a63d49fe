"""Carry a camera's EXIF block over to an output.

A block is a TIFF structure: a header, and image file directories (IFDs) of 12-byte entries. Maker
notes hold offsets from the start of the block, so a block is edited in place and appended to, and
no value moves.
"""

import logging
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

PREFIX = b"Exif\0\0"
# What Pillow and `struct` raise for a malformed block.
PARSE_ERRORS = SyntaxError, ValueError, TypeError, LookupError, OSError, struct.error

_ENTRY_SIZE = 12
_SHORT, _LONG = 3, 4  # field types
# The tags of a first IFD that describe the photo, and not how a TIFF file stores its pixels.
_DESCRIPTIVE_TAGS = (
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime),
    *(Tag.Artist, Tag.HostComputer, Tag.Copyright, Tag.Rating, Tag.RatingPercent),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
)
_AXIS_TAGS = Tag.FocalPlaneXResolution, Tag.FocalPlaneYResolution


@contextmanager
def skip_malformed_exif() -> Iterator[None]:
    """Log a warning in place of one of `PARSE_ERRORS`. Image viewers ignore such a block too."""
    try:
        yield
    except PARSE_ERRORS:
        logging.getLogger(__name__).warning("a photo's EXIF block is malformed, and was not copied")


class _Block:
    """A mutable TIFF structure. An IFD is a dictionary from each tag to the rest of its entry."""

    def __init__(self, content: bytes) -> None:
        self.content = bytearray(content)
        self.byte_order = {b"II*\0": "<", b"MM\0*": ">"}[content[:4]]
        self.first_offset = self._unpack("I", self.content, 4)

    def _unpack(self, code: str, buffer: bytes | bytearray, offset: int) -> int:
        return struct.unpack_from(self.byte_order + code, buffer, offset)[0]

    def parse_integer(self, entry: bytes) -> int:
        return self._unpack("H" if self._unpack("H", entry, 0) == _SHORT else "I", entry, 6)

    def build_integer_entry(self, value: int) -> bytes:
        return struct.pack(self.byte_order + "HII", _LONG, 1, value)

    def read_ifd(self, offset: int) -> tuple[dict[int, bytes], int]:
        """Return the IFD at `offset`, and the offset of the next IFD, or 0."""
        end = offset + 2 + _ENTRY_SIZE * self._unpack("H", self.content, offset)
        next_offset = self._unpack("I", self.content, end)
        entries = struct.iter_unpack(self.byte_order + "H10s", self.content[offset + 2 : end])
        return dict(entries), next_offset

    def write_ifd(self, offset: int, ifd: Mapping[int, bytes]) -> None:
        """Write `ifd` at `offset`, with no next IFD."""
        entries = [struct.pack(self.byte_order + "H10s", *item) for item in sorted(ifd.items())]
        encoded = b"".join([struct.pack(self.byte_order + "H", len(ifd)), *entries, bytes(4)])
        self.content[offset : offset + len(encoded)] = encoded

    def _align_end(self) -> int:
        self.content += bytes(len(self.content) % 2)
        return len(self.content)

    def append_first_ifd(self, tags: Mapping[int, Any], removed_tags: Collection[int] = ()) -> None:
        """Replace the first IFD with one that has `tags`, and lacks `removed_tags`."""
        ifd, _ = self.read_ifd(self.first_offset)
        exif, offset = Image.Exif(), self._align_end()
        exif.endian = self.byte_order
        exif.update(tags)
        self.content += exif.tobytes(offset)[len(PREFIX) + 8 :]  # without the header
        ifd = {tag: ifd[tag] for tag in ifd if tag not in removed_tags} | self.read_ifd(offset)[0]
        self.first_offset = self._align_end()
        self.write_ifd(self.first_offset, ifd)
        struct.pack_into(self.byte_order + "I", self.content, 4, self.first_offset)


def _erase_thumbnail(block: _Block) -> None:
    """Erase the thumbnail that the second IFD points to, since it shows the old background."""
    with suppress(*PARSE_ERRORS):  # editors leave links to a second IFD that they have removed
        ifd, _ = block.read_ifd(block.read_ifd(block.first_offset)[1])
        start = block.parse_integer(ifd.get(Tag.JpegIFOffset) or ifd[Tag.StripOffsets])
        length = block.parse_integer(ifd.get(Tag.JpegIFByteCount) or ifd[Tag.StripByteCounts])
        if any(block.content[start + length :]):
            block.content[start : start + length] = bytes(length)
        else:
            del block.content[start:]


def _update_geometry(block: _Block, width: int, height: int, transposed: bool) -> None:
    pointer = block.read_ifd(block.first_offset)[0].get(IFD.Exif)
    if pointer is None:
        return
    offset = block.parse_integer(pointer)
    ifd, _ = block.read_ifd(offset)
    for tag, value in ((Tag.ExifImageWidth, width), (Tag.ExifImageHeight, height)):
        if tag in ifd:
            ifd[tag] = block.build_integer_entry(value)
    if transposed and all(tag in ifd for tag in _AXIS_TAGS):
        ifd |= {tag: ifd[other] for tag, other in zip(_AXIS_TAGS, _AXIS_TAGS[::-1], strict=True)}
    block.write_ifd(offset, ifd)


def update_exif(
    exif: bytes, tags: Mapping[int, Any], width: int, height: int, transposed: bool
) -> bytes:
    """Return `exif` with `tags`, for an upright image of `width` and `height`, with no thumbnail.

    `transposed` is whether the orientation in `exif` swaps the axes. Raise one of `PARSE_ERRORS`
    if `exif` is malformed.
    """
    block = _Block(exif.removeprefix(PREFIX))
    _update_geometry(block, width, height, transposed)
    _erase_thumbnail(block)
    block.append_first_ifd(tags, (Tag.Orientation, Tag.ImageWidth, Tag.ImageLength))
    return PREFIX + block.content


def _select_descriptive_tags(exif: Image.Exif) -> dict[int, Any]:
    tags: dict[int, Any] = {tag: encode_text(exif[tag]) for tag in _DESCRIPTIVE_TAGS if tag in exif}
    for pointer in (IFD.Exif, IFD.GPSInfo):
        if pointer in exif:
            tags[pointer] = dict(exif.get_ifd(pointer))
    if IFD.Interop in tags.get(IFD.Exif, ()):
        tags[IFD.Exif][IFD.Interop] = exif.get_ifd(IFD.Interop)
    return tags


def encode_text(value: object) -> object:
    """Recover the stored bytes of a text value, which Pillow decodes as Latin-1."""
    return value.encode("latin-1", "replace") if isinstance(value, str) else value


def extract_tiff_exif(tiff_tags: Image.Exif) -> bytes:
    """Return the descriptive tags among the `tiff_tags` of a TIFF file as a block, or b""."""
    exif = Image.Exif()
    with suppress(*PARSE_ERRORS):
        exif.update(_select_descriptive_tags(tiff_tags))
        return exif.tobytes() if exif else b""
    return b""


def embed_tiff_exif(tiff: bytes, exif: bytes) -> memoryview:
    """Return the TIFF file `tiff` with the descriptive tags of `exif`. Their values do move."""
    parsed_exif, block = Image.Exif(), _Block(tiff)
    parsed_exif.load(exif)
    block.append_first_ifd(_select_descriptive_tags(parsed_exif))
    return memoryview(block.content)
