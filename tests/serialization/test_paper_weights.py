"""The bundled weights of the published network, which the name "paper" selects."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import write_dataset
from helpers.image_files import load_image
from helpers.scenes import render_scene
from pymatting import estimate_alpha_cf

import gridmatte
from gridmatte.config import PRESETS, UNKNOWN
from gridmatte.serialization.weights import load_weights, read_weights


def test_weights_hold_published_network_and_allow_commercial_use():
    weights = load_weights("paper")
    assert weights.config == PRESETS["paper"].network
    assert not weights.non_commercial


def test_error_is_below_closed_form_matting():
    matter, errors = gridmatte.load("paper", "cpu"), np.zeros(2)
    for seed, kind in enumerate(["solid", "fur", "hair", "leaves"]):
        scene = render_scene(seed, kind)
        alphas = (
            matter.predict(scene.image, scene.trimap).alpha,
            estimate_alpha_cf(scene.image / 255, scene.trimap / 255),
        )
        errors += [abs(a - scene.alpha / 255)[scene.trimap == UNKNOWN].mean() for a in alphas]
    assert errors[0] < errors[1]


def test_apply_accepts_name(cli, scene):
    arguments = "photo.png", "--trimap", "trimap.png", "-o", "o.png", "--weights", "paper"
    assert cli("apply", *arguments) == (0, "", "")
    assert abs(load_image("o.png")[..., 3] - 1.0 * scene.alpha).mean() < 3


def test_paper_preset_fine_tunes_weights(cli, tmp_path):
    write_dataset(tmp_path / "check", ["a"])
    Path("small.toml").write_text("crop_sizes = [64]")
    arguments = "--data", "synthetic", "--validation", "check", "--config", "small.toml"
    arguments += "--steps", 1, "--batch-pixels", 1, "-o", "run"
    assert cli("train", "--init", "paper", "--preset", "paper", *arguments).status == 0
    *earlier_runs, run = read_weights(Path("run/last")).history
    assert earlier_runs == load_weights("paper").history
    assert run["preset"] == "paper"


@pytest.mark.parametrize("directory", ["paper", "paper/best"])
def test_local_weights_take_precedence(tiny_weights_directory, tmp_path, monkeypatch, directory):
    monkeypatch.chdir(tmp_path)
    Path(directory).mkdir(parents=True)
    assert load_weights("paper").config == PRESETS["paper"].network
    shutil.copytree(tiny_weights_directory, directory, dirs_exist_ok=True)
    assert load_weights("paper").config == read_weights(tiny_weights_directory).config
