import numpy as np
import pytest
import torch
from helpers.datasets import write_dataset

import gridmatte
from gridmatte.data.datasets.foregrounds import ForegroundRecord, find_foreground_dataset
from gridmatte.errors import DataError
from gridmatte.serialization.weights import read_weights
from gridmatte.training import validation
from gridmatte.training.validation import (
    generate_validation_sets,
    load_validation_sets,
    validate_weights,
)


def test_validate_weights_scores_each_set_like_inference(tiny_weights_directory, tmp_path):
    directories = [write_dataset(tmp_path / parent / "set", ["a"]) for parent in ("one", "two")]
    sets, _ = load_validation_sets(directories, [])
    weights = read_weights(tiny_weights_directory)
    scores, preview = validate_weights(weights, sets, torch.device("cpu"))
    assert list(scores) == ["set", "set-1"]
    assert (preview.dtype, preview.shape[1:]) == (np.uint8, (5 * 256, 3))

    (sample,) = sets["set"]
    trimap, target = sample.load_annotations()
    matte = gridmatte.load(tiny_weights_directory, "cpu").predict(sample.load_image(target), trimap)
    expected = np.abs(matte.alpha - target / 255)[trimap == 128].sum() / 1000
    assert expected > 0.01 and scores["set"].sad == pytest.approx(expected, rel=0.02)


def test_generate_validation_sets_requires_holdout():
    with pytest.raises(DataError, match="--validation"):
        generate_validation_sets([], [])


def test_validation_of_a_small_set_draws_several_subjects(tmp_path, monkeypatch):
    write_dataset(tmp_path, "abcdefgh", ("fg", None, "alpha"))
    training, holdout = find_foreground_dataset(str(tmp_path)).split_holdout()
    load_arrays, loaded_records = ForegroundRecord.load_arrays, set()

    def load_and_track_arrays(record):
        loaded_records.add(record)
        return load_arrays(record)

    monkeypatch.setattr(ForegroundRecord, "load_arrays", load_and_track_arrays)
    monkeypatch.setattr(validation, "_GENERATED_SAMPLE_SIZE", 32)
    generate_validation_sets([holdout], [])
    assert len(loaded_records) > 1 and loaded_records.isdisjoint(training.records)
