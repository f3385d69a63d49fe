"""`gridmatte apply` on trees and on several photos, with its output options."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.doc_examples import run_cli_example
from helpers.image_files import load_image, save_image
from helpers.scenes import make_disc_scene
from PIL import Image
from PIL.ExifTags import Base as Tag

from gridmatte.cli import common
from gridmatte.inference.inputs import MattingInputs
from gridmatte.inference.matte import Matte

SCENE = make_disc_scene()


@pytest.fixture
def fake_matter(monkeypatch):
    """Return the true alpha of `SCENE` for any guide, since these tests are about files."""
    matter = SimpleNamespace(
        load_subject_models=lambda: None,
        predict_inputs=lambda inputs: Matte(
            MattingInputs(inputs.image, SCENE.trimap), SCENE.alpha / np.float32(255)
        ),
    )
    monkeypatch.setattr(common, "load_matter", lambda weights, device: matter)


@pytest.fixture
def cli(cli, fake_matter):
    """Run with `fake_matter`, after writing a tree of photos and a tree of trimaps."""
    exif = Image.Exif()
    exif[Tag.Make] = "Acme"
    for name in ("a", "shoes/a", "shoes/red/b"):
        save_image(Path(f"photos/{name}.jpg"), SCENE.image, exif=exif)
        save_image(Path(f"trimaps/{name}.png"), SCENE.trimap)
    return cli


def list_files(directory):
    paths = Path(directory).rglob("*")
    return sorted(path.relative_to(directory).as_posix() for path in paths if path.is_file())


def test_documented_listing_example_mirrors_tree(cli):
    assert run_cli_example(cli, "directories.md", "listing/").err.endswith("0 skipped, 0 failed\n")
    assert list_files("listing") == ["a.jpg", "shoes/a.jpg", "shoes/red/b.jpg"]
    with Image.open("listing/a.jpg") as image:
        assert image.format == "JPEG" and image.width < 64 and Tag.Make not in image.getexif()
        assert np.asarray(image)[0].min() > 235


def test_documented_output_options_run(cli):
    shutil.copy("photos/a.jpg", "photo.jpg")
    run_cli_example(cli, "apply.md", "--crop --margin")
    assert load_image("cropped.png").shape[1] < 64
    run_cli_example(cli, "apply.md", "--background blur")
    assert abs(load_image("portrait.jpg")[0, 0] - np.array([30, 70, 160])).max() < 12
    run_cli_example(cli, "apply.md", "--quality 80")
    assert b"VP8 " in Path("cutout.webp").read_bytes()  # the lossy bitstream
    run_cli_example(cli, "apply.md", "--keep-exif --")
    with Image.open("scan/a.jpg") as image:
        assert image.getexif()[Tag.Make] == "Acme"


def test_documented_several_photos_example_runs(cli):
    for name in ("hat.jpg", "cap.jpg"):
        shutil.copy("photos/a.jpg", name)
    assert run_cli_example(cli, "directories.md", "hat.jpg").status == 0
    assert list_files("cutouts") == ["a.png", "cap.png", "hat.png"]


def test_documented_adjacent_guides_are_not_photos(cli):
    save_image(Path("photos/a_mask.png"), (SCENE.alpha > 127) * np.uint8(255))
    shutil.copy("trimaps/a.png", "photos/a_trimap.png")
    result = run_cli_example(cli, "directories.md", "--mask photos/")
    assert result.err.endswith("photos/shoes\n1 done, 1 skipped, 0 failed\n")
    result = cli("apply", "photos", "-o", "cutouts")
    assert "a_mask.png" in result.err and result.err.endswith("1 done, 3 skipped, 0 failed\n")
    result = cli("apply", *Path("photos").glob("*.*"), "--trimap", "photos", "-o", "cutouts")
    assert result.err == "1 done, 0 skipped, 0 failed\n"
    assert list_files("cutouts") == ["a.png"]


def test_photo_with_guide_suffix_and_no_sibling_is_a_photo(cli):
    os.rename("photos/a.jpg", "photos/ski_mask.jpg")
    assert cli("apply", "photos", "-o", "out").status == 0
    assert list_files("out") == ["ski_mask.png"]


def test_guide_tree_is_mirrored_and_suffixed_name_wins(cli):
    os.rename("trimaps/a.png", "trimaps/a_trimap.png")
    Path("trimaps/a.png").write_bytes(b"unused")
    os.remove("trimaps/shoes/a.png")
    result = cli("apply", "photos", "-r", "--trimap", "trimaps", "--save-trimap", "t", "-o", "out")
    assert "has no image named a.* or a_trimap.*\n2 done, 0 skipped, 1 failed" in result.err
    assert list_files("out") == list_files("t") == ["a.png", "shoes/red/b.png"]


def test_second_recursive_run_reads_no_outputs_or_guides(cli):
    os.rename("trimaps", "photos/trimaps")
    os.symlink("..", "photos/shoes/parent")
    arguments = "apply", "photos", "-r", "--trimap", "photos/trimaps", "-o", "photos/export/web"
    for _ in range(2):
        result = cli(*arguments, "--save-trimap", "photos/t", "--report", "photos/report.html")
        assert result.err.endswith("parent\n3 done, 1 skipped, 0 failed\n")
    assert list_files("photos/export/web") == ["a.png", "shoes/a.png", "shoes/red/b.png"]


def test_output_directory_among_arguments_is_skipped(cli):
    os.rename("photos/a.jpg", "photos/c.jpg")
    for _ in range(2):
        result = cli("apply", *Path("photos").iterdir(), "-r", "-o", "photos/out")
    assert result.err.endswith("3 done, 1 skipped, 0 failed\n")


def test_missing_photo_fails_alone_and_repeated_photo_is_done_once(cli):
    result = cli("apply", "photos/a.jpg", "none.jpg", "./photos/a.jpg", "-o", "out")
    assert "none.jpg" in result.err and result.err.endswith("1 done, 0 skipped, 1 failed\n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [(("-o", "new/"), "new/a.png"), (("-o", "new", "--format", "TIFF"), "new/a.tiff")],
)
def test_single_photo_is_written_into_new_directory(cli, options, expected):
    assert cli("apply", "photos/a.jpg", "--trimap", "trimaps", *options) == (0, "", "")
    assert load_image(expected).shape == (48, 64, 4)


@pytest.mark.parametrize(
    ("arguments", "substring", "status"),
    [
        ("photos -o out.jpg", "--format", 1),
        ("photos/a.jpg photos/shoes/red/b.jpg -o out.png", "directory", 1),
        ("photos -r -o out --save-trimap t.png", "directory", 1),
        ("photos -r -o out --format jpg", "--background", 1),
        ("photos -r -o out --quality 80", "omit --quality", 1),
        ("photos -r -o photos --format jpg --background red", "is an input", 1),
        ("photos -r -o trimaps --trimap trimaps", "is an input", 1),
        ("photos -o out --trimap trimaps/a.png", "must be a directory", 1),
        ("photos -o -", "stdout", 1),
        ("photos/a.jpg photos/shoes/a.jpg -o out", "both", 1),
        ("photos/a.jpg -o out.png --format webp", "--format webp", 1),
        ("photos/a.jpg -o out.png --margin 5", "--crop", 2),
        ("photos/a.jpg -o out.png --crop --margin nan", "--margin", 2),
        ("photos/a.jpg -o out.png --crop --margin -1", "--margin", 2),
        ("photos/a.jpg -o out.webp --quality 101", "--quality", 2),
        ("photos/a.jpg -o out.png --report photos/a.jpg", ".html", 2),
        ("photos/a.jpg -o out.png --save-trimap -", "only PHOTO", 2),
        ("photos/a.jpg - -o out", "excludes", 2),
    ],
)
def test_invalid_arguments_print_one_line_and_write_nothing(cli, arguments, substring, status):
    expected = sorted(Path().rglob("*"))
    cli("apply", *arguments.split()).assert_error(substring, status=status)
    assert sorted(Path().rglob("*")) == expected


@pytest.mark.parametrize(
    "change", ["photos/a.jpg", "trimaps/a.png", "back.png", "empty_output", "missing_trimap"]
)
def test_skip_existing_redoes_stale_output(cli, change):
    save_image(Path("back.png"), SCENE.image)
    arguments = "apply", "photos", "--trimap", "trimaps", "--background", "back.png", "-o", "out"
    arguments += "--save-trimap", "t", "--skip-existing"
    assert "1 done" in cli(*arguments).err
    assert "0 done" in cli(*arguments).err
    if change == "empty_output":
        Path("out/a.png").write_bytes(b"")
    elif change == "missing_trimap":
        os.remove("t/a.png")
    else:
        os.utime(change, (0, os.path.getmtime("out/a.png") + 1))
    assert "1 done" in cli(*arguments).err
