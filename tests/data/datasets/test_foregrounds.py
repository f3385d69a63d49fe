"""Discovery of training sets, and their validation split."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import ADOBE_TRAINING_STEMS, write_adobe_dataset, write_dataset
from helpers.image_files import save_image
from helpers.scenes import make_disc_scene

from gridmatte.data.datasets.foregrounds import (
    ForegroundDataset,
    ForegroundRecord,
    find_foreground_dataset,
)


def write_cutout(path):
    scene = make_disc_scene(8, 8)
    save_image(path, np.dstack([scene.foreground, scene.alpha]))


def list_record_stems(directory):
    return sorted(
        record.image_path.stem for record in find_foreground_dataset(str(directory)).records
    )


def test_sets_and_loose_cutouts_are_combined(tmp_path):
    write_dataset(tmp_path, ["root"])
    for name in ("2025", "latest", "contest", "latest/nested", "test", "Validation"):
        write_dataset(tmp_path / name, [os.path.basename(name)])
    for name in ("loose", "more/deep", "val/holdout"):
        write_cutout(tmp_path / f"{name}.png")
    save_image(tmp_path / "preview.png", make_disc_scene().image)
    (tmp_path / "more/cycle").symlink_to(tmp_path)
    expected = ["2025", "contest", "deep", "latest", "loose", "nested", "root"]
    assert list_record_stems(tmp_path) == expected
    skipped = [
        line
        for line in find_foreground_dataset(str(tmp_path)).summary
        if line.startswith("Skipped")
    ]
    assert len(skipped) == 4
    for file_name in ("test.png", "Validation.png", "holdout.png", "preview.png"):
        assert any(file_name in line for line in skipped)


@pytest.mark.parametrize("seed", range(5))
def test_every_training_file_is_used_or_reported(tmp_path, seed):
    rng = np.random.default_rng(seed)
    write_dataset(tmp_path / "base", ["a"], ("image", None, "alpha"))
    for index in range(12):
        directory = tmp_path.joinpath(*rng.choice(["x", "latest", "test", "base"], rng.integers(3)))
        match rng.integers(5):
            case 0:
                write_dataset(directory, [f"pair{index}"], ("image", None, "alpha"))
            case 1:
                write_cutout(directory / f"cutout{index}.png")
            case 2:
                save_image(directory / f"opaque{index}.jpg", make_disc_scene().image)
            case 3:
                save_image(directory / f"alpha/orphan{index}.png", make_disc_scene().alpha)
            case 4:
                save_image(
                    directory / f"unsupported{index}.psd", make_disc_scene().alpha, format="PNG"
                )
    dataset = find_foreground_dataset(str(tmp_path))
    used = {
        path
        for record in dataset.records
        for path in (record.image_path, record.alpha_path)
        if path
    }
    skipped_count = sum(map(int, re.findall(r"^Skipped (\d+)", "\n".join(dataset.summary), re.M)))
    assert len(used) + skipped_count == sum(path.is_file() for path in tmp_path.rglob("*"))


def test_prepared_composites_beside_adobe_parts_keep_their_own_alphas(tmp_path):
    training = write_adobe_dataset(tmp_path / "adobe") / "Combined_Dataset/Training_set"
    write_dataset(training, ["smoke_1_0"], ("merged", None, "alpha"))
    records = find_foreground_dataset(str(training)).records
    assert len(records) == 7
    assert all(
        record.image_path.parent.parent == record.alpha_path.parent.parent for record in records
    )


def make_dataset(stems):
    records = (ForegroundRecord(Path(f"{stem}.png"), None, i) for i, stem in enumerate(stems))
    return ForegroundDataset("set", tuple(records))


def test_adobe_records_follow_the_list_order(tmp_path):
    dataset = find_foreground_dataset(str(write_adobe_dataset(tmp_path / "adobe")))
    assert [record.image_path.stem for record in dataset.records] == ADOBE_TRAINING_STEMS


@pytest.mark.parametrize(
    ("clip_count", "holdout_clip_count"), [(2, 1), (10, 2), (40, 4), (200, 10)]
)
def test_split_holdout_keeps_frames_of_a_clip_together(clip_count, holdout_clip_count):
    dataset = make_dataset(f"clip{i}x_{frame}" for i in range(clip_count) for frame in range(3))
    training, holdout = (
        {record.image_path.stem.split("_")[0] for record in part.records}
        for part in dataset.split_holdout()
    )
    assert len(holdout) == holdout_clip_count
    assert len(training) == clip_count - holdout_clip_count
    assert not training & holdout


def test_split_holdout_splits_a_single_numbered_sequence():
    training, holdout = make_dataset(f"image_{i}" for i in range(100)).split_holdout()
    assert (len(training.records), len(holdout.records)) == (95, 5)


@pytest.mark.parametrize(
    ("record_count", "expected_count"), [(2, 1), (3, 1), (4, 2), (11, 2), (12, 3), (30, 4)]
)
def test_split_holdout_selects_several_subjects_of_a_small_set(record_count, expected_count):
    dataset = make_dataset(f"subject{i}x" for i in range(record_count))
    training, holdout = dataset.split_holdout()
    assert len(holdout.records) == expected_count
    assert sorted(r.list_index for r in training.records + holdout.records) == [
        *range(record_count)
    ]


def test_split_holdout_returns_no_holdout_for_one_record():
    dataset = make_dataset(["only"])
    assert dataset.split_holdout() == (dataset, None)
