import multiprocessing
import os
import shutil
from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from gridmatte.config import SYNTHETIC, LossWeights, TrainConfig
from gridmatte.data import loader
from gridmatte.data.datasets.foregrounds import ForegroundDataset
from gridmatte.data.sample_generation import AugmentedSampleGenerator, Sample
from gridmatte.errors import TrainingError

CPU = torch.device("cpu")


def generate_index_sample(sample_index, size):
    """Return a sample whose arrays, except the trimap, encode its index plus the field's."""
    image, alpha, foreground, background = (
        np.full(shape, (sample_index + offset) / 255, np.float32)
        for offset, shape in enumerate([(size, size, 3), (size, size), *[(size, size, 3)] * 2])
    )
    loss_mask = np.full((size, size), sample_index % 2, np.float32)
    return Sample(
        image, np.full((size, size), 0.5, np.float32), alpha, foreground, background, loss_mask
    )


def load_batches(config, start_step, count):
    stream = loader.stream_batches(lambda _: generate_index_sample, config, 64, start_step, CPU)
    return list(islice(stream, count))


def decode_indices(tensor):
    return (tensor[:, 0, 0, 0] * 255).round().tolist()


@pytest.mark.parametrize("start_step", [0, 3, 7])
def test_cpu_batches_cycle_crop_sizes_and_do_not_depend_on_start_step(start_step):
    batches = load_batches(TrainConfig(crop_sizes=(4, 8)), start_step, 10 - start_step)
    for step, batch in enumerate(batches, start_step):
        first_index = 5 * (step // 2)
        expected = [first_index + 4] if step % 2 else list(range(first_index, first_index + 4))
        assert decode_indices(batch.image) == expected
        assert batch.image.shape[1:] == ((3, 8, 8) if step % 2 else (3, 4, 4))
        assert batch.loss_mask.mean((1, 2, 3)).tolist() == [index % 2 for index in expected]
        assert batch.foreground is batch.background is None


def test_composition_loss_adds_foreground_and_background_to_batches():
    [batch] = load_batches(TrainConfig(crop_sizes=(8,), loss=LossWeights(composition=1)), 0, 1)
    tensors = batch.image, batch.alpha, batch.foreground, batch.background
    assert list(map(decode_indices, tensors)) == [[0], [1], [2], [3]]
    assert (batch.trimap == 0.5).all()


def test_stream_batches_does_not_change_opencv_thread_count(monkeypatch):
    monkeypatch.setattr(cv2, "setNumThreads", lambda _: pytest.fail("changed the host's setting"))
    assert load_batches(TrainConfig(crop_sizes=(8,)), 0, 1)


def test_worker_processes_and_threads_generate_equal_batches(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    generator = AugmentedSampleGenerator([ForegroundDataset(SYNTHETIC)], [1], [], (0,))
    config = TrainConfig(crop_sizes=(64,), cuda_crop_size=64, echo_factor=1)
    worker_batches = loader._load_with_workers(lambda _: generator, config, 9000, 0, CPU)
    assert next(worker_batches).equal(next(loader._load_with_threads(generator, config, 9000, 0)))


@pytest.fixture
def start_workers(monkeypatch, tmp_path):
    """Build the GPU's batch stream with a stub DataLoader, and return the options it received."""

    def start_stream(cpu_count, shared_mib):
        options = {}
        usage = shutil.disk_usage(tmp_path)._replace(free=shared_mib * 2**20)
        monkeypatch.setattr(os, "cpu_count", lambda: 128)
        monkeypatch.setattr(os, "process_cpu_count", lambda: cpu_count)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        monkeypatch.setattr(loader, "_SHARED_MEMORY_DIRECTORY", tmp_path)
        monkeypatch.setattr(loader, "DataLoader", lambda *_, **kw: options.update(kw) or [])
        monkeypatch.setattr(
            multiprocessing, "set_forkserver_preload", lambda names: options.update(preload=names)
        )
        loader.stream_batches(lambda _: None, TrainConfig(), 2_300_000, 0, torch.device("cuda"))
        return options

    return start_stream


def test_workers_follow_cpu_affinity_and_preload_torch(start_workers, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "8")  # it applies only under torchrun
    options = start_workers(cpu_count=4, shared_mib=4096)
    assert options["num_workers"] == 3
    assert loader.__name__ in options["preload"]


def test_workers_disable_opencv_threads(start_workers, monkeypatch):
    thread_counts = []
    monkeypatch.setattr(cv2, "setNumThreads", thread_counts.append)
    start_workers(cpu_count=4, shared_mib=4096)["worker_init_fn"](0)
    assert thread_counts == [0]


def test_insufficient_shared_memory_raises(start_workers):
    with pytest.raises(TrainingError, match=r"1197 MiB of shared memory.* 64 MiB.*--shm-size=2g"):
        start_workers(cpu_count=16, shared_mib=64)
