"""Cropping, encoding and saving a `Matte`."""

import io

import numpy as np
import pytest
from helpers.doc_examples import run_python_example
from helpers.image_files import load_image, save_image
from helpers.scenes import make_disc_scene
from PIL import Image

import gridmatte
from gridmatte import InputError, OutputError
from gridmatte.inference import matte as matte_module
from gridmatte.inference.inputs import read_inputs
from gridmatte.inference.matte import Matte

SCENE = make_disc_scene()
MATTE = Matte(read_inputs(SCENE.image, SCENE.trimap), SCENE.alpha / np.float32(255))


@pytest.mark.parametrize(
    ("name", "options", "error_type", "pattern"),
    [
        ("o.jpg", {}, OutputError, "background=$"),
        ("o.xyz", {}, OutputError, r"\.png"),
        ("o.xyz", {"background": "red"}, OutputError, r"\.png"),
        ("o.png", {"alpha_only": True, "background": "red"}, InputError, "alpha_only=True"),
        ("o.png", {"format": "webp"}, OutputError, "contradicts format=webp"),
        ("o", {"format": "gif"}, OutputError, "'gif'"),
        ("o.png", {"quality": 80}, OutputError, "omit quality="),
        ("o.webp", {"quality": 0}, InputError, "1 to 100"),
        ("o.webp", {"quality": 0.9}, InputError, "1 to 100"),
        ("o.png", {"margin": 5}, InputError, "crop=True"),
        ("o.png", {"crop": True, "margin": float("nan")}, InputError, "0 to 100"),
        ("o.png", {"background": "plaid"}, InputError, "plaid"),
    ],
)
def test_save_rejects_invalid_arguments_before_estimating_colors(
    tmp_path, monkeypatch, name, options, error_type, pattern
):
    monkeypatch.setattr(Matte, "_write_foreground", lambda *_: pytest.fail("colors were estimated"))
    with pytest.raises(error_type, match=pattern):
        MATTE.save(tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def make_closed_file():
    with io.BytesIO() as file:
        return file


@pytest.mark.parametrize(
    ("file", "format", "pattern"),
    [
        (io.BytesIO(), None, "pass format="),
        (io.StringIO(), "png", "binary mode"),
        (make_closed_file(), "png", "closed file"),
        (None, "png", "NoneType"),
    ],
)
def test_save_rejects_invalid_file_object(file, format, pattern):
    with pytest.raises(OutputError, match=pattern):
        MATTE.save(file, format=format)


@pytest.mark.parametrize("format", ["png", "jpg", "JPEG", "webp", "avif", "tif", ".tiff"])
def test_bytes_file_objects_and_paths_get_equal_content(tmp_path, format):
    path = tmp_path / f"o.{format.removeprefix('.')}"
    MATTE.save(path, background="red")
    expected = path.read_bytes()
    assert MATTE.to_bytes(format, background="red") == expected
    with path.open("wb") as file:
        file.write(b"prefix")
        MATTE.save(file, background="red")
        assert not file.closed
        assert path.read_bytes() == b"prefix" + expected


def test_partial_writes_to_raw_stream_are_completed():
    chunks = []

    class PartialWriter(io.RawIOBase):
        def write(self, content):
            chunks.append(bytes(content[:100]))
            return len(chunks[-1])

    MATTE.save(PartialWriter(), format="png")
    assert b"".join(chunks) == MATTE.to_bytes("png")


@pytest.mark.parametrize("format", ["jpg", "webp", "avif"])
def test_lower_quality_gives_smaller_file(format):
    sizes = [len(MATTE.to_bytes(format, background="red", quality=q)) for q in (20, 90, None)]
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("margin", [0, 10, 100])
def test_crop_equals_region_of_full_result(monkeypatch, margin):
    monkeypatch.setattr(matte_module, "_CHUNK_PIXELS", 500)
    rows, columns = np.nonzero(MATTE.alpha > 0.02)
    padding = round(margin / 100 * (max(np.ptp(rows), np.ptp(columns)) + 1))
    region = tuple(slice(axis.min(), axis.max() + 1 + 2 * padding) for axis in (rows, columns))
    for render, fill_value in (
        (MATTE.cutout, 0),
        (MATTE.grey, 0),
        (lambda **options: MATTE.composite("white", **options), 255),
    ):
        full = np.atleast_3d(render())
        padded = np.pad(full, [(padding,) * 2] * 2 + [(0, 0)], constant_values=fill_value)
        assert np.array_equal(np.atleast_3d(render(crop=True, margin=margin)), padded[region])


@pytest.mark.parametrize("options", [{}, {"crop": True, "margin": 100}])
def test_blur_has_no_halo(options):
    result, gray = MATTE.composite("blur", **options), MATTE.grey(**options)
    assert abs(result[gray == 0] - np.array([30, 70, 160])).max() < 12
    assert np.array_equal(result[gray == 255], SCENE.image[SCENE.alpha == 255])


def test_documented_python_example_runs(tmp_path, monkeypatch, tiny_weights_directory):
    save_image(tmp_path / "docs/example/photo.jpg", SCENE.image)
    save_image(tmp_path / "docs/example/trimap.png", SCENE.trimap)
    monkeypatch.chdir(tmp_path)
    matter = gridmatte.load(tiny_weights_directory, "cpu")
    monkeypatch.setattr(gridmatte, "load", lambda: matter)
    names = run_python_example("apply.md", "to_bytes")
    assert np.array_equal(load_image(io.BytesIO(names["png"])), names["matte"].cutout())
    assert Image.open(names["buffer"]).format == "WEBP"
    assert load_image("listing.jpg").shape[2] == 3
