"""Bytes and file objects decode like the same file given by path."""

import dataclasses
import io
import os
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile
from helpers.image_builders import build_chunk
from PIL import Image, ImageCms

from gridmatte import InputError
from gridmatte.inference.background import read_background
from gridmatte.inference.inputs import read_inputs
from gridmatte.io.decode import read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)


def encode_image(pixels, image_format="png", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


def assert_same_image(actual, expected):
    np.testing.assert_equal(dataclasses.astuple(actual)[1:], dataclasses.astuple(expected)[1:])


@pytest.mark.parametrize("image_format", ["png", "jpeg", "webp", "avif", "tiff"])
def test_bytes_and_file_objects_match_path(tmp_path, image_format):
    exif = Image.Exif()
    exif[274], exif[315] = 6, "Artist"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    content = encode_image(PIXELS, image_format, exif=exif, icc_profile=profile)
    path = tmp_path / "photo"
    path.write_bytes(content)
    expected = read_image(path, "photo")
    assert expected.pixels.shape == (24, 16, 3)
    with path.open("rb") as file:
        read_only = SimpleNamespace(read=lambda: content)
        for source in (content, bytearray(content), memoryview(content), file, file, read_only):
            assert_same_image(read_image(source, "photo"), expected)
        assert not file.closed


def test_16bit_bytes_keep_their_depth():
    pixels, buffer = PIXELS * np.uint16(251), io.BytesIO()
    tifffile.imwrite(buffer, pixels)  # leaves the offset at the end
    for source in (buffer, cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()):
        assert np.array_equal(read_image(source).pixels, pixels)


def test_pipe_is_read_without_seeking():
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "wb") as writer:
        writer.write(encode_image(PIXELS))
    with open(read_descriptor, "rb") as reader:
        assert np.array_equal(read_image(reader).pixels, PIXELS)


def test_every_image_argument_accepts_bytes():
    photo = encode_image(PIXELS)
    trimap = np.tile(np.repeat(np.uint8([0, 128, 255]), 8), (16, 1))
    mask = np.where(trimap == 255, trimap, 0)
    assert np.array_equal(read_inputs(photo, encode_image(trimap)).trimap, trimap)
    assert np.array_equal(read_inputs(photo, mask=io.BytesIO(encode_image(mask))).mask, mask)
    assert np.array_equal(read_background(photo).pixels, PIXELS)


def test_invalid_source_error_is_one_line_with_role():
    content, closed_file = encode_image(PIXELS), io.BytesIO()
    closed_file.close()
    header = build_chunk(b"IHDR", struct.pack(">II", 20_000, 20_000) + content[24:29])
    for source, pattern in (
        (b"", "is empty"),
        (b"photo.jpg", "not an image"),
        (content[:200], "truncated"),
        (content[:8] + header + content[33:], "150 megapixels"),
        (io.StringIO("text"), "binary mode"),
        (closed_file, "closed file"),
        (SimpleNamespace(read=lambda: None), "must return bytes"),
        (3, "not int"),
    ):
        with pytest.raises(InputError, match=rf"\A.*the mask.*{pattern}.*\Z"):
            read_image(source, "mask")
