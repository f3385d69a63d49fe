"""Open image files by their signature, with the tags that Pillow omits from `Image.info`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError
lazy import imagecodecs
lazy import tifffile

from gridmatte.config import MAX_PIXELS
from gridmatte.errors import InputError, is_out_of_memory
from gridmatte.io import png, tiff
from gridmatte.io.exif import extract_tiff_exif

_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"mif1")


def check_pixel_limit(name: str, width: int, height: int) -> None:
    """Raise an `InputError` about `name` if the image has over `MAX_PIXELS` pixels."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}x{height} is {_TOO_LARGE}")


@contextmanager
def translate_decode_errors(name: str) -> Iterator[None]:
    """Convert any exception from decoding invalid data to an `InputError` about `name`."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise InputError(f"{name}: not an image in a format that can be read") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        # Pillow warns above its limit and raises above twice that. The host owns the setting.
        limit = Image.MAX_IMAGE_PIXELS or MAX_PIXELS
        if isinstance(error, Image.DecompressionBombError) and 2 * limit >= MAX_PIXELS:
            raise InputError(f"{name}: {_TOO_LARGE}") from error
        raise InputError(f"{name}: larger than PIL.Image.MAX_IMAGE_PIXELS={limit}") from error
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise InputError(f"{name}: {' '.join(cause.split())}") from error


def get_size(image: Image.Image | tifffile.TiffPage) -> tuple[int, int]:
    """Return the stored width and height."""
    return image.size if isinstance(image, Image.Image) else (image.imagewidth, image.imagelength)


@contextmanager
def open_image(path: Path) -> Iterator[tuple[Image.Image | tifffile.TiffPage, BinaryIO]]:
    """Yield the first image in `path`, of which only the header has been read, and the file."""
    # Pillow gets a file object: by path it decodes a rotated uncompressed TIFF wrongly.
    with translate_decode_errors(str(path)), path.open("rb") as stream:
        file = stream if stream.seekable() else io.BytesIO(stream.read())
        yield read_header(file, str(path)), file


def read_header(file: BinaryIO, name: str) -> Image.Image | tifffile.TiffPage:
    """Open the first image in the seekable `file`, and check its size. Errors are about `name`."""
    image = _open_by_signature(file, Path(name))
    check_pixel_limit(name, *get_size(image))
    return image


def _open_by_signature(file: BinaryIO, path: Path) -> Image.Image | tifffile.TiffPage:
    header = file.read(64)
    file.seek(0)
    if header.startswith(png.SIGNATURE):
        return png.open_png(file)
    if header.startswith(tiff.SIGNATURES):
        pages = tifffile.TiffFile(file).pages
        if not pages:
            raise EOFError("the TIFF has no image directory")
        if pages.first.photometric != tifffile.PHOTOMETRIC.YCBCR:  # tifffile cannot convert it
            return pages.first
    brands = header[8 : int.from_bytes(header[:4])] if header[4:8] == b"ftyp" else b""
    if b"avif" not in brands and any(brand in brands for brand in _HEIF_BRANDS):
        try:
            from pillow_heif import HeifImageFile
        except ImportError as error:
            raise InputError(f"{path}: reading HEIC needs the extra gridmatte[heic]") from error
        return HeifImageFile(file)  # type: ignore[no-untyped-call]
    return Image.open(file)


def load_image(image: Image.Image, file: BinaryIO) -> Image.Image:
    """Decode `image`, which was opened from `file`, and add AVIF's CICP and TIFF's EXIF tags."""
    if image.format == "TIFF":
        image.info["tiff_exif"] = extract_tiff_exif(image.getexif())
    if image.format == "AVIF" and "icc_profile" not in image.info:
        file.seek(0)
        tags = imagecodecs.avif_info(file.read(), index=0)
        image.info["cicp"] = int(tags["primaries"]), int(tags["transfer"]), True
    try:
        image.load()
    except OSError:
        if image.format != "JPEG":
            raise
        # A JPEG that lacks only its end marker is complete if padding cannot change its pixels.
        file.seek(0)
        content = file.read()
        image, other = (Image.open(io.BytesIO(content + pad * 16)) for pad in (b"\0", b"\xfe"))
        if image.tobytes() != other.tobytes():
            raise
    return image
