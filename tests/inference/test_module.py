"""`Matter.module`: direct calls, gradients, hooks and changed weights."""

import copy
import pickle

import numpy as np
import pytest
import torch
from helpers.scenes import make_disc_scene
from torch.utils._python_dispatch import TorchDispatchMode

import gridmatte

SCENE = make_disc_scene(45, 60)
IMAGE = torch.tensor(SCENE.image).permute(2, 0, 1)[None] / 255
TRIMAP = torch.tensor(SCENE.trimap)[None, None] / 255


@pytest.fixture
def own_matter(matter):
    """Return a copy of `matter` that a test may modify, made in inference mode as in ComfyUI."""
    with torch.inference_mode():
        own_matter = copy.deepcopy(matter)
    own_matter.module.float()
    return own_matter


def predict_alpha(matter):
    return matter.predict(SCENE.image, SCENE.trimap).alpha


def test_direct_call_approximates_predict_and_does_not_change_it(matter):
    expected = predict_alpha(matter)
    alpha = matter.module(IMAGE, TRIMAP)
    assert (alpha.shape, alpha.dtype) == (TRIMAP.shape, torch.float32)
    assert abs(alpha[0, 0].detach().numpy() - expected)[SCENE.trimap == 128].mean() < 0.02
    assert np.array_equal(predict_alpha(matter), expected)


def test_gradients_reach_every_parameter_and_match_finite_differences(own_matter):
    module, image = own_matter.module, IMAGE.clone().requires_grad_()
    alpha = module(image, TRIMAP)
    alpha.sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in module.parameters())
    step = 1e-4 * image.grad / image.grad.abs().max()
    with torch.no_grad():
        assert torch.allclose(module(IMAGE, TRIMAP), alpha, atol=1e-4)
        difference = (module(IMAGE + step, TRIMAP) - module(IMAGE - step, TRIMAP)).sum()
    assert difference.item() == pytest.approx(2 * (image.grad * step).sum().item(), rel=0.05)


def test_image_gradient_is_finite_for_constant_image(own_matter):
    image = torch.full_like(IMAGE, 0.5, requires_grad=True)
    own_matter.module(image, TRIMAP).sum().backward()
    assert image.grad.isfinite().all()


def test_plain_network_loaded_in_inference_mode_has_gradients(tiny_weights_directory):
    with torch.inference_mode():
        module = gridmatte.load(tiny_weights_directory, "cpu").module
    module(IMAGE, TRIMAP).sum().backward()
    assert module.stem.weight.grad.any()


@pytest.mark.parametrize("name", ["", "grid", "encoder", "encoder.layer2", "encoder.conv1"])
def test_hook_runs_in_direct_call_and_in_predict(matter, name):
    layer, calls = matter.module.get_submodule(name), []
    with layer.register_forward_hook(lambda module, args, output: calls.append(module)):
        matter.module(IMAGE, TRIMAP)
        predict_alpha(matter)
    assert calls == [layer, layer]


def test_hook_gets_a_dense_map_for_a_thin_band(matter):
    scene, outputs = make_disc_scene(256, 256), []
    with matter.module.stem.register_forward_hook(lambda _, args, output: outputs.append(output)):
        matter.predict(scene.image, scene.trimap)
    [output] = outputs
    assert type(output) is torch.Tensor
    assert output.shape[2] == output.shape[3]


@pytest.mark.parametrize("name", ["encoder.layer1.0.conv1", "stem_block.0.1", "head.0.conv2"])
def test_changed_weights_apply_to_predict_and_to_pickles(own_matter, name):
    original = predict_alpha(own_matter)
    own_matter.module.get_submodule(name).weight.data.zero_()
    changed = predict_alpha(own_matter)
    assert not np.array_equal(changed, original)
    assert np.array_equal(predict_alpha(pickle.loads(pickle.dumps(own_matter))), changed)


def test_invalid_tensors_raise_input_error(matter):
    with pytest.raises(gridmatte.InputError, match=r"not \(3, 45, 60\) and \(1, 1, 45, 60\)"):
        matter.module(IMAGE[0], TRIMAP)
    with pytest.raises(gridmatte.InputError, match=r"floats from 0 to 1, not torch\.uint8"):
        matter.module(IMAGE.byte(), TRIMAP)


def test_network_uses_no_float64_which_mps_lacks(matter):
    class DtypeRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            dtypes.add(getattr(result, "dtype", None))
            return result

    dtypes = set()
    with torch.no_grad(), DtypeRecorder():
        matter.module(IMAGE, TRIMAP)
    assert torch.float32 in dtypes
    assert torch.float64 not in dtypes
