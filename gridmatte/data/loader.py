"""An infinite stream of training batches: threads feed a CPU, and worker processes feed a GPU.

On the CPU, batch n does not depend on the step at which the stream started.
"""

import itertools
import math
import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from gridmatte.config import TrainConfig
from gridmatte.core.losses import Batch
from gridmatte.core.networks.factory import normalize_trimap
from gridmatte.data.echoing import echo_batches
from gridmatte.data.sample_generation import Sample, SampleGenerator
from gridmatte.errors import TrainingError
from gridmatte.ops.dtypes import float_to_uint8, get_max_value
from gridmatte.runtime import distributed

_MAX_WORKERS = 15
_PREFETCH_FACTOR = 6  # batches queued by each worker process
_PREFETCH_BATCHES = 6  # generated together on the CPU, so as not to compete with the network
_SHARED_MEMORY_DIRECTORY = Path("/dev/shm")  # only Linux limits it by a file system

# The channels of each field of a packed sample. Only the composition loss needs the two layers.
_CHANNEL_COUNTS = dict(zip(Sample._fields, (3, 1, 1, 3, 3, 1), strict=True))
_BASE_FIELDS = ("image", "trimap", "alpha", "loss_mask")


class _PackedBatchDataset(Dataset[Tensor]):
    """uint8 batches (N, C, S, S), with the fields of a sample concatenated on the channel axis.

    Consecutive indices cycle through `generators`, and each generator cycles through `crop_sizes`.
    """

    def __init__(
        self,
        generators: list[SampleGenerator],
        crop_sizes: tuple[int, ...],
        batch_pixels: int,
        fields: tuple[str, ...],
    ) -> None:
        self._generators, self._crop_sizes, self._fields = generators, crop_sizes, fields
        self._batch_sizes = [max(1, round(batch_pixels / size**2)) for size in crop_sizes]

    @property
    def max_batch_bytes(self) -> int:
        channel_count = sum(_CHANNEL_COUNTS[field] for field in self._fields)
        shapes = zip(self._batch_sizes, self._crop_sizes, strict=True)
        return channel_count * max(batch_size * size**2 for batch_size, size in shapes)

    def __getitem__(self, index: int) -> Tensor:
        step, worker_index = divmod(index, len(self._generators))
        cycle, size_index = divmod(step, len(self._crop_sizes))
        start = cycle * sum(self._batch_sizes) + sum(self._batch_sizes[:size_index])
        batch_size, crop_size = self._batch_sizes[size_index], self._crop_sizes[size_index]
        channels: list[np.ndarray] = []
        for sample_index in range(start, start + batch_size):
            sample = self._generators[worker_index](sample_index, crop_size)
            for field in self._fields:
                channels += cv2.split(float_to_uint8(getattr(sample, field)))
        return torch.from_numpy(np.stack(channels)).unflatten(0, (batch_size, -1))


def _select_fields(config: TrainConfig) -> tuple[str, ...]:
    return Sample._fields if config.loss.composition else _BASE_FIELDS


def _unpack_batch(packed: Tensor, fields: tuple[str, ...]) -> Batch:
    """Split uint8 `packed` (N, C, S, S) into its `fields`, as float32 in [0, 1]."""
    tensors = packed.contiguous().split([_CHANNEL_COUNTS[field] for field in fields], 1)
    return Batch(
        **{
            field: normalize_trimap(x) if field == "trimap" else x / get_max_value(np.uint8)
            for field, x in zip(fields, tensors, strict=True)
        }
    )


def _load_with_threads(
    generator: SampleGenerator, config: TrainConfig, batch_pixels: int, start_step: int
) -> Iterator[Tensor]:
    """Yield packed batches for the CPU. The threads are idle while the network runs."""
    fields = _select_fields(config)
    dataset = _PackedBatchDataset([generator], config.crop_sizes, batch_pixels, fields)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for step in itertools.count(start_step, _PREFETCH_BATCHES):
            yield from list(pool.map(dataset.__getitem__, range(step, step + _PREFETCH_BATCHES)))


def _require_shared_memory(required_bytes: int) -> None:
    """Raise TrainingError now, since a worker that runs out of it crashes or hangs the loader."""
    if not _SHARED_MEMORY_DIRECTORY.is_dir():
        return
    free_bytes = shutil.disk_usage(_SHARED_MEMORY_DIRECTORY).free
    if free_bytes < required_bytes:
        required_mib = math.ceil(required_bytes / 2**20)
        raise TrainingError(
            f"prefetching batches needs {required_mib} MiB of shared memory, but "
            f"{_SHARED_MEMORY_DIRECTORY} has {free_bytes // 2**20} MiB free: enlarge it "
            f"(docker run --shm-size={math.ceil(required_mib / 1024)}g), or lower batch_pixels=",
            argument="batch_pixels",
        )


def _initialize_worker(_worker_index: int) -> None:
    cv2.setNumThreads(0)  # the workers already occupy every core


def _load_with_workers(
    create_generator: Callable[[int], SampleGenerator],
    config: TrainConfig,
    batch_pixels: int,
    start_step: int,
    device: torch.device,
) -> Iterator[Tensor]:
    """Return packed batches on `device`, generated by worker processes.

    Each worker has its own generator, or all would render the same foregrounds.
    """
    is_distributed = distributed.get_world_size() > 1
    local_world_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_distributed else 1
    core_count = (os.process_cpu_count() or 1) // local_world_size
    worker_count = max(1, min(core_count - 1, _MAX_WORKERS))
    generators = list(map(create_generator, range(worker_count)))
    fields = _select_fields(config)
    dataset = _PackedBatchDataset(generators, (config.cuda_crop_size,), batch_pixels, fields)
    queued_batch_count = local_world_size * worker_count * _PREFETCH_FACTOR
    _require_shared_memory(queued_batch_count * dataset.max_batch_bytes)
    # The fork server imports torch once, and the workers share its pages.
    multiprocessing.set_forkserver_preload(["__main__", __name__])
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=itertools.count(start_step // config.echo_factor),
        num_workers=worker_count,
        pin_memory=device.type == "cuda",
        worker_init_fn=_initialize_worker,
        prefetch_factor=_PREFETCH_FACTOR,
    )
    batches = (packed.to(device, non_blocking=True) for packed in loader)
    if config.echo_factor > 1:
        return echo_batches(batches, config.echo_factor, seed=start_step)
    return batches


def stream_batches(
    create_generator: Callable[[int], SampleGenerator],
    config: TrainConfig,
    batch_pixels: int,
    start_step: int,
    device: torch.device,
) -> Iterator[Batch]:
    """Return the batches from `start_step` on, each of about `batch_pixels` pixels, on `device`.

    `create_generator` must return a differently seeded generator for each worker index. On the
    CPU, batches are generated in parallel threads of the calling process, which should call
    `cv2.setNumThreads(0)` so that OpenCV's own threads do not oversubscribe the cores.
    """
    if device.type == "cpu":
        batches = _load_with_threads(create_generator(0), config, batch_pixels, start_step)
    else:
        batches = _load_with_workers(create_generator, config, batch_pixels, start_step, device)
    fields = _select_fields(config)
    return (_unpack_batch(packed, fields) for packed in batches)
