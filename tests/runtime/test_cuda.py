import json
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from helpers.datasets import write_dataset
from helpers.processes import run_process
from helpers.scenes import render_scene

import gridmatte
from gridmatte.config import PRESETS, SYNTHETIC, UNKNOWN, WINDOW_PIXELS
from gridmatte.core.networks.factory import build_network
from gridmatte.data import loader
from gridmatte.data.datasets.foregrounds import ForegroundDataset
from gridmatte.data.sample_generation import SAMPLE_GENERATORS
from gridmatte.training import step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")


def test_auto_device_is_cuda_and_matches_cpu(matter):
    scene, gpu_matter = render_scene(0), gridmatte.load()
    assert gpu_matter.device.type == "cuda"
    expected, actual = (m.predict(scene.image, scene.trimap).alpha for m in (matter, gpu_matter))
    assert abs(actual - expected).mean() < 1e-3


def test_out_of_memory_reduces_window_size():
    matter = gridmatte.load(device="cuda")
    image, trimap = np.zeros((1000, 1000, 3), np.uint8), np.full((1000, 1000), UNKNOWN, np.uint8)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(100e6 / torch.cuda.mem_get_info()[1])
    try:
        matte = matter.predict(image, trimap)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert matte.alpha.shape == trimap.shape
    assert torch.cuda.memory_stats()["num_ooms"] > 0
    assert matter.max_window_pixels == WINDOW_PIXELS


@pytest.mark.parametrize("world_size", [1, 2])
def test_mixed_precision_run_resumes_across_devices(tmp_path, monkeypatch, world_size):
    if torch.cuda.device_count() < world_size:
        pytest.skip("requires two GPUs")
    monkeypatch.chdir(tmp_path)
    result = run_process(
        *("train", "-o", "run", "--data", SYNTHETIC, "--init", "default", "--steps", 5),
        *("--batch-pixels", 100_000, "--validation", write_dataset(tmp_path / "validation")),
        world_size=world_size,
    )
    assert result.returncode == 0, result.stderr
    record = json.loads((tmp_path / "run/last/config.json").read_text())["history"][-1]
    assert (record["device"], record["processes"]) == ("cuda", world_size)
    for steps, device in ((12, "cuda"), (14, "cpu"), (22, "cuda")):
        result = run_process("train", "-o", "run", "--resume", "--steps", steps, "--device", device)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("preset", PRESETS)
def test_cuda_graph_losses_match_eager_losses(preset, monkeypatch):
    recipe, device = PRESETS[preset], torch.device("cuda", 0)
    datasets = [ForegroundDataset(SYNTHETIC)]
    create_generator = partial(SAMPLE_GENERATORS[recipe.augmentation], datasets, [1], [])
    stream = loader.stream_batches(lambda n: create_generator((n,)), recipe, 200_000, 0, device)
    batches = list(islice(stream, 12))
    batches[7] = batches[7]._replace(image=batches[7].image * torch.nan)

    def run_steps():
        torch.manual_seed(0)
        runner = step.StepRunner(build_network(recipe.network), recipe, device, compiled=True)
        return [runner.train_step(batch, index, index / 60) for index, batch in enumerate(batches)]

    monkeypatch.setattr(torch, "compile", lambda function, **_: function)  # it takes minutes
    graph_losses = run_steps()
    monkeypatch.setattr(step, "GraphedFunction", lambda function, device: function)
    assert np.isnan(graph_losses).nonzero()[0].tolist() == [7]
    assert graph_losses == pytest.approx(run_steps(), rel=0.05, nan_ok=True)
