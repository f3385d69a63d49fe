"""Read and write config.json and model.safetensors, the two files that define a trained network."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from gridmatte.config import NetworkConfig
from gridmatte.errors import WeightsError
from gridmatte.io.files import write_bytes
from gridmatte.serialization.hub import (
    CONFIG_FILE,
    WEIGHTS_FILE,
    read_config,
    resolve_weights_directory,
)
from gridmatte.serialization.networks import (
    check_row_count,
    check_state_dict,
    create_meta_network,
    create_missing_tensors,
)
from gridmatte.serialization.parsing import parse_network_config, parse_value, reject_value
from gridmatte.serialization.schema import FORMAT_VERSION, serialize_fields
from gridmatte.serialization.state_keys import to_module_keys, to_stored_keys


@dataclass(frozen=True)
class Weights:
    """A trained network, with one record in `history` for each run that trained it.

    `state` is keyed by the modules' attribute names, not by stored keys. `non_commercial` is true
    if it is passed as true, or if it is true in any record of `history`.
    """

    config: NetworkConfig
    state: Mapping[str, Tensor]
    history: list[dict[str, Any]]
    non_commercial: bool = False

    def __post_init__(self) -> None:
        if any(record.get("non_commercial") for record in self.history):
            object.__setattr__(self, "non_commercial", True)

    def to_module(self) -> nn.Module:
        """Return the network. It shares the tensors of `state`, and keeps their dtypes."""
        network = create_meta_network(self.config)
        network.load_state_dict(self.state, assign=True)
        return network


def all_finite(state: Mapping[str, Tensor]) -> bool:
    return all(bound.isfinite() for tensor in state.values() for bound in tensor.aminmax())


def load_weights(source: str | Path | None) -> Weights:
    """Read the weights at `source`, which is any argument of `resolve_weights_directory`."""
    return read_weights(resolve_weights_directory(source))


def read_weights(directory: Path) -> Weights:
    """Read and validate weights of any format version, or raise WeightsError."""
    config_path, weights_path = directory / CONFIG_FILE, directory / WEIGHTS_FILE
    stored = read_config(directory)
    if stored.get("model_type") != "gridmatte":
        raise WeightsError(f"{config_path} does not describe gridmatte weights")
    try:
        version = _parse_format_version(stored.get("format_version"))
        config = parse_network_config(stored.get("network"))
        check_row_count(config)
        non_commercial = parse_value("non_commercial", stored.get("non_commercial", False), bool)
        history = stored.get("history")
        if not isinstance(history, list) or not all(isinstance(item, dict) for item in history):
            reject_value("history", history, "a list of objects")
    except ValueError as error:
        raise WeightsError(f"{config_path}: {error}") from error
    try:
        state = safetensors.torch.load(weights_path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"{weights_path} is missing or damaged: {error}") from error
    state = create_missing_tensors(version, config) | state
    try:
        check_state_dict(state, config)
    except ValueError as error:
        raise WeightsError(
            f'{weights_path}: state_dict does not match "network" in {CONFIG_FILE}: {error}'
        ) from error
    if not all_finite(state):
        raise WeightsError(f"{weights_path} is damaged: some weights are not finite")
    return Weights(config, to_module_keys(state, config.design), history, non_commercial)


def _parse_format_version(version: object) -> int:
    if type(version) is not int or version < 1:
        reject_value("format_version", version, f"an integer from 1 to {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        reject_value("format_version", version, f"at most {FORMAT_VERSION}: upgrade gridmatte")
    return version


def write_weights(directory: Path, weights: Weights) -> None:
    """Write the two files. `model_card.write_model_repository` adds the card and the licenses.

    Kernels are stored as float16, which is more precise than the bfloat16 that they run in.
    """
    state = {
        key: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for key, tensor in to_stored_keys(weights.state, weights.config.design).items()
    }
    if not all_finite(state):
        raise WeightsError(f"weights that are not finite were not written to {directory}")
    stored = {
        "model_type": "gridmatte",
        "format_version": FORMAT_VERSION,
        "network": serialize_fields(weights.config),
        "non_commercial": weights.non_commercial,
        "history": weights.history,
    }
    write_bytes(directory / WEIGHTS_FILE, safetensors.torch.save(state))
    write_bytes(directory / CONFIG_FILE, (json.dumps(stored, indent=2) + "\n").encode())
