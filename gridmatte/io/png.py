"""Read the PNG chunks that Pillow cannot read, and write those that OpenCV cannot write."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image
lazy from PIL import PngImagePlugin

from gridmatte.errors import OutputError
from gridmatte.io.metadata import Metadata, decode_text

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_IHDR_END = 33
_MAX_INFLATED_BYTES = 1 << 26


def open_png(file: BinaryIO) -> Image.Image:
    """Open `file` with Pillow, adding `info["cicp"]`, whatever the size of its metadata.

    Pillow's limit on metadata is a global, so larger chunks are read here and hidden from it.
    """
    info: dict[Any, Any] = {}
    hidden_ranges = []
    for chunk_type, start, length in _iterate_chunks(file):
        if chunk_type == b"cICP" and len(body := file.read(length)) == 4:
            info["cicp"] = body[0], body[1], bool(body[3])
        elif chunk_type in (b"iCCP", b"tEXt", b"zTXt", b"iTXt"):
            keyword, value = _parse_keyword_chunk(chunk_type, file.read(length))
            if len(value) >= PngImagePlugin.MAX_TEXT_CHUNK:
                hidden_ranges.append(slice(start, start + length + 12))
            if chunk_type == b"iCCP":
                info.setdefault("icc_profile", value)
            elif keyword == b"XML:com.adobe.xmp":
                info["xmp"] = value
    file.seek(0)
    if hidden_ranges:
        content = bytearray(file.read())
        for byte_range in reversed(hidden_ranges):
            del content[byte_range]
        file = io.BytesIO(content)
    image = Image.open(file)
    image.info.update(info)
    return image


def _iterate_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's type, offset and body length, with `file` positioned at the body."""
    start = file.seek(len(SIGNATURE))
    while len(header := file.read(8)) == 8 and header[4:].isalpha() and header[4:] != b"IEND":
        length = int.from_bytes(header[:4])
        yield header[4:], start, length
        start = file.seek(start + length + 12)


def _parse_keyword_chunk(chunk_type: bytes, body: bytes) -> tuple[bytes, bytes]:
    """Return the keyword and the inflated value of a text or iCCP chunk."""
    keyword, _, value = body.partition(b"\0")
    if chunk_type == b"iTXt":
        compressed, value = value.startswith(b"\1"), value[2:].split(b"\0", 2)[-1]
    elif compressed := chunk_type != b"tEXt":
        value = value[1:]
    try:
        inflate = zlib.decompressobj().decompress
        return keyword, inflate(value, _MAX_INFLATED_BYTES) if compressed else value
    except zlib.error:
        return keyword, b""


def encode_png(
    pixels: np.ndarray, profile: bytes | None, metadata: Metadata
) -> list[bytes | memoryview]:
    """Encode uint8 or uint16 `pixels` (H, W), (H, W, 3) or (H, W, 4) as consecutive buffers.

    OpenCV keeps 16 bits, and is several times faster than Pillow.
    """
    if pixels.ndim == 3:
        order = cv2.COLOR_RGBA2BGRA if pixels.shape[2] == 4 else cv2.COLOR_RGB2BGR
        pixels = cv2.cvtColor(pixels, order)
    succeeded, encoded = cv2.imencode(".png", pixels)
    if not succeeded:
        raise OutputError(f"cannot encode {pixels.dtype} pixels of shape {pixels.shape} as PNG")
    chunks = [
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in _generate_metadata_chunks(profile, metadata, pixels.shape)
    ]
    return [encoded[:_IHDR_END].data, *chunks, encoded[_IHDR_END:].data]


def _generate_metadata_chunks(
    profile: bytes | None, metadata: Metadata, shape: tuple[int, ...]
) -> Iterator[tuple[bytes, bytes]]:
    if profile:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in metadata.dpi), 1)
    if exif := metadata.encode_exif(shape[1], shape[0]):
        yield b"eXIf", exif.removeprefix(b"Exif\0\0")
    for keyword, text in ((b"Author", metadata.author), (b"Copyright", metadata.copyright)):
        if text:
            yield b"iTXt", keyword + bytes(5) + decode_text(text).replace("\0", "\n").encode()
