"""The examples of docs/python.md."""

import io
from concurrent import futures

import pytest
from helpers.doc_examples import run_python_example
from helpers.image_files import save_image
from PIL import Image

import gridmatte


@pytest.fixture
def run_example(matter, scene, tmp_path, monkeypatch):
    """Return a function that runs an example on small files with the names of docs/example."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gridmatte, "load", lambda: matter)
    save_image(tmp_path / "docs/example/photo.jpg", scene.image)
    save_image(tmp_path / "docs/example/trimap.png", scene.trimap)
    save_image(tmp_path / "docs/example/mask.png", scene.alpha)
    names = {"gridmatte": gridmatte, "matter": matter, "__name__": "__main__"}
    return lambda substring: run_python_example("python.md", substring, **names)


def test_introduction_example(run_example, tmp_path):
    assert run_example("rough =")["rough"].alpha.shape == (96, 128)
    assert (tmp_path / "cutout.png").is_file()


def test_bytes_example(run_example):
    with Image.open(io.BytesIO(run_example("jpeg_bytes")["png_bytes"])) as image:
        assert (image.format, image.mode, image.size) == ("PNG", "RGBA", (128, 96))


def test_tensor_example(run_example, scene):
    alpha = run_example("bicubic")["alpha"]
    assert alpha.shape == (1, 96, 128)
    assert abs(alpha[0].numpy() - scene.alpha / 255).mean() < 0.02


def test_worker_example(run_example, monkeypatch, tmp_path):
    # A real process imports torch for seconds. tests/inference/test_concurrency.py starts one.
    monkeypatch.setattr(futures, "ProcessPoolExecutor", futures.ThreadPoolExecutor)
    run_example("ProcessPoolExecutor")
    assert sorted(path.name for path in tmp_path.glob("cutout-*")) == [
        "cutout-0.png",
        "cutout-1.png",
    ]


def test_module_example(run_example, matter):
    names = run_example("register_forward_hook")
    assert names["features"][0].shape[:2] == (1, 128)
    assert names["gradient"].abs().sum() > 0


def test_metrics_example(run_example, scene, tmp_path):
    save_image(tmp_path / "alpha.png", scene.alpha)
    assert 0 < run_example("compute_metrics(")["scores"].sad < 0.2
