"""`python -m gridmatte.cli.label_subjects`."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import CliResult
from helpers.doc_examples import find_example
from helpers.image_files import save_image
from helpers.scenes import make_disc_scene
from helpers.subject_models import compute_iou, draw_discs
from PIL import Image

from gridmatte.cli import label_subjects
from gridmatte.cli.main import main
from gridmatte.data.datasets.labelled_sets import LabelledSet
from gridmatte.training import validation

SCENE = make_disc_scene(64, 96)
MASK_ARGUMENTS = "photos", "out", "--masks", "masks"


@pytest.fixture
def run_labelling(capsys, tmp_path, monkeypatch, matter):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(label_subjects, "load_matter", lambda weights, device: matter)

    def run_command(*arguments):
        return CliResult(main(arguments, label_subjects.label_subjects), *capsys.readouterr())

    return run_command


def write_pair(name, mask=SCENE.alpha > 127):
    save_image(Path(f"photos/{name}.png"), SCENE.image)
    save_image(Path(f"masks/{name}.png"), mask)


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_documented_example_labels_and_trains(run_labelling, cli, fake_subject_models, monkeypatch):
    monkeypatch.setattr(validation, "_GENERATED_SAMPLE_COUNT", 1)
    image, mask = draw_discs(["left"], (160, 120))
    for name, pixels in {"a": image, "toys/b": image, "wall": draw_discs([])[0]}.items():
        save_image(Path(f"photos/{name}.png"), pixels)
    example = find_example("labelling.md", "sh", "label_subjects").replace("\\\n", " ")
    label_command, train_command = map(shlex.split, example.splitlines())
    result = run_labelling(*label_command[3:])
    assert result.status == 0
    assert "2 to train on, 0 rejected as unreliable, 1 with no subject" in result.err
    cutout = np.array(Image.open("subjects/cutouts/toys/b.png"))
    assert compute_iou(cutout[..., 3] > 127, mask) > 0.9
    result = cli(*train_command[1:], "--steps", 1, "--batch-pixels", 1, "--device", "cpu")
    assert result.status == 0
    assert "Found 2 model-labelled subjects" in result.out + result.err


def test_mask_becomes_soft_alpha_with_foreground_colors(run_labelling):
    write_pair("toys/a.1")
    assert run_labelling(*MASK_ARGUMENTS).status == 0
    cutout = np.array(Image.open("out/cutouts/toys/a.1.png")).astype(int)
    is_soft = (SCENE.alpha > 60) & (SCENE.alpha < 200)
    assert abs(cutout[..., 3] - SCENE.alpha)[is_soft].mean() < 25  # the mask's error is above 80
    assert abs(cutout[..., :3] - SCENE.foreground)[is_soft].mean() < 20  # the photo's is above 50
    assert LabelledSet(Path("out")).read_manifest()["toys/a.1"] > 0


def test_second_run_labels_only_unfinished_photos(run_labelling):
    write_pair("a")
    write_pair("b")
    Path("photos/b.png").write_bytes(b"truncated")
    result = run_labelling(*MASK_ARGUMENTS)
    assert result.status == 1
    assert "b.png" in result.err.splitlines()[0]
    Path("out/cutouts/a.png").write_bytes(b"edited")
    write_pair("b")
    assert run_labelling(*MASK_ARGUMENTS).status == 0
    assert Path("out/cutouts/a.png").read_bytes() == b"edited"
    assert list(LabelledSet(Path("out")).read_manifest()) == ["a", "b"]


def test_output_inside_photos_is_not_labelled(run_labelling, fake_subject_models):
    write_pair("a")
    assert [run_labelling("photos", "photos/out").status for _ in range(2)] == [0, 0]
    assert list(LabelledSet(Path("photos/out")).read_manifest()) == ["a"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("photos", "masks"), "masks is not an empty directory"),
        (("photos", "masks/a.png"), "not an empty directory"),
        (("photos", "photos"), "no images outside"),
        (("missing", "out"), "missing"),
        (("photos", "out", "--masks", "duplicates"), "2 images named a.*"),
        (("masks", "out", "--masks", "unmatched"), "no image named b.*"),
    ],
)
def test_invalid_arguments_change_nothing(run_labelling, arguments, expected_message):
    write_pair("a")
    for name in ("duplicates/a.png", "duplicates/a.jpg", "unmatched/b.png"):
        save_image(Path(name), SCENE.alpha)
    expected_files = read_files(".")
    run_labelling(*arguments).assert_error(expected_message)
    assert read_files(".") == expected_files
