import pickle

import numpy as np
import pytest
from helpers.image_files import save_image
from helpers.scenes import make_disc_scene

from gridmatte.config import SYNTHETIC
from gridmatte.core.constants import NORMALIZED_UNKNOWN
from gridmatte.data.datasets.foregrounds import ForegroundDataset, find_foreground_dataset
from gridmatte.data.sample_generation import SAMPLE_GENERATORS
from gridmatte.data.sample_generation.backgrounds import BackgroundPool


def write_cutout_dataset(directory, color, alpha):
    save_image(directory / "a.png", np.dstack([color, alpha]))
    return find_foreground_dataset(str(directory))


@pytest.mark.parametrize("augmentation", SAMPLE_GENERATORS)
def test_samples_are_valid_and_depend_only_on_their_index(augmentation):
    generator = SAMPLE_GENERATORS[augmentation]([ForegroundDataset(SYNTHETIC)], [1], [], (0,))
    worker_copy = pickle.loads(pickle.dumps(generator))
    samples = [generator(index, 64) for index in range(30)]
    for index, sample in reversed(list(enumerate(samples))):
        assert all(map(np.array_equal, sample, worker_copy(index, 64), strict=True))
        assert all(a.dtype == np.float32 and 0 <= a.min() <= a.max() <= 1.0001 for a in sample)
        assert set(np.unique(sample.trimap)) <= {0, 0.5, 1}
    assert all(sample.loss_mask.all() for sample in samples)
    known_errors = [abs(s.trimap - s.alpha) * (s.trimap != NORMALIZED_UNKNOWN) for s in samples]
    assert np.mean(known_errors) < 0.01


def test_color_of_transparent_pixels_does_not_leak_into_samples(tmp_path):
    alpha = make_disc_scene(200, 200).alpha
    color = np.where(alpha[..., None] > 0, [0, 0, 0], [0, 255, 0]).astype(np.uint8)
    dataset = write_cutout_dataset(tmp_path, color, alpha)
    generator = SAMPLE_GENERATORS["paper"]([dataset], [1], [], (0,))
    assert not any(generator(index, 64).foreground.any() for index in range(5))


def test_datasets_are_sampled_in_proportion_to_their_weights(tmp_path):
    scene = make_disc_scene(32, 32)
    datasets = [
        write_cutout_dataset(tmp_path / str(level), np.full_like(scene.image, level), scene.alpha)
        for level in (255, 0)
    ]
    background_path = save_image(tmp_path / "background.png", scene.image)
    generator = SAMPLE_GENERATORS["paper"](datasets, [1, 4], [background_path], (0,))
    is_white = [generator(index, 32).foreground.any() for index in range(200)]
    assert np.mean(is_white) == pytest.approx(0.2, abs=0.08)


def test_background_pool_downweights_large_directories(tmp_path):
    white = np.full((4, 4, 3), 255, np.uint8)
    paths = [save_image(tmp_path / f"large/{index}.png", white * 0) for index in range(16)]
    pool = BackgroundPool([*paths, save_image(tmp_path / "small/a.png", white)])
    rng = np.random.default_rng(0)
    is_white = [pool.sample_image(rng).any() for _ in range(1000)]
    assert np.mean(is_white) == pytest.approx(1 / (1 + 16**0.75), abs=0.025)  # uniform is 1 / 17
