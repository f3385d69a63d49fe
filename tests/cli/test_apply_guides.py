"""`apply` and `evaluate` with no guide, boxes and points."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import write_dataset
from helpers.image_files import load_image, save_image
from helpers.scenes import make_disc_scene
from helpers.subject_models import compute_iou, draw_discs
from PIL import Image

from gridmatte.cli.main import main
from gridmatte.cli.train_saliency import train_saliency

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "docs/example"
APPLY = "apply", "photos/a.png", "-o", "out.png"


@pytest.fixture(autouse=True)
def write_photo(tmp_path):
    save_image(tmp_path / "photos/a.png", draw_discs()[0])


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ((), ["left", "right"]),
        (("--box", "20,60,100,140"), ["left"]),
        (("--point", "170,80", "--point", "270, 130"), ["right", "green"]),
        (("--negative-point", "60,100", "--band", 2), ["right"]),
    ],
)
def test_saved_trimap_reproduces_result(cli, fake_subject_models, options, expected_names):
    assert cli(*APPLY, *options, "--save-trimap", "trimap.png") == (0, "", "")
    cutout = load_image("out.png")
    assert compute_iou(cutout[..., 3] > 127, draw_discs(expected_names)[1]) > 0.93
    assert cli(*APPLY, "--trimap", "trimap.png").status == 0
    assert np.array_equal(load_image("out.png"), cutout)


def test_box_is_in_upright_pixels(cli, fake_subject_models, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_image(tmp_path / "photos/a.png", np.rot90(draw_discs()[0]), exif=exif)
    assert cli(*APPLY, "--box", "20,60,100,140").status == 0
    assert compute_iou(load_image("out.png")[..., 3] > 127, draw_discs(["left"])[1]) > 0.93


def test_directory_fails_only_photo_without_subject(cli, fake_subject_models, tmp_path):
    save_image(tmp_path / "photos/wall.png", draw_discs([])[0])
    result = cli("apply", "photos", "-o", "out")
    assert result.status == 1
    assert result.err.splitlines() == [
        f"Error: {Path('photos/wall.png')}: found no subject: mark one with --box",
        "1 done, 0 skipped, 1 failed",
    ]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.png"]


def test_offline_directory_gives_one_line(cli, tmp_path):
    shutil.copy(tmp_path / "photos/a.png", tmp_path / "photos/b.png")
    cli("apply", "photos", "-o", "out").assert_error("--trimap", "--mask")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--box", "1,2,3"), "X0,Y0,X1,Y1"),
        (("--point", "nan,4"), "X,Y"),
        (("--box", "0,0,9,9", "--box", "9,9,20,20"), "once"),
        (("--point", "1,1", "--mask", "photos/a.png"), "exclude"),
    ],
)
def test_invalid_prompt_option_is_usage_error(cli, options, expected):
    cli(*APPLY, *options).assert_error(expected, status=2)


@pytest.mark.parametrize("guide", ["auto", "box", "mask", "scribbles"])
def test_evaluate_scores_each_guide(cli, fake_subject_models, tmp_path, guide):
    scene = make_disc_scene(120, 160)
    for name in ("image", "trimap", "alpha"):
        save_image(tmp_path / f"set/{name}/a.png", getattr(scene, name))
    result = json.loads(cli("evaluate", "--data", "set", "--guide", guide, "--json").out)
    assert result["guide"] == guide
    assert result["images"][0]["iou"] > 0.9


def test_evaluate_with_guide_scores_whole_image(cli, tmp_path):
    write_dataset(tmp_path / "set", ["a"])
    target = load_image("set/alpha/a.png")
    save_image(tmp_path / "blank/a.png", target * 0)
    output = cli("evaluate", "--data", "set", "--predictions", "blank", "--guide", "auto").out
    assert f"median SAD {target.sum() / 255000:.2f}, IoU over 0.9 in 0 and" in output


@pytest.mark.download
@pytest.mark.parametrize(
    "options", [(), ("--box", "15,10,380,512"), ("--point", "225,120", "--point", "200,380")]
)
def test_real_models_find_example_subject(cli, options):
    assert cli("apply", EXAMPLE_DIRECTORY / "photo.jpg", "-o", "out.png", *options).status == 0
    alpha, trimap = load_image("out.png")[..., 3], load_image(EXAMPLE_DIRECTORY / "trimap.png")
    assert alpha[:300][trimap[:300] == 255].mean() > 0.95 * 255
    assert alpha[:300][trimap[:300] == 0].mean() < 0.05 * 255


@pytest.mark.download
def test_real_models_run_without_transformers():
    script = (
        "import sys, gridmatte; gridmatte.load().predict(sys.argv[1]); "
        "assert not {'transformers', 'torch._dynamo'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, EXAMPLE_DIRECTORY / "photo.jpg"], check=True)


@pytest.mark.download
@pytest.mark.parametrize("color", [(255, 255, 255), (90, 130, 200)])
def test_real_models_find_no_subject_on_plain_wall(cli, tmp_path, color):
    wall = np.random.default_rng(0).normal(color, 2, (400, 600, 3)).clip(0, 255).astype(np.uint8)
    save_image(tmp_path / "photos/a.png", wall)
    result = cli(*APPLY)
    assert result.status == 1
    assert "--box" in result.err.splitlines()[-1]


@pytest.mark.download
def test_train_saliency_writes_decoder(tmp_path):
    save_image(tmp_path / "masks/a.png", draw_discs()[1] * np.uint8(255))
    paths = [str(tmp_path / name) for name in ("photos", "masks", "photos", "out.safetensors")]
    assert main([*paths, "--scenes", "3", "--steps", "2"], train_saliency) == 0
    assert (tmp_path / "out.safetensors").stat().st_size > 500_000
    assert main(paths, train_saliency) == 1
