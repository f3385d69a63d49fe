"""Training records and samples from a model-labelled set."""

import numpy as np
import pytest
from helpers.datasets import write_dataset
from helpers.image_files import save_image
from helpers.scenes import make_disc_scene

from gridmatte.data.datasets.foregrounds import find_foreground_dataset
from gridmatte.data.datasets.labelled_sets import LabelledSet
from gridmatte.data.datasets.verification import verify_dataset_files
from gridmatte.data.sample_generation import SAMPLE_GENERATORS, augmented, patches
from gridmatte.errors import DataError

SCENE = make_disc_scene(64, 64)


def write_labelled_set(directory, names=("a",), alpha=SCENE.alpha):
    """Write a subject for each of `names`, in order of increasing disagreement."""
    labelled_set = LabelledSet(directory)
    for index, name in enumerate(names):
        save_image(labelled_set.get_photo_path(name), SCENE.image)
        save_image(labelled_set.get_cutout_path(name), np.dstack([SCENE.foreground, alpha]))
        labelled_set.append_entry(name, index / 100)
    return labelled_set


def generate_samples(directory, size=64, augmentation="strong"):
    background_path = save_image(directory / "background.png", SCENE.image)
    dataset = find_foreground_dataset(str(directory))
    generator = SAMPLE_GENERATORS[augmentation]([dataset], [1], [background_path], (0,))
    return [generator(index, size) for index in range(20)]


def test_unreliable_deleted_and_held_out_subjects_are_omitted(tmp_path):
    labelled_set = write_labelled_set(tmp_path / "set", ["val/a", *"hgfedcb", "cats/z"])
    labelled_set.append_entry("empty", None)
    labelled_set.get_cutout_path("e").unlink()
    dataset = find_foreground_dataset(str(tmp_path))
    assert [record.image_path.stem for record in dataset.records] == [*"czdfgh"]
    assert "6 model-labelled subjects" in dataset.summary[0]
    assert "rejected the 1 least reliable" in dataset.summary[0]


def test_invalid_manifest_line_is_named(tmp_path):
    with write_labelled_set(tmp_path).manifest_path.open("a") as file:
        file.write('{"name": "b"')
    with pytest.raises(DataError, match=r"model-labelled\.jsonl: line 2"):
        find_foreground_dataset(str(tmp_path))


def test_missing_photo_is_found_before_training(tmp_path):
    write_labelled_set(tmp_path).get_photo_path("a").unlink()
    with pytest.raises(DataError, match=r"a\.jpg"):
        verify_dataset_files([find_foreground_dataset(str(tmp_path))], [])


def test_in_place_loss_omits_only_the_soft_edge(tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "IN_PLACE_PROBABILITY", 1)
    write_labelled_set(tmp_path)
    for sample in generate_samples(tmp_path):
        is_soft = (sample.alpha > 0.01) & (sample.alpha < 0.97)
        assert is_soft.any()
        assert not sample.loss_mask[is_soft].any()
        assert sample.loss_mask[~is_soft].mean() > 0.7


@pytest.mark.parametrize(("augmentation", "in_place_probability"), [("strong", 0), ("paper", 1)])
def test_pasted_subjects_keep_their_edge_in_the_loss(
    tmp_path, monkeypatch, augmentation, in_place_probability
):
    monkeypatch.setattr(patches, "IN_PLACE_PROBABILITY", in_place_probability)
    write_labelled_set(tmp_path)
    for sample in generate_samples(tmp_path, augmentation=augmentation):
        assert sample.loss_mask.all()
        assert (sample.foreground != sample.background).any()


def test_photos_with_true_alpha_keep_their_edge_in_the_loss(tmp_path):
    assert all(sample.loss_mask.all() for sample in generate_samples(write_dataset(tmp_path)))


def test_validation_subjects_are_only_pasted(tmp_path):
    write_labelled_set(tmp_path, "abcd")
    training, holdout = find_foreground_dataset(str(tmp_path)).split_holdout()
    assert [record.photo_path is None for record in training.records] == [False, False]
    assert [record.photo_path is None for record in holdout.records] == [True, True]


def test_photo_frame_is_not_an_outline(tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "IN_PLACE_PROBABILITY", 0)
    monkeypatch.setattr(augmented, "_MERGE_PROBABILITY", 0)
    write_labelled_set(tmp_path, alpha=np.pad(np.full((60, 60), 255, np.uint8), 2))
    assert min(sample.alpha.min() for sample in generate_samples(tmp_path, size=128)) > 0.99
