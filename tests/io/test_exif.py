"""`keep_exif` copies the camera's tags, and describes the output's geometry."""

import io
import struct

import numpy as np
import pytest
from helpers.image_files import load_image
from helpers.scenes import make_disc_scene
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from gridmatte import OutputError
from gridmatte.inference.inputs import MattingInputs
from gridmatte.inference.matte import Matte
from gridmatte.io.decode import read_image

RGB, TRIMAP, _, _ = make_disc_scene(24, 32)
FORMATS = {"jpg": "JPEG", "png": "PNG", "tif": "TIFF", "webp": "WEBP", "avif": "AVIF"}
MAKER_NOTE, THUMBNAIL = b"maker note with offsets", b"old background"


def build_camera_exif(byte_order="<", maker_note=MAKER_NOTE):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({Tag.Make: "Acme", Tag.Artist: "Ann", Tag.Orientation: 6})
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 51.0, 29.5)}
    exif[IFD.Exif] = {
        Tag.FocalLength: 35.0,
        Tag.BodySerialNumber: "S123",
        Tag.MakerNote: maker_note,
        Tag.ExifImageWidth: 32,
        Tag.ExifImageHeight: 24,
        Tag.FocalPlaneXResolution: 100.0,
        Tag.FocalPlaneYResolution: 200.0,
    }
    return exif.tobytes()


def encode_photo(format, **options):
    buffer = io.BytesIO()
    Image.fromarray(RGB).save(buffer, FORMATS[format], **options)
    return buffer.getvalue()


def encode_output(photo, format):
    image = read_image(photo, "photo")
    matte = Matte(MattingInputs(image, TRIMAP), np.ones(image.pixels.shape[:2], np.float32))
    return matte.to_bytes(format, background="white", keep_exif=True)


def read_exif(content):
    return Image.open(io.BytesIO(content)).getexif()


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("input_format", FORMATS)
def test_camera_tags_are_kept_and_match_upright_output(input_format, output_format):
    photo = encode_photo(input_format, exif=build_camera_exif(">"))
    output = encode_output(photo, output_format)
    exif = read_exif(output)
    camera_tags = exif.get_ifd(IFD.Exif)
    assert (exif[Tag.Make], exif[Tag.Artist]) == ("Acme", "Ann")
    assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (48, 51, 29.5)
    assert (camera_tags[Tag.FocalLength], camera_tags[Tag.BodySerialNumber]) == (35, "S123")
    assert camera_tags[Tag.MakerNote] == MAKER_NOTE
    assert Tag.Orientation not in exif
    assert (camera_tags[Tag.ExifImageWidth], camera_tags[Tag.ExifImageHeight]) == (24, 32)
    assert camera_tags[Tag.FocalPlaneXResolution] == 200
    assert abs(load_image(io.BytesIO(output)) - 1.0 * read_image(photo).pixels).mean() < 5


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("trailer", [b"", b"more data"])
@pytest.mark.parametrize("format", ["jpg", "png", "webp", "avif"])
def test_thumbnail_is_erased_and_maker_note_keeps_its_offset(byte_order, trailer, format):
    block = bytearray(build_camera_exif(byte_order)[6:])
    (entry_count,) = struct.unpack_from(byte_order + "H", block, 8)
    struct.pack_into(byte_order + "I", block, 10 + 12 * entry_count, len(block))
    entries = 513, 4, 1, len(block) + 30, 514, 4, 1, len(THUMBNAIL)
    block += struct.pack(byte_order + "H" + "HHII" * 2 + "I", 2, *entries, 0) + THUMBNAIL + trailer
    output = encode_output(encode_photo("jpg", exif=b"Exif\0\0" + block), format)
    assert THUMBNAIL not in output and trailer in output
    assert output.index(MAKER_NOTE) - output.index(block[:4]) == block.index(MAKER_NOTE)


def test_utf8_text_survives_tiff_round_trip():
    exif = Image.Exif()
    exif[Tag.ImageDescription] = "Zoë".encode()
    tiff = encode_output(encode_photo("jpg", exif=exif), "tif")
    assert "Zoë".encode() in encode_output(tiff, "jpg")


def test_exif_is_read_from_png_text():
    exif, text = build_camera_exif(), PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif)}\n{exif.hex()}\n")
    assert read_exif(encode_output(encode_photo("png", pnginfo=text), "jpg"))[Tag.Make] == "Acme"


def test_exif_above_jpeg_limit_is_an_error():
    photo = encode_photo("png", exif=build_camera_exif(maker_note=bytes(70_000)))
    with pytest.raises(OutputError, match="JPEG stores at most"):
        encode_output(photo, "jpg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["jpg", "tif"])
def test_corrupt_exif_does_not_prevent_output(format):
    rng = np.random.default_rng(0)
    for _ in range(60):
        exif = np.frombuffer(build_camera_exif(), np.uint8).copy()
        exif[rng.integers(6, len(exif), 6)] = rng.integers(0, 256, 6)
        output = encode_output(encode_photo("jpg", exif=exif.tobytes()), format)
        assert read_image(output).pixels.size == RGB.size
