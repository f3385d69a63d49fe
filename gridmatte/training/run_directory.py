"""Select a run directory, and read and write its settings, weights and log."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from gridmatte import __version__
from gridmatte.config import DEFAULT_STEPS, RUN_SETTINGS_FILE, TrainConfig, TrainOptions
from gridmatte.errors import TrainingError, WeightsError
from gridmatte.io.files import write_bytes
from gridmatte.serialization.hub import CONFIG_FILE, read_config
from gridmatte.serialization.model_card import require_empty_directory, write_model_repository
from gridmatte.serialization.parsing import parse_config, parse_network_config
from gridmatte.serialization.schema import serialize_fields
from gridmatte.serialization.weights import read_weights
from gridmatte.training.recipe import (
    RecipeFile,
    apply_batch_pixels,
    apply_overrides,
    describe_difference,
    format_recipe,
    get_preset_recipe,
)

_DEFAULT_PARENT = Path("runs")


class RunDirectory:
    """The files of one run. Creating the object writes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings_path = path / RUN_SETTINGS_FILE
        self.checkpoint_path = path / "checkpoint.safetensors"
        self.log_path = path / "metrics.jsonl"
        self.tensorboard_path = path / "tensorboard"
        self.best_path = path / "best"
        self.last_path = path / "last"

    @classmethod
    def select(cls, path: Path | None, resume: bool) -> RunDirectory:
        """Return the directory to train in, unless that would overwrite results.

        With `path=None`, select the latest run in runs/ to `resume`, and else a new one there.
        """
        if path is None and resume:
            run_paths = (file.parent for file in _DEFAULT_PARENT.glob(f"*/{RUN_SETTINGS_FILE}"))
            path = max(run_paths, key=lambda run_path: run_path.stat().st_mtime, default=None)
        if path is None:
            timestamp = f"{datetime.now():%Y%m%d-%H%M%S}"
            paths = (_DEFAULT_PARENT / (f"{timestamp}-{n}" if n else timestamp) for n in count())
            path = next(candidate for candidate in paths if not candidate.exists())
        directory = cls(path)
        if not directory.is_started:
            require_empty_directory(path)
        elif not resume:
            raise TrainingError(f"{path} already holds a run: add --resume, or choose another -o")
        elif not directory.checkpoint_path.exists():
            directory._require_untrained()
        return directory

    @property
    def is_started(self) -> bool:
        return self.settings_path.exists()

    def _require_untrained(self) -> None:
        """Allow a restart from step 0 only if it would overwrite no result of training."""
        has_trained_best = self.best_path.exists() and self.read_best_record().get("steps") != 0
        if has_trained_best or self.last_path.exists() or self.log_path.exists():
            raise TrainingError(
                f"{self.checkpoint_path} is missing, so the run cannot resume: "
                f"start a new one in another -o, with --init {self.best_path}"
            )

    def read_best_record(self) -> dict[str, Any]:
        """Return this run's `history` record in best/, or {} if there is no readable one."""
        try:
            return {**read_config(self.best_path)["history"][-1]}
        except WeightsError, LookupError, TypeError:
            return {}

    def _read_settings(self) -> tuple[TrainOptions, TrainConfig]:
        """Parse settings.json. Recipe fields that an earlier release lacked take the preset's."""
        try:
            stored = json.loads(self.settings_path.read_bytes())
            options = parse_config(stored["options"], TrainOptions(data=()), "options")
            if not options.data:
                raise ValueError('"options" has no "data"')
            stored_recipe = {**stored["recipe"]}
            network = parse_network_config(stored_recipe.pop("network"))
            defaults = replace(get_preset_recipe(options), network=network)
            return options, parse_config(stored_recipe, defaults, "recipe")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise TrainingError(f"{self.settings_path} is damaged: {error}") from error

    def resolve_options(self, overrides: Mapping[str, Any]) -> TrainOptions:
        """Return the run's options with `overrides`, which is keyed by `TrainOptions` field.

        A started run may change only its length, and may become non-commercial.
        """
        if not self.is_started:
            if "data" not in overrides:
                raise TrainingError(f"{self.path} holds no run to resume")
            length: dict[str, Any] = {} if "minutes" in overrides else {"steps": DEFAULT_STEPS}
            return _check_options(TrainOptions(**{**length, **overrides}))
        options, _ = self._read_settings()
        for name, value in overrides.items():
            if name in ("steps", "minutes"):
                options = replace(replace(options, steps=None, minutes=None), **{name: value})
            elif name == "non_commercial":
                options = replace(options, non_commercial=options.non_commercial or value)
            else:
                self._require_unchanged(options, replace(options, **{name: value}))
        return _check_options(options)

    def read_recipe(self, recipe_file: RecipeFile | None = None) -> TrainConfig:
        """Return the recipe of a started run. Raise TrainingError if `recipe_file` changes it."""
        options, recipe = self._read_settings()
        if recipe_file:
            requested = apply_overrides(recipe, options, recipe_file)
            self._require_unchanged(
                apply_batch_pixels(recipe, options), apply_batch_pixels(requested, options)
            )
        return recipe

    def _require_unchanged(self, stored: object, requested: object) -> None:
        if stored != requested:
            difference = describe_difference(stored, requested)
            raise TrainingError(f"{self.path} was started with {difference}")

    def write_settings(
        self, options: TrainOptions, recipe: TrainConfig, environment: Mapping[str, Any]
    ) -> None:
        """Write settings.json, with the keys of `environment` at its top level, and recipe.toml."""
        stored = {
            "gridmatte": __version__,
            "options": serialize_fields(options),
            "recipe": serialize_fields(recipe),
            **environment,
        }
        write_bytes(self.settings_path, json.dumps(stored, indent=2).encode())
        recipe_text = format_recipe(apply_batch_pixels(recipe, options))
        write_bytes(self.path / "recipe.toml", recipe_text.encode())

    def mark_non_commercial(self) -> None:
        """Mark the weights that were saved before the run became non-commercial."""
        for path in (self.best_path, self.last_path):
            if (path / CONFIG_FILE).exists() and not read_config(path).get("non_commercial"):
                write_model_repository(path, replace(read_weights(path), non_commercial=True))

    def write_log(self, log: Sequence[Mapping[str, Any]]) -> None:
        write_bytes(self.log_path, "".join(json.dumps(record) + "\n" for record in log).encode())


def _check_options(options: TrainOptions) -> TrainOptions:
    """Raise TrainingError now for a value, such as NaN, that resuming would reject."""
    try:
        return parse_config(serialize_fields(options), options, "options")
    except ValueError as error:
        raise TrainingError(f"invalid option: {error}") from error
