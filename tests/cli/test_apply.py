"""`gridmatte apply` on single files and directories."""

import errno
import os
import shutil
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
import torch
from helpers.datasets import write_dataset
from helpers.image_files import load_image, save_image
from helpers.processes import run_process

from gridmatte.cli import common
from gridmatte.inference import batch
from gridmatte.inference.matte import Matte

APPLY = ("apply", "photo.png", "--trimap", "trimap.png")
APPLY_DIRECTORY = ("apply", "image", "--trimap", "trimap", "-o", "out")


def test_cutout_and_alpha_match_python_interface(cli, scene, matter):
    assert cli(*APPLY, "-o", "new/cutout.png") == (0, "", "")
    assert cli(*APPLY, "--alpha-only", "-o", "alpha.png").status == 0
    matte = matter.predict("photo.png", "trimap.png")
    assert (load_image("new/cutout.png") == matte.cutout()).all()
    assert (load_image("alpha.png") == np.rint(matte.alpha * 255)).all()
    assert (matte.alpha == scene.trimap // 255)[scene.trimap != 128].all()


@pytest.mark.parametrize("background", ["#00ff00", "lime", "green.png"])
def test_background_replaces_transparent_pixels(cli, scene, tmp_path, background):
    save_image(tmp_path / "green.png", np.full((20, 300, 3), [0, 255, 0], np.uint8))
    assert cli(*APPLY, "--background", background, "-o", "o.png").status == 0
    assert (load_image("o.png")[scene.trimap == 0] == [0, 255, 0]).all()
    assert (load_image("o.png") == scene.image)[scene.trimap == 255].all()
    assert cli(*APPLY, "--background", background, "-o", "o.jpg").status == 0


@pytest.mark.parametrize(
    ("extra_arguments", "substrings", "status"),
    [
        (["-o", "o.jpg", "--weights", "never-read"], ["--background"], 1),
        (["-o", "o.xyz"], [".png"], 1),
        (["-o", "./photo.png"], ["is an input"], 1),
        (["-o", "."], ["is an input"], 1),
        (["-o", "o.png", "--save-trimap", "trimap.png"], ["is an input"], 1),
        (["-o", "o.png", "--save-trimap", "o.png"], ["both"], 1),
        (["-o", "photo.png/o.png"], ["cannot write"], 1),
        (["-o", "o.png", "--trimap", "none.png"], ["none.png", "No such file"], 1),
        (["-o", "o.png", "--background", "plaid"], ["plaid"], 1),
        (["-o", "o.png", "--weights", "none"], ["none", "does not exist"], 1),
        (["-o", "o.png", "--device", "cuda:99"], ["cuda:99"], 1),
        (["-o", "o.png", "--device", "tpu"], ["tpu"], 2),
        (["-o", "o.png", "--mask", "trimap.png"], ["either"], 2),
        (["-o", "o.png", "--alpha-only", "--background", "red"], ["exclude"], 2),
    ],
)
def test_invalid_arguments_print_one_line_and_write_nothing(
    cli, scene, tmp_path, extra_arguments, substrings, status
):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    cli(*APPLY, *extra_arguments).assert_error(*substrings, status=status)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture(params=["inode", "zero_inode"])
def inode_mode(request, monkeypatch):
    """Run once normally, and once as on a file system that reports st_ino == 0."""
    original_stat = os.stat

    def stat_without_inode(*args, **kwargs):
        status = original_stat(*args, **kwargs)
        named_fields = {name: getattr(status, name) for name in dir(status) if name.endswith("_ns")}
        return os.stat_result((status.st_mode, 0, *status[2:]), named_fields)

    if request.param == "zero_inode":
        monkeypatch.setattr(os, "stat", stat_without_inode)


@pytest.mark.parametrize("option", ["-o", "--save-trimap"])
@pytest.mark.parametrize(
    "target", ["photo.png", "trimap.png", "back.png", "w/model.safetensors", "w/config.json"]
)
def test_output_aliasing_an_input_file_is_rejected(
    cli, scene, tiny_weights_directory, tmp_path, option, target
):
    shutil.copytree(tiny_weights_directory, "w")
    shutil.copy("photo.png", "back.png")
    os.makedirs("a/b")
    os.symlink("a/b", "nested")
    os.symlink(".", "here")
    os.symlink(target, "symlink.png")
    os.link(target, "hardlink.png")
    expected = read_tree(tmp_path)
    arguments = *APPLY, "--weights", "w", "--background", "back.png", "-o", "o.png", option
    for prefix in ("", f"{tmp_path}/", "here/", "new/../", "x/y/../../here/", "nested/../../"):
        for name in ("symlink.png", "hardlink.png", *[target] * target.endswith(".png")):
            cli(*arguments, prefix + name).assert_error("is an input")
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("option", ["-o", "--save-trimap"])
@pytest.mark.parametrize("image_source", ["image", "image/a.png"])
def test_output_aliasing_an_input_directory_is_rejected(
    cli, tmp_path, inode_mode, option, image_source
):
    write_dataset(tmp_path)
    os.symlink("image", "link")
    expected = read_tree(tmp_path)
    for alias in ("image", "link", "new/../image", "new/../link", "image/new/..", "new/../trimap"):
        result = cli("apply", image_source, "--trimap", "trimap", "-o", "out/", option, alias)
        result.assert_error("is an input")
    assert read_tree(tmp_path) == expected


def test_existing_output_is_replaced_unless_skip_existing(cli, scene, tmp_path, inode_mode):
    (tmp_path / "o.png").write_bytes(b"earlier")
    assert cli(*APPLY, "-o", "new/../o.png", "--skip-existing").status == 0
    assert (tmp_path / "o.png").read_bytes() == b"earlier"
    assert cli(*APPLY, "-o", "o.png").status == 0
    assert load_image("o.png").shape == (96, 128, 4)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_failed_write_keeps_existing_output(cli, scene, tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    (tmp_path / "o.png").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    assert cli(*APPLY, "-o", "o.png").status == 1
    assert (tmp_path / "o.png").read_bytes() == b"earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_directory_matches_unusual_names_and_ignores_metadata_files(cli, tmp_path):
    write_dataset(tmp_path, ["a b", "cafe\u0301", "[x]", "v1.2"])
    os.rename("image/a b.png", "image/a b.PNG")
    os.rename("trimap/cafe\u0301.png", "trimap/caf\u00e9.png")
    for name in (".DS_Store", "._[x].png", "Thumbs.db", "notes.txt"):
        (tmp_path / "image" / name).write_bytes(b"clutter")
    assert cli(*APPLY_DIRECTORY).status == 0
    assert sorted(os.listdir("out")) == ["[x].png", "a b.png", "cafe\u0301.png", "v1.2.png"]


def test_directory_continues_after_failure_and_resumes_with_skip_existing(cli, tmp_path):
    write_dataset(tmp_path, ["[bad]", "good", "lonely"])
    os.rename("trimap/lonely.png", "lonely.png")
    (tmp_path / "image/[bad].png").write_bytes(b"no")
    result = cli(*APPLY_DIRECTORY)
    assert (result.status, os.listdir("out")) == (1, ["good.png"])
    assert all(substrings in result.err for substrings in ("[bad].png", "lonely.png", "2 failed"))

    write_dataset(tmp_path, ["[bad]", "good", "lonely"])
    (tmp_path / "out/good.png").write_bytes(b"kept")
    assert cli(*APPLY_DIRECTORY, "--skip-existing").err == "2 done, 1 skipped, 0 failed\n"
    assert (tmp_path / "out/good.png").read_bytes() == b"kept"


def test_every_input_is_counted_as_done_skipped_or_failed(cli, tmp_path):
    write_dataset(tmp_path, ["done", "existing", "unmatched", "corrupt", "blocked"])
    for name in ("image/shoes", "image/.git", "image/out/blocked.png"):
        os.makedirs(name)
    os.rename("trimap", "image/trimap")
    os.remove("image/trimap/unmatched.png")
    for name in ("corrupt.png", "raw.cr3", "shoes/a.png", "out/existing.png", "Thumbs.db"):
        (tmp_path / "image" / name).write_bytes(b"data")
    result = cli("apply", "image", "--trimap", "image/trimap", "-o", "image/out", "--skip-existing")
    *lines, summary = result.err.splitlines()
    assert (result.status, summary) == (1, "1 done, 3 skipped, 3 failed")
    names = "shoes", "raw.cr3", "unmatched.png", "blocked.png", "corrupt.png"
    assert all(f"image/{name}" in line for name, line in zip(names, lines, strict=True))


def test_subdirectories_are_reported_and_are_not_failures(cli, tmp_path):
    write_dataset(tmp_path, ["a"])
    for index in range(12):
        os.mkdir(f"image/{index:02}")
    result = cli(*APPLY_DIRECTORY)
    assert result.status == 0
    assert result.err.endswith("image/09 and 2 more\n1 done, 12 skipped, 0 failed\n")
    os.remove("image/a.png")
    cli(*APPLY_DIRECTORY).assert_error("no images", "subdirectories")


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: cv2.resize(np.zeros((1, 1), np.uint8), (1 << 30, 1 << 30)),
        lambda: np.empty(1 << 60, np.uint8),
        lambda: torch.empty(1 << 60, dtype=torch.uint8),
    ],
    ids=["opencv", "numpy", "torch"],
)
def test_out_of_memory_fails_only_that_job(cli, tmp_path, monkeypatch, allocate):
    original_save = Matte.save

    def save_or_fail(matte, path, **options):
        return allocate() if path.stem == "a" else original_save(matte, path, **options)

    write_dataset(tmp_path)
    monkeypatch.setattr(Matte, "save", save_or_fail)
    assert cli(*APPLY_DIRECTORY) == (
        1,
        "",
        "Error: image/a.png: out of memory\n2 done, 0 skipped, 1 failed\n",
    )
    assert sorted(os.listdir("out")) == ["b.png", "c.png"]
    cli("apply", "image/a.png", *APPLY_DIRECTORY[2:]).assert_error("out of memory")


def test_rank_variables_are_ignored_outside_torchrun(cli, tmp_path, monkeypatch):
    write_dataset(tmp_path)
    for name, value in {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    assert cli(*APPLY_DIRECTORY) == (0, "", "3 done, 0 skipped, 0 failed\n")


def test_single_file_is_written_by_any_rank(cli, scene, monkeypatch):
    for name, value in {"RANK": "1", "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "job"}.items():
        monkeypatch.setenv(name, value)
    assert cli(*APPLY, "-o", "o.png", "--device", "cpu").status == 0
    assert load_image("o.png").shape == (96, 128, 4)


def test_duplicate_output_path_rejects_whole_directory(cli, tmp_path):
    write_dataset(tmp_path)
    save_image(tmp_path / "image/b.jpg", load_image("image/b.png"))
    cli(*APPLY_DIRECTORY).assert_error("b.jpg", "b.png", "both")
    assert not os.path.exists("out")


def test_directory_is_sharded_over_ranks(cli, tmp_path):
    write_dataset(tmp_path)
    result = run_process(*APPLY_DIRECTORY, world_size=2)
    assert result.returncode == 0, result.stderr
    assert sorted(os.listdir("out")) == ["a.png", "b.png", "c.png"]
    assert "2 done" in result.stderr and "1 done" in result.stderr


@pytest.mark.parametrize("image_source", ["image", "image/a.png"])
@pytest.mark.parametrize("corrupt_path", ["image/a.png", "trimap/a.png"])
def test_invalid_header_is_rejected_before_torch_is_imported(tmp_path, image_source, corrupt_path):
    write_dataset(tmp_path, ["a"])
    (tmp_path / corrupt_path).write_bytes(b"invalid")
    program = (
        "import sys; from gridmatte.cli.main import main\n"
        "print(main(sys.argv[1:]), 'torch' in sys.modules)"
    )
    arguments = "apply", image_source, "--trimap", "trimap", "-o", "out/"
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout == "1 False\n"
    assert f"{corrupt_path}: not an image" in result.stderr


@pytest.mark.parametrize(("image_source", "job_count"), [("image", 3), ("image/a.png", 1)])
def test_first_image_is_decoded_while_weights_load(
    cli, matter, tmp_path, monkeypatch, image_source, job_count
):
    barrier, decoded_paths = threading.Barrier(2, timeout=10), []
    original_read_inputs = batch.read_inputs

    def read_inputs(path, **arguments):
        decoded_paths.append(path)
        if path.stem == "a":
            barrier.wait()
        return original_read_inputs(path, **arguments)

    def load_matter(weights, device):
        barrier.wait()
        return matter

    write_dataset(tmp_path)
    monkeypatch.setattr(batch, "read_inputs", read_inputs)
    monkeypatch.setattr(common, "load_matter", load_matter)
    os.mkdir("out")
    assert cli("apply", image_source, *APPLY_DIRECTORY[2:]).status == 0
    assert len(decoded_paths) == len(os.listdir("out")) == job_count
