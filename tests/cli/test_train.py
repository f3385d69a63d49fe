"""`gridmatte train`, end to end."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from helpers import rank_worker
from helpers.datasets import write_adobe_dataset, write_dataset
from helpers.doc_examples import run_cli_example
from helpers.image_files import save_image
from helpers.processes import build_command
from helpers.scenes import make_disc_scene
from helpers.tensorboard_events import read_event_steps, read_summaries

import gridmatte
from gridmatte.config import PRESETS, NetworkConfig
from gridmatte.core.metrics import Scores
from gridmatte.serialization.checkpoint import read_checkpoint
from gridmatte.serialization.weights import load_weights, read_weights
from gridmatte.training import step, trainer, validation
from gridmatte.training.run_lock import acquire_run_lock

RECIPE_TEXT = """
crop_sizes = [32, 64]
learning_rate = 0.003
[network]
widths = [8, 24]
columns = 3
head_width = 8
encoder = false
[loss]
composition = 0.25
"""


@pytest.fixture
def fast_train_args(tmp_path, tiny_weights_directory):
    """Return the arguments of a fast run, without its --data."""
    write_dataset(tmp_path / "check", ["a"])
    (tmp_path / "small.toml").write_text("crop_sizes = [64, 32]")
    batch_args = ("--batch-pixels", 1, "--config", "small.toml")
    validation_args = ("--validation", "check")
    return ("train", "--init", tiny_weights_directory, *batch_args, *validation_args, "-o", "run")


@pytest.fixture
def small_holdout(monkeypatch):
    monkeypatch.setattr(validation, "_GENERATED_SAMPLE_COUNT", 2)
    monkeypatch.setattr(validation, "_GENERATED_SAMPLE_SIZE", 64)


@pytest.fixture
def cutout_args(tmp_path):
    for seed in range(3):
        scene = make_disc_scene(seed=seed)
        save_image(tmp_path / f"cutouts/{seed}.png", np.dstack([scene.foreground, scene.alpha]))
    return "--data", "cutouts"


def read_history(directory):
    return json.loads((directory / "config.json").read_text())["history"]


def test_train_writes_run_directory_with_usable_weights(cli, tmp_path, scene, small_holdout):
    result = cli(
        "train", "--data", "synthetic", "--init", "default", "--steps", 2, "--batch-pixels", 1
    )
    assert (result.status, result.out) == (0, "")
    (run,) = (tmp_path / "runs").iterdir()
    expected = "best last checkpoint.safetensors curves.png metrics.jsonl samples.png"
    expected += " settings.json recipe.toml"
    assert {path.name for path in run.glob("[!.]*")} == set(expected.split())
    assert sorted(os.listdir(run / "best")) == [
        "LICENSE",
        "LICENSE-encoder",
        "README.md",
        "config.json",
        "model.safetensors",
    ]
    *earlier, record = read_history(run / "last")
    assert earlier and (record["steps"], record["data"][0]["name"]) == (2, "synthetic")
    assert str(tmp_path) not in (run / "best/README.md").read_text()
    result = cli("apply", "photo.png", "--trimap", "trimap.png", "-o", "o.png", "--weights", run)
    assert result == (0, "", "")


def test_new_default_network_uses_bundled_encoder(cli, fast_train_args, cutout_args, tmp_path):
    options = ("--validation", "check", "--steps", 2, "--batch-pixels", 1, "-o", "run")
    assert cli("train", *cutout_args, *options).status == 0
    trained, bundled = read_weights(tmp_path / "run/last"), load_weights(None)
    assert trained.config == PRESETS["default"].network
    encoder = [name for name in bundled.state if name.startswith("encoder.")]
    assert encoder and all(trained.state[name].equal(bundled.state[name]) for name in encoder)
    assert "base_model: timm/resnet18" in (tmp_path / "run/last/README.md").read_text()


def test_encoder_rate_trains_encoder_and_resumes(cli, fast_train_args, cutout_args, tmp_path):
    Path("small.toml").write_text("crop_sizes = [64]\nnetwork.widths = [8, 8, 8]")
    options = (*cutout_args, "--validation", "check", "--batch-pixels", 1, "--steps", 2)
    assert (
        cli("train", *options, "--config", "small.toml", "--encoder-rate", 1e-2, "-o", "run").status
        == 0
    )
    assert cli("train", "-o", "run", "--resume", "--steps", 3).status == 0
    trained, bundled = read_weights(tmp_path / "run/last"), load_weights(None)
    encoder = [name for name in bundled.state if name.startswith("encoder.")]
    assert encoder and not any(trained.state[name].equal(bundled.state[name]) for name in encoder)
    assert trained.history[-1]["encoder_rate"] == 1e-2
    cli("train", *options, "--encoder-rate", 1, "--preset", "paper").assert_error("no encoder")


def test_compile_is_rejected_on_cpu(cli, fast_train_args):
    result = cli(*fast_train_args, "--data", "synthetic", "--compile", "--device", "cpu")
    result.assert_error("--compile", "GPU", status=2)


def test_adobe_dataset_marks_derived_weights_non_commercial(
    cli, tmp_path, cutout_args, small_holdout
):
    Path("small.toml").write_text("crop_sizes = [64]\nnetwork.widths = [4, 4, 4, 4, 4]")
    write_adobe_dataset(tmp_path / "adobe")
    short_run_args = ("--steps", 1, "--batch-pixels", 1, "--config", "small.toml")
    assert (
        cli("train", "--data", "./adobe", "--preset", "paper", *short_run_args, "-o", "a").status
        == 0
    )
    assert cli("train", *cutout_args, "--init", "a/best", *short_run_args, "-o", "b").status == 0
    assert gridmatte.load("b/last").non_commercial
    assert "Non-commercial" in (tmp_path / "b/best/README.md").read_text()


def test_train_mixes_user_datasets_with_synthetic_data(cli, fast_train_args, cutout_args, tmp_path):
    write_dataset(tmp_path / "layers", subdirectories=("fg", None, "alpha"))
    write_dataset(tmp_path / "real", subdirectories=("image", None, "alpha"))
    data = ("--data", "layers", "--data", "real", "--data", "synthetic", *cutout_args)
    assert cli(*fast_train_args, *data, "--backgrounds", "real/image", "--steps", 12).status == 0
    assert [part["subjects"] for part in read_history(tmp_path / "run/last")[0]["data"]] == [
        3,
        3,
        0,
        3,
    ]


def test_invalid_data_is_rejected_before_first_step(cli, fast_train_args, tmp_path):
    root = write_adobe_dataset(tmp_path / "adobe")
    cli(*fast_train_args, "--data", root, "--validation", root).assert_error("test set")
    cli(*fast_train_args, "--data", root / "Combined_Dataset/Test_set").assert_error("test set")
    cli(*fast_train_args, "--data", "check").assert_error("both --data and --validation")
    cli(*fast_train_args, "--data", "check/image").assert_error("a.png", "no transparency")
    background = tmp_path / f"coco/train2017/{3:012}.jpg"
    background.write_bytes(background.read_bytes()[:-200])
    cli(*fast_train_args, "--data", root).assert_error(background.name, "truncated")
    background.unlink()
    cli(*fast_train_args, "--data", root).assert_error(background.name, "lacks")
    os.rename("coco", "elsewhere")
    cli(*fast_train_args, "--data", root).assert_error("COCO", "--backgrounds")
    assert not os.path.exists("run")


def test_train_does_not_overwrite_existing_run(cli, fast_train_args, cutout_args, tmp_path):
    assert cli(*fast_train_args, *cutout_args, "--minutes", 0.002).status == 0
    before = (tmp_path / "run/checkpoint.safetensors").read_bytes()
    cli(*fast_train_args, *cutout_args).assert_error("--resume")
    cli(*fast_train_args, *cutout_args, "--resume", "--seed", 5).assert_error("seed")
    cli(*fast_train_args, *cutout_args, "-o", "cutouts").assert_error("not an empty directory")
    assert cli("train", "-o", "run", "--resume").status == 0
    assert (tmp_path / "run/checkpoint.safetensors").read_bytes() == before


def test_killed_run_resumes_to_identical_state(cli, fast_train_args, cutout_args, tmp_path):
    options = (*fast_train_args, *cutout_args, "--steps", 30, "--checkpoint-seconds", 0)
    checkpoint = tmp_path / "run/checkpoint.safetensors"
    with subprocess.Popen(build_command(*options)) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.005)
        process.kill()
    assert 0 < read_checkpoint(checkpoint)[0].step < 30
    assert (
        cli("train", "-o", "run", "--resume").status == cli(*options, "-o", "control").status == 0
    )
    resumed, uninterrupted = (
        read_checkpoint(tmp_path / name / checkpoint.name) for name in ("run", "control")
    )
    assert all(resumed[1][name].equal(tensor) for name, tensor in uninterrupted[1].items())
    assert [line["loss"] for line in resumed[0].log] == [
        line["loss"] for line in uninterrupted[0].log
    ]


def test_non_finite_loss_stops_run_without_saving_weights(
    cli, fast_train_args, cutout_args, monkeypatch
):
    monkeypatch.setattr(step, "compute_total_loss", lambda alpha, *_: alpha.sum() * math.nan)
    result = cli(*fast_train_args, *cutout_args, "--steps", 5)
    assert result.status == 1 and "not finite" in result.err.splitlines()[-1]
    assert read_history(Path("run/best"))[-1]["steps"] == 0
    assert not os.path.exists("run/last")


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("[!.]*") if path.is_file()}


def edit_json(path, update):
    content = json.loads(Path(path).read_text())
    update(content)
    Path(path).write_text(json.dumps(content))


@pytest.fixture
def validation_sads(monkeypatch):
    """Return a list from which each validation pops its SAD. Plotting is disabled, to save time."""
    sads = []

    def validate_weights(*_):
        return {"check": Scores(sads.pop(0), 0, 0, 0)}, np.zeros((1, 1, 3), np.uint8)

    monkeypatch.setattr(trainer, "validate_weights", validate_weights)
    monkeypatch.setattr(trainer, "plot_curves", lambda *_: None)
    return sads


def test_resume_without_checkpoint_is_refused(cli, fast_train_args, cutout_args, validation_sads):
    validation_sads += [2, 1]
    assert cli(*fast_train_args, *cutout_args, "--steps", 1).status == 0
    for name in ("checkpoint.safetensors", "metrics.jsonl", "last"):
        os.rename(f"run/{name}", name)
        before = read_files("run")
        for options in (("train", "-o", "run"), (*fast_train_args, *cutout_args)):
            result = cli(*options, "--resume", "--steps", 2)
            result.assert_error("checkpoint.safetensors", "missing", "--init")
        assert read_files("run") == before


def test_run_interrupted_before_step_one_restarts(
    cli, fast_train_args, cutout_args, validation_sads, monkeypatch
):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    validation_sads += [2, 2, 1]
    with monkeypatch.context() as patch:
        patch.setattr(step.StepRunner, "train_step", raise_interrupt)
        assert cli(*fast_train_args, *cutout_args, "--steps", 1).status == 1
    result = cli("train", "-o", "run", "--resume")
    assert result.status == 0 and "Resuming from step 0" in result.err
    assert read_history(Path("run/best"))[-1]["steps"] == 1


def test_initial_weights_compete_for_best(
    cli, fast_train_args, cutout_args, tiny_weights_directory, validation_sads
):
    validation_sads += [2, 3, 2.5, 1]
    assert "They are the --init weights" in cli(*fast_train_args, *cutout_args, "--steps", 1).err
    assert cli("train", "-o", "run", "--resume", "--steps", 2).status == 0
    initial, best = read_weights(tiny_weights_directory), read_weights(Path("run/best"))
    assert all(best.state[name].equal(tensor) for name, tensor in initial.state.items())
    assert json.loads(Path("run/metrics.jsonl").read_text().splitlines()[0])["step"] == 0
    assert cli("train", "-o", "run", "--resume", "--steps", 3).status == 0
    assert read_history(Path("run/best"))[-1]["steps"] == 3


def test_older_checkpoint_does_not_replace_better_weights(
    cli, fast_train_args, cutout_args, validation_sads
):
    validation_sads += [4, 3, 1, 2]
    assert cli(*fast_train_args, *cutout_args, "--steps", 1).status == 0
    shutil.copy("run/checkpoint.safetensors", "backup")
    assert cli("train", "-o", "run", "--resume", "--steps", 2).status == 0
    shutil.copy("backup", "run/checkpoint.safetensors")
    assert cli("train", "-o", "run", "--resume", "--steps", 3).status == 0
    assert read_history(Path("run/best"))[-1]["steps"] == 2


def test_resume_uses_stored_recipe(cli, fast_train_args, cutout_args, validation_sads, monkeypatch):
    validation_sads += [1] * 4
    preset = PRESETS["default"]
    assert cli(*fast_train_args, *cutout_args, "--steps", 1).status == 0
    shutil.copytree("run", "control")
    assert cli("train", "-o", "control", "--resume", "--steps", 2).status == 0
    changed = replace(preset, learning_rate=0.5, crop_sizes=(32,), optimizer="adam")
    monkeypatch.setitem(PRESETS, "default", replace(changed, loss=replace(preset.loss, alpha=9)))
    assert cli("train", "-o", "run", "--resume", "--steps", 2).status == 0
    for name in ("settings.json", "last/model.safetensors"):
        assert Path("run", name).read_bytes() == Path("control", name).read_bytes()
    edit_json("run/settings.json", lambda record: record["recipe"].update(optimiser="adam"))
    cli("train", "-o", "run", "--resume", "--steps", 3).assert_error("settings.json", "optimiser")
    edit_json("run/settings.json", lambda record: record["recipe"].update(crop_sizes="large"))
    cli("train", "-o", "run", "--resume").assert_error("settings.json", "crop_sizes")


def test_run_inside_data_and_backgrounds_resumes(
    cli, fast_train_args, cutout_args, validation_sads
):
    validation_sads += [1] * 3
    options = (*fast_train_args, *cutout_args, "--backgrounds", "cutouts", "-o", "cutouts/any/name")
    assert cli(*options, "--steps", 1).status == 0
    result = cli(*options, "--resume", "--steps", 2)
    assert result.status == 0 and "a training run" in result.err
    record = read_history(Path("cutouts/any/name/last"))[-1]
    assert (record["data"][0]["subjects"], record["background_photos"]) == (3, 3)


def test_tensorboard_has_each_step_once_after_an_interrupt(
    cli, fast_train_args, cutout_args, validation_sads, monkeypatch
):
    train_step = step.StepRunner.train_step

    def interrupt_third_step(self, batch, step_index, progress):
        if step_index == 2:
            raise KeyboardInterrupt
        return train_step(self, batch, step_index, progress)

    validation_sads += [2, 1]
    monkeypatch.setattr(trainer, "is_validation_due", lambda _, __, progress: progress == 1)
    with monkeypatch.context() as patch:
        patch.setattr(step.StepRunner, "train_step", interrupt_third_step)
        options = ("--steps", 4, "--checkpoint-seconds", 1000, "--tensorboard", "-o", "runs/mine")
        assert cli(*fast_train_args, *cutout_args, *options).status == 1
    assert "Resuming from step 1" in run_cli_example(cli, "train.md", "--tensorboard").err

    directory = Path("runs/mine/tensorboard")
    tags = ["samples", *(f"check/{metric}" for metric in Scores._fields)]
    expected = {"train/loss": [1, 2, 3, 4]} | {f"validation/{tag}": [0, 4] for tag in tags}
    assert read_event_steps(directory) == expected
    values = {(value.tag, index): value.simple_value for index, value in read_summaries(directory)}
    last_record = json.loads(Path("runs/mine/metrics.jsonl").read_text().splitlines()[-1])
    assert values["train/loss", 4] == pytest.approx(last_record["loss"])
    assert (values["validation/check/sad", 0], values["validation/check/sad", 4]) == (2, 1)
    assert "tensorboard" not in Path("runs/mine/settings.json").read_text().replace(os.getcwd(), "")


def test_missing_tensorboard_extra_is_one_line_and_writes_nothing(
    cli, fast_train_args, monkeypatch
):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    monkeypatch.delitem(sys.modules, "torch.utils.tensorboard", raising=False)
    result = cli(*fast_train_args, "--data", "synthetic", "--tensorboard")
    result.assert_error('pip install "gridmatte[tensorboard]"')
    assert not os.path.exists("run")


def test_repeated_backgrounds_is_a_usage_error(cli):
    for arguments in (("train", "--data", "synthetic"), ("evaluate", "--data", ".")):
        cli(*arguments, "--backgrounds", "a", "--backgrounds", "b").assert_error("once", status=2)


@pytest.mark.parametrize("origin", ["option", "option on resume", "config field", "data"])
def test_non_commercial_mark_persists(
    cli, fast_train_args, cutout_args, tiny_weights_directory, validation_sads, origin
):
    validation_sads += [1, 2, 3]
    shutil.copytree(tiny_weights_directory, "marked")
    edit_json("marked/config.json", lambda config: config.update(non_commercial=True))
    write_dataset(Path("D/Train"), subdirectories=("FG", None, "GT"))
    options = {
        "option": ["--non-commercial"],
        "config field": ["--init", "marked"],
        "data": ["--data", "D"],
    }.get(origin, [])
    assert cli(*fast_train_args, *cutout_args, *options, "--steps", 1).status == 0
    assert read_weights(Path("run/last")).non_commercial == bool(options)
    shutil.rmtree("marked")
    resume_options = [] if options else ["--non-commercial"]
    assert cli("train", "-o", "run", "--resume", "--steps", 2, *resume_options).status == 0
    assert read_history(Path("run/last"))[-1]["non_commercial"] is True
    for name in ("best", "last"):
        assert read_weights(Path("run", name)).non_commercial
        assert "Non-commercial" in Path("run", name, "README.md").read_text()


def test_ranks_draw_different_batches_and_keep_identical_parameters(
    fast_train_args, cutout_args, tmp_path
):
    arguments = (*fast_train_args, *cutout_args, "--steps", 4, "--device", "cpu", "--tensorboard")
    command = build_command(*arguments, world_size=2)
    module_index = command.index("gridmatte")
    command[module_index - 1 : module_index + 1] = [rank_worker.__file__]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, timeout=200, check=True)
    assert read_history(tmp_path / "run/last")[0]["processes"] == 2
    assert len(os.listdir(tmp_path / "run/tensorboard")) == 1
    first, second = (safetensors.torch.load_file(tmp_path / f"rank{n}.safetensors") for n in (0, 1))
    assert not first.pop("image").equal(second.pop("image"))
    initial = read_weights(fast_train_args[2]).state
    assert len(first) > 10 and all(tensor.equal(second[key]) for key, tensor in first.items())
    assert not any(first[key].equal(initial[key].float()) for key in first if first[key].ndim == 4)


def test_locked_run_directory_is_rejected(cli, fast_train_args, cutout_args):
    with acquire_run_lock(Path("run")):
        result = cli(*fast_train_args, *cutout_args, "--steps", 1)
    assert result.status == 1 and "another process" in result.err.splitlines()[-1]
    assert not read_files("run")


def test_config_sets_recipe_and_stored_recipe_reproduces_run(cli, cutout_args, validation_sads):
    validation_sads += [1] * 4
    write_dataset(Path("check"), ["a"])
    Path("recipe.toml").write_text(RECIPE_TEXT)
    arguments = ("train", *cutout_args, "--validation", "check", "--steps", 2)
    original = (*arguments, "--config", "recipe.toml", "--batch-pixels", 5000, "-o", "a")
    assert cli(*original).status == 0
    assert load_weights("a").config == NetworkConfig(widths=(8, 24), columns=3, head_width=8)
    stored = tomllib.loads(Path("a/recipe.toml").read_text())
    assert (stored["crop_sizes"], stored["loss"]["composition"]) == ([32, 64], 0.25)
    assert read_history(Path("a/last"))[-1]["recipe"]["learning_rate"] == 0.003
    assert cli(*arguments, "--config", "a/recipe.toml", "-o", "b").status == 0
    for name in ("recipe.toml", "last/model.safetensors"):
        assert Path("a", name).read_bytes() == Path("b", name).read_bytes()

    assert cli(*original, "--resume", "--steps", 3).status == 0
    assert cli(*original, "--resume", "--config", "a/recipe.toml", "--steps", 4).status == 0
    Path("recipe.toml").write_text("loss.gradient = 2")
    cli(*original, "--resume").assert_error("was started with loss.gradient = 0.5, not 2.0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[network]\ndepth = 3", "design, widths, columns"), ("crop_sizes = [50]", "multiple of 32")],
)
def test_invalid_config_is_one_line_and_writes_nothing(cli, text, cause):
    Path("recipe.toml").write_text(text)
    cli("train", "--data", "synthetic", "--config", "recipe.toml").assert_error(
        "recipe.toml", cause
    )
    assert os.listdir() == ["recipe.toml"]


@pytest.mark.parametrize("option", ["--learning-rate", "--minutes", "--share"])
def test_nan_option_is_one_line_and_writes_nothing(cli, option):
    result = cli("train", "--data", "synthetic", option, "nan")
    assert result.status in (1, 2) and len(result.err.splitlines()) == 1 and "nan" in result.err
    assert not os.listdir()
