"""Build and check the network that a stored configuration describes, legacy designs included."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gridmatte.config import NetworkConfig
from gridmatte.core.constants import NETWORK_STRIDE
from gridmatte.core.networks.factory import build_network
from gridmatte.serialization.parsing import reject_value
from gridmatte.serialization.state_keys import to_stored_keys
lazy from gridmatte.serialization.legacy.guided import GuidedNetwork, build_refiner

_FLOAT_DTYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64

# By design: the stride of the grid's top row, and the number of rows that receive inputs.
_TOP_ROW_STRIDES = {"sparse": 4, "plain": 1, "guided": 2}
_MIN_ROW_COUNTS = {"sparse": 2, "plain": 1, "guided": 3}


class _SkipInit(TorchFunctionMode):
    """Skip `nn.init`, whose random numbers take half a second of imports on the meta device."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def create_network(config: NetworkConfig) -> nn.Module:
    """Return a randomly initialized network of any design that a file can hold."""
    return GuidedNetwork(config) if config.design == "guided" else build_network(config)


def create_meta_module[Module](create_module: Callable[[], Module]) -> Module:
    """Return `create_module()` on the meta device, where tensors have shapes but no storage."""
    with torch.device("meta"), _SkipInit():
        return create_module()


def create_meta_network(config: NetworkConfig) -> nn.Module:
    return create_meta_module(lambda: create_network(config))


def get_bottom_row_stride(config: NetworkConfig) -> int:
    return _TOP_ROW_STRIDES[config.design] << (len(config.widths) - 1)


def check_row_count(config: NetworkConfig) -> None:
    """Raise ValueError unless the design can run with one grid row for each of `config.widths`."""
    min_rows = _MIN_ROW_COUNTS[config.design]
    max_rows = (NETWORK_STRIDE // _TOP_ROW_STRIDES[config.design]).bit_length()
    if not min_rows <= len(config.widths) <= max_rows:
        expected = f'{min_rows} to {max_rows} items for design "{config.design}"'
        reject_value("widths", [*config.widths], expected)


def check_state_dict(state: Mapping[str, Tensor], config: NetworkConfig) -> None:
    """Raise ValueError with the first stored key of `state` that does not match `config`."""
    expected_state = to_stored_keys(create_meta_network(config).state_dict(), config.design)
    for key in sorted(state.keys() | expected_state.keys()):
        if key not in state or key not in expected_state:
            raise ValueError(f"{key} is {'unexpected' if key in state else 'missing'}")
        actual, expected = state[key], expected_state[key]
        if actual.shape != expected.shape:
            raise ValueError(f"{key} has shape {[*actual.shape]}, expected {[*expected.shape]}")
        allowed_dtypes = _FLOAT_DTYPES if expected.is_floating_point() else [expected.dtype]
        if actual.dtype not in allowed_dtypes:
            raise ValueError(f"{key} has dtype {actual.dtype}, expected {expected.dtype}")


def create_missing_tensors(version: int, config: NetworkConfig) -> dict[str, Tensor]:
    """Return the tensors that format `version` lacks, by stored key. They do not change alpha."""
    if version >= 2 or config.design != "guided":
        return {}
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return build_refiner(config.widths[0]).state_dict(prefix="refiner.")
