"""Training sets: foregrounds or images with alpha, RGBA cut-outs, and model-labelled subjects."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from gridmatte.config import SYNTHETIC
from gridmatte.data.datasets import layouts
from gridmatte.data.datasets.inventory import Inventory, format_count
from gridmatte.data.datasets.labelled_sets import MANIFEST_NAME, LabelledSet
from gridmatte.data.datasets.layouts import (
    ALPHA_DIRECTORY_NAMES,
    FOREGROUND_DIRECTORY_NAMES,
    IMAGE_DIRECTORY_NAMES,
    TRIMAP_DIRECTORY_NAMES,
    Split,
)
from gridmatte.errors import DataError
from gridmatte.io.annotations import extract_alpha
from gridmatte.io.decode import read_image
from gridmatte.ops.dtypes import uint16_to_uint8

DECODE_THREAD_COUNT = 4
_HOLDOUT_FRACTION = 0.05
# A small set holds out more than that fraction, within these limits, to reach several groups.
_TARGET_HOLDOUT_GROUP_COUNT = 4
_SMALL_SET_HOLDOUT_FRACTION, _SMALL_SET_HOLDOUT_SIZE_RANGE = 0.25, (2, 20)


@dataclass(frozen=True)
class ForegroundRecord:
    """The files of one foreground, which messages and the docs call a subject."""

    image_path: Path
    alpha_path: Path | None  # None for a cut-out, whose image has an alpha channel
    list_index: int  # in the set's list of foregrounds
    has_background: bool = False  # if so, the image is used without compositing
    ignore_metadata: bool = False
    photo_path: Path | None = None  # set only for a model-labelled cut-out: its source

    def to_photo_record(self) -> ForegroundRecord:
        """Return the record of a model-labelled cut-out's photo, with the cut-out's alpha."""
        assert self.photo_path is not None
        return ForegroundRecord(
            self.photo_path, self.image_path, self.list_index, has_background=True
        )

    def load_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return straight RGB (H, W, 3) and alpha (H, W), both uint8."""
        image = read_image(self.image_path, ignore_metadata=self.ignore_metadata)
        if self.alpha_path is not None:
            decoded_alpha = read_image(self.alpha_path, ignore_metadata=self.ignore_metadata)
            decoded_alpha.check_same_size(image)
            alpha = extract_alpha(decoded_alpha)
        elif image.alpha is not None:
            alpha = uint16_to_uint8(image.alpha)
        else:
            raise DataError(
                f"{self.image_path} has no transparency, and no alpha/ directory beside it"
            )
        return uint16_to_uint8(image.to_rgb()), alpha


@dataclass(frozen=True)
class ForegroundDataset:
    """The records of one `TrainOptions.data` entry. With no records, foregrounds are rendered."""

    name: str
    records: tuple[ForegroundRecord, ...] = ()
    is_adobe: bool = False  # whether it includes Adobe's raw tree, which is composited over COCO
    listed_backgrounds: tuple[str, ...] = ()
    non_commercial: bool = False
    summary: tuple[str, ...] = ()  # lines that report what was found and what was skipped

    def split_holdout(self) -> tuple[ForegroundDataset, ForegroundDataset | None]:
        """Return a training set, and a validation set of about 5%, or None if there is one record.

        A small set holds out more, to reach up to four subjects. Stems that differ only in a
        trailing number, such as the frames of a clip, stay together.
        """
        if not self.records:
            return self, self
        stems = [record.image_path.stem for record in self.records]
        groups = [re.sub(r"[\W_]*\d+$", "", stem) for stem in stems]
        if len(set(groups)) == 1:
            groups = stems
        holdout_groups = _select_holdout_groups(groups)
        is_holdout = [group in holdout_groups for group in groups]
        training = tuple(compress(self.records, (not flag for flag in is_holdout)))
        # A model's label is exact only for the pasted cut-out, so validation omits the photo.
        holdout = tuple(replace(r, photo_path=None) for r in compress(self.records, is_holdout))
        return replace(self, records=training), replace(self, records=holdout) if holdout else None


def _select_holdout_groups(groups: Sequence[str]) -> set[str]:
    """Select by hash from `groups`, which has an entry for each record. One is always left out."""
    sizes, quota = Counter(groups), max(1, round(_HOLDOUT_FRACTION * len(groups)))
    ordered = sorted(sizes, key=lambda g: (max(sizes[g], quota), zlib.crc32(ascii(g).encode())))
    low, high = _SMALL_SET_HOLDOUT_SIZE_RANGE
    small_set_quota = max(int(_SMALL_SET_HOLDOUT_FRACTION * len(groups)), low)
    small_set_quota = max(quota, min(small_set_quota, high, len(groups) // 2))
    selected: set[str] = set()
    selected_size = 0
    for group in ordered[:-1]:
        limit = small_set_quota if len(selected) < _TARGET_HOLDOUT_GROUP_COUNT else quota
        if not selected or selected_size + sizes[group] <= limit:
            selected.add(group)
            selected_size += sizes[group]
    return selected


def _match_records(split: Split) -> Iterator[ForegroundRecord]:
    """Yield a record for each foreground or image of `split`, in the order of its list, if any."""
    foregrounds = split.index_directories(FOREGROUND_DIRECTORY_NAMES)
    images = foregrounds or split.index_directories(IMAGE_DIRECTORY_NAMES)
    alphas = split.index_directories(ALPHA_DIRECTORY_NAMES)
    alpha_stems = list(map(layouts.map_alpha_stems, images, alphas, strict=False))
    listed_stems = split.read_listed_stems("fg") if foregrounds else None
    for list_index, stem in enumerate(listed_stems or chain(*images)):
        part = next((i for i, index in enumerate(images) if stem in index), None)
        if part is None:
            raise DataError(
                f"{stem} is listed in {split.directory}, but there is no such foreground"
            )
        yield ForegroundRecord(
            image_path=images[part][stem],
            alpha_path=alphas[part][alpha_stems[part].get(stem, stem)],
            list_index=list_index,
            has_background=not foregrounds,
            ignore_metadata=split.published is layouts.ADOBE_TRAINING,
        )


def _is_in_holdout_directory(directory: Path, inventory: Inventory) -> bool:
    return layouts.has_named_ancestor(directory, inventory.root, layouts.HOLDOUT_NAME)


def _select_splits(inventory: Inventory) -> tuple[list[Split], dict[Path, str]]:
    """Return the splits to train on, and the excluded directories with the reason for each."""
    all_splits = layouts.find_splits(inventory)
    excluded = {s.directory: reason for s in all_splits if (reason := s.describe_test_set())}
    for directory in inventory.directories[1:]:
        if layouts.HOLDOUT_NAME.fullmatch(directory.name):
            excluded.setdefault(directory, "is named as a test set or a validation set")
    splits = [
        split
        for split in all_splits
        if split.directory not in excluded
        and not _is_in_holdout_directory(split.directory, inventory)
    ]
    return splits, excluded


def _skip_unmatched_files(inventory: Inventory, split: Split) -> None:
    """Skip the pending files in the directories of `split`, so that none is taken for a cut-out."""
    for index in split.index_directories(TRIMAP_DIRECTORY_NAMES):  # training generates its own
        inventory.ignore_directory(index.directory)
    for part in split.parts:
        for names in (FOREGROUND_DIRECTORY_NAMES, IMAGE_DIRECTORY_NAMES, ALPHA_DIRECTORY_NAMES):
            if directory := layouts.find_subdirectory(part, names):
                inventory.skip_directory(directory, "not a file of any subject in its set")


def _collect_labelled_records(inventory: Inventory) -> tuple[list[ForegroundRecord], list[str]]:
    """Return the reliable records of every model-labelled set, and lines that report them."""
    records: list[ForegroundRecord] = []
    summary = []
    for labelled_set in map(LabelledSet, inventory.directories):
        if not labelled_set.manifest_path.is_file():
            continue
        accepted, rejected = labelled_set.split_by_reliability()
        get_cutout_path, get_photo_path = labelled_set.get_cutout_path, labelled_set.get_photo_path
        names = [
            name
            for name in accepted
            if not _is_in_holdout_directory(get_cutout_path(name).parent, inventory)
        ]
        records += [
            ForegroundRecord(get_cutout_path(name), None, index, photo_path=get_photo_path(name))
            for index, name in enumerate(names)
        ]
        inventory.mark_used([labelled_set.manifest_path])
        for get_path in (get_cutout_path, get_photo_path):
            inventory.mark_used(map(get_path, names + rejected))
        for directory in (labelled_set.cutout_directory, labelled_set.photo_directory):
            inventory.skip_directory(directory, f"held out, or not a subject in {MANIFEST_NAME}")
        summary.append(
            f"Found {format_count(len(names), 'model-labelled subject')} in "
            f"{labelled_set.directory}, and rejected the {len(rejected):,} least reliable"
        )
    return records, summary


def _has_transparency(path: Path) -> bool:
    # The suffix check avoids decoding COCO, which may be stored inside the data directory.
    return path.suffix.lower() not in (".jpg", ".jpeg") and read_image(path).alpha is not None


def find_foreground_dataset(name: str) -> ForegroundDataset:
    """Collect the records of every set, and the cut-outs, below the directory `name`."""
    if name == SYNTHETIC:
        return ForegroundDataset(name)
    inventory = Inventory(Path(name))
    splits, excluded = _select_splits(inventory)
    records, summary = _collect_labelled_records(inventory)
    for split in splits:
        split_records = list(_match_records(split))
        records += split_records
        inventory.mark_used(path for r in split_records for path in (r.image_path, r.alpha_path))
        inventory.mark_used(split.find_lists())
        count = format_count(len(split_records), "subject")
        label = f" ({split.published.name})" if split.published else ""
        summary.append(f"Found {count} in {split.directory}{label}")
    for directory, reason in excluded.items():
        inventory.skip_directory(directory, f"{directory.name} {reason}")
    for split in splits:
        _skip_unmatched_files(inventory, split)

    cutouts = inventory.list_pending_images()
    if summary or excluded:  # with no set, all must be cut-outs: `verify_dataset_files` checks it
        with ThreadPoolExecutor(DECODE_THREAD_COUNT) as pool:
            cutouts = list(compress(cutouts, pool.map(_has_transparency, cutouts)))
    if cutouts:
        records += [ForegroundRecord(path, None, index) for index, path in enumerate(cutouts)]
        inventory.mark_used(cutouts)
        summary.append(f"Found {format_count(len(cutouts), 'cut-out')} in {name}")
    if not records and excluded:
        directory, reason = next(iter(excluded.items()))
        raise DataError(f"{directory} {reason}, which is never trained on")
    if not records:
        raise DataError(f"{name} has no fg/ and alpha/, no image/ and alpha/, and no RGBA cut-outs")

    adobe_splits = [split for split in splits if split.published is layouts.ADOBE_TRAINING]
    return ForegroundDataset(
        name,
        tuple(records),
        is_adobe=bool(adobe_splits),
        listed_backgrounds=tuple(chain(*(s.read_listed_stems("bg") or () for s in adobe_splits))),
        non_commercial=any(split.published and split.published.non_commercial for split in splits),
        summary=(*summary, *inventory.describe_skipped("no transparency and no alpha file")),
    )
