"""A `Matter` in worker processes and in threads."""

import copy
import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from helpers.scenes import make_disc_scene

import gridmatte
from gridmatte import errors
from gridmatte.config import WINDOW_PIXELS


def test_worker_process_returns_identical_matte_and_error(matter, scene):
    expected = matter.predict(scene.image, scene.trimap)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        actual = pool.submit(matter.predict, scene.image, scene.trimap).result()
        with pytest.raises(gridmatte.InputError, match="the photo is empty"):
            pool.submit(matter.predict, b"").result()
    assert np.array_equal(actual.alpha, expected.alpha)
    assert np.array_equal(actual.cutout(), expected.cutout())


@pytest.mark.parametrize("fixture_name", ["tiny_weights_directory", "vitmatte_directory"])
def test_copies_predict_identical_alpha_without_shared_memory(request, scene, fixture_name):
    matter = gridmatte.load(request.getfixturevalue(fixture_name), "cpu")
    matter.max_window_pixels = 1 << 16
    expected = matter.predict(scene.image, scene.trimap).alpha
    for other in (pickle.loads(ForkingPickler.dumps(matter)), copy.deepcopy(matter)):
        assert np.array_equal(other.predict(scene.image, scene.trimap).alpha, expected)
        assert (other.non_commercial, other.max_window_pixels) == (matter.non_commercial, 1 << 16)
    assert not any(parameter.is_shared() for parameter in matter.module.parameters())


@pytest.mark.parametrize("error_type", [errors.NoSubjectError, errors.DeviceError])
def test_pickled_error_keeps_type_message_and_argument(error_type):
    error = pickle.loads(pickle.dumps(error_type("pass mask=", argument="mask")))
    assert (type(error), str(error), error.argument) == (error_type, "pass mask=", "mask")


def test_threads_get_results_of_sequential_calls(matter):
    scenes = [make_disc_scene(seed=seed) for seed in range(4)]
    shared_matter = copy.deepcopy(matter)  # its int8 layers are not built yet

    def predict_alpha(index):
        scene = scenes[index]
        return shared_matter.predict(scene.image, mask=scene.alpha > 127, band=1 + index).alpha

    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            actual = list(pool.map(predict_alpha, range(4)))
    finally:
        sys.setswitchinterval(switch_interval)
    np.testing.assert_equal(actual, list(map(predict_alpha, range(4))))


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"),
        RuntimeError("Invalid buffer size: 12.00 GB"),
    ],
)
def test_out_of_memory_shrinks_windows_of_one_call_only(error):
    def estimate_alpha(image, trimap):
        window_sizes.append(trimap.size)
        if image.any() and trimap.size > 20_000:
            raise error
        return np.zeros(trimap.shape, np.float32)

    matter = gridmatte.Matter(estimate_alpha, torch.device("mps"))
    trimap, window_sizes = np.full((160, 160), 128, np.uint8), []
    matter.predict_alpha(np.ones((160, 160, 3), np.uint8), trimap)
    assert window_sizes[-1] <= 20_000
    matter.predict_alpha(np.zeros((160, 160, 3), np.uint8), trimap)
    assert (window_sizes[-1], matter.max_window_pixels) == (trimap.size, WINDOW_PIXELS)
