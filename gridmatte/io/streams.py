"""Open encoded images that are given as bytes or as binary file objects."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image
lazy import tifffile

from gridmatte.errors import InputError, summarize_error
from gridmatte.io.containers import read_header, translate_decode_errors

BytesLike = bytes | bytearray | memoryview


def read_stream(stream: io.Reader[bytes], name: str) -> bytes:
    """Return the content of `stream`, from offset 0 if it is seekable, as Pillow does.

    `stream` stays open. Errors are an `InputError` about `name`.
    """
    if isinstance(stream, io.TextIOBase):
        raise InputError(f"{name} must be opened in binary mode ('rb'), not in text mode")
    try:
        if hasattr(stream, "seek") and hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)
        content = stream.read()
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {name}: {summarize_error(error)}") from error
    if not isinstance(content, BytesLike):
        raise InputError(f"{name}: read() must return bytes, not {type(content).__name__}")
    return content


@contextmanager
def open_bytes(
    content: BytesLike, name: str
) -> Iterator[tuple[Image.Image | tifffile.TiffPage, BinaryIO]]:
    """Yield what `open_image` yields for a file that holds `content`. Errors are about `name`."""
    if not content:
        raise InputError(f"{name} is empty: expected an encoded image, got 0 bytes")
    with translate_decode_errors(name):
        file = io.BytesIO(bytes(content))
        yield read_header(file, name), file
