"""`gridmatte apply` with stdin and stdout."""

import io
import os
import shlex
import sys
from pathlib import Path

import pytest
from helpers.doc_examples import find_example
from helpers.image_files import load_image
from PIL import Image


@pytest.fixture
def run_piped(cli, scene, tiny_weights_directory, monkeypatch):
    """Return a function that runs `apply` between the files `stdin_path` and `stdout_path`."""

    def run(*arguments, stdin_path="photo.png", stdout_path="stdout"):
        with (
            open(stdin_path) as stdin,
            open(stdout_path, "w") as stdout,
            monkeypatch.context() as patch,
        ):
            patch.setattr(sys, "stdin", stdin)
            patch.setattr(sys, "stdout", stdout)
            return cli("apply", *arguments, "--weights", tiny_weights_directory)

    return run


def test_documented_pipe_examples_run(run_piped, fake_subject_models):
    Image.open("photo.png").save("photo.jpg")
    for line in find_example("apply.md", "sh", "apply - -o -").splitlines():
        command, _, stdout_path = line.partition(" > ")
        command, _, stdin_path = command.partition(" < ")
        paths = {"stdin_path": stdin_path or os.devnull, "stdout_path": stdout_path}
        assert run_piped(*shlex.split(command)[2:], **paths) == (0, "", "")
    formats = [Image.open(io.BytesIO(p.read_bytes())).format for p in sorted(Path().glob("cut*"))]
    assert formats == ["PNG", "WEBP"]


@pytest.mark.parametrize(("photo", "output"), [("-", "-"), ("photo.png", "-"), ("-", "o.png")])
def test_streams_give_same_content_as_files(run_piped, photo, output):
    assert run_piped("photo.png", "--trimap", "trimap.png", "-o", "expected.png").status == 0
    Path("o.png").write_bytes(b"earlier")
    result = run_piped(photo, "--trimap", "trimap.png", "-o", output, "--skip-existing")
    assert result == (0, "", "")
    actual_path = Path("stdout" if output == "-" else output)
    assert actual_path.read_bytes() == Path("expected.png").read_bytes()


def test_file_named_dash_is_reached_through_its_directory(run_piped):
    os.rename("photo.png", "-")
    result = run_piped("./-", "--trimap", "trimap.png", "-o", "-", stdin_path=os.devnull)
    assert result.status == 0
    assert load_image("stdout").shape == (96, 128, 4)


@pytest.mark.parametrize(
    ("arguments", "stdin_path", "substring"),
    [
        ("-o -", os.devnull, "stdin is empty"),
        ("-o -", __file__, "stdin: not an image"),
        ("-o - --format jpg", "photo.png", "--background"),
        ("-o out/", "photo.png", "file name"),
        ("-o - --trimap .", "photo.png", "must be a file"),
    ],
)
def test_invalid_input_prints_one_line_and_leaves_stdout_empty(
    run_piped, arguments, stdin_path, substring
):
    run_piped("-", *arguments.split(), stdin_path=stdin_path).assert_error(substring)
    assert Path("stdout").read_bytes() == b""


def test_closed_pipe_prints_one_line(run_piped):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    result = run_piped("-", "--trimap", "trimap.png", "-o", "-", stdout_path=write_descriptor)
    result.assert_error("cannot write")


@pytest.mark.parametrize(
    ("stream_name", "arguments"), [("stdin", "- -o o.png"), ("stdout", "photo.png -o -")]
)
def test_terminal_is_rejected(cli, scene, monkeypatch, stream_name, arguments):
    monkeypatch.setattr(getattr(sys, stream_name), "isatty", lambda: True)
    cli("apply", *arguments.split()).assert_error(stream_name, "redirect", status=2)
