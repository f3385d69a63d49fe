"""Decode every training file in advance, so that a corrupt one stops a run before step 1."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

from gridmatte.data.datasets.foregrounds import (
    DECODE_THREAD_COUNT,
    ForegroundDataset,
    ForegroundRecord,
)
from gridmatte.errors import DataError, InputError
from gridmatte.io.decode import verify_image

_CHUNK_SIZE = 64


def _decode_items(items: Sequence[ForegroundRecord | Path]) -> None:
    for item in items:
        if isinstance(item, Path):
            verify_image(item)
        else:
            item.load_arrays()
            if item.photo_path is not None:
                item.to_photo_record().load_arrays()


def verify_dataset_files(
    datasets: Sequence[ForegroundDataset], background_paths: Sequence[Path]
) -> None:
    """Raise DataError if a record of `datasets`, or one of `background_paths`, is invalid."""
    items = [*(record for dataset in datasets for record in dataset.records), *background_paths]
    with ThreadPoolExecutor(DECODE_THREAD_COUNT) as pool:
        try:
            list(pool.map(_decode_items, batched(items, _CHUNK_SIZE, strict=False)))
        except InputError as error:
            raise DataError(str(error)) from error
