"""Decoding, color conversion and resizing of replacement backgrounds."""

import io

import imagecodecs
import numpy as np
import pytest
from helpers.image_files import save_image
from PIL import Image, ImageCms

from gridmatte.inference.background import read_background, resize_to_cover
from gridmatte.io.decoded_image import DecodedImage


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)], ids=["8bit", "16bit"])
def test_transparent_background_is_composited_on_white(scale):
    rgba = np.array([[[200, 0, 50, alpha] for alpha in (0, 51, 255)]], np.uint8) * scale
    expected = np.array([[[255, 255, 255], [244, 204, 214], [200, 0, 50]]], np.uint8) * scale
    assert np.array_equal(read_background(rgba).pixels, expected)


def test_transparent_gray_background_file_is_composited_on_white(tmp_path):
    path = save_image(tmp_path / "background.png", np.array([[[0, 0], [9, 255]]], np.uint8))
    assert read_background(path).pixels.tolist() == [[[255] * 3, [9] * 3]]


@pytest.mark.parametrize(
    ("source", "target"), [("displayp3", None), (None, "adobergb"), ("adobergb", "displayp3")]
)
def test_background_is_converted_to_image_profile(source, target):
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    background, image = (
        DecodedImage("image", pixels, profile=name and imagecodecs.cms_profile(name))
        for name in (source, target)
    )
    profiles = (io.BytesIO(imagecodecs.cms_profile(name or "srgb")) for name in (source, target))
    expected = np.asarray(ImageCms.profileToProfile(Image.fromarray(pixels), *profiles), int)
    assert abs(expected - pixels).mean() > 3
    assert abs(resize_to_cover(background, image, (16, 16)) - expected).max() <= 1


def test_background_is_center_cropped_and_converted_to_image_dtype():
    background = DecodedImage("background", np.arange(12, dtype=np.uint8).reshape(2, 6))
    result = resize_to_cover(background, DecodedImage("image", np.zeros((5, 5), np.uint16)), (2, 2))
    assert result.dtype == np.uint16
    assert np.array_equal(result, np.dstack([np.array([[2, 3], [8, 9]]) * 257] * 3))
