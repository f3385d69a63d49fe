"""The training loop: step, validate, log and checkpoint until the run's length is reached."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import torch

from gridmatte.config import TrainOptions
from gridmatte.core.losses import Batch
from gridmatte.core.metrics import Scores
from gridmatte.errors import TrainingError
from gridmatte.io.encode import write_image
from gridmatte.runtime import distributed
from gridmatte.serialization.checkpoint import write_checkpoint
from gridmatte.serialization.model_card import write_model_repository
from gridmatte.serialization.weights import Weights
from gridmatte.training.datasets import load_training_data
from gridmatte.training.history import build_history_record, get_mean_sad
from gridmatte.training.initialization import load_initial_state
from gridmatte.training.metrics_log import log_step, serialize_scores
from gridmatte.training.plots import plot_curves
from gridmatte.training.recipe import RecipeFile, apply_batch_pixels
from gridmatte.training.run_directory import RunDirectory
from gridmatte.training.run_lock import acquire_run_lock
from gridmatte.training.schedule import compute_progress, is_validation_due
from gridmatte.training.step import StepRunner
from gridmatte.training.tensorboard_log import TensorBoardLog
from gridmatte.training.validation import validate_weights

_MAX_CONSECUTIVE_SKIPPED_STEPS = 20
_SEED_STRIDE = 1024  # per run in the history, so that fine-tuning draws new samples on every rank


class StepReport(NamedTuple):
    step: int
    progress: float  # from 0 to 1
    loss: float  # NaN for a skipped step, and at step 0, which only validates
    scores: dict[str, Scores] | None  # by validation set


class Trainer:
    """One run. The constructor checks the recipe, the weights and the data, and writes nothing."""

    def __init__(
        self,
        options: TrainOptions,
        directory: RunDirectory,
        device: torch.device,
        compiled: bool = False,
        recipe_file: RecipeFile | None = None,
        tensorboard: bool = False,
    ) -> None:
        initial = load_initial_state(options, directory, recipe_file)
        self._tensorboard_log = (
            TensorBoardLog(directory.tensorboard_path, initial.train_state) if tensorboard else None
        )
        self._data = load_training_data(options)
        if initial.non_commercial or self._data.non_commercial:
            options = replace(options, non_commercial=True)
        self._options, self._directory, self._device = options, directory, device
        self._recipe, self._state = initial.recipe, initial.train_state
        self._is_main_process = distributed.get_rank() == 0
        self._step_runner = StepRunner(initial.network, self._recipe, device, compiled)
        if initial.checkpoint_tensors:
            self._step_runner.load_state_dict(initial.checkpoint_tensors)
        is_cuda = device.type == "cuda"
        recipe = apply_batch_pixels(self._recipe, options)
        self._batch_pixels = recipe.cuda_batch_pixels if is_cuda else recipe.cpu_batch_pixels
        self._environment = {
            "batch_pixels": self._batch_pixels,
            "device": device.type,
            "processes": distributed.get_world_size(),
        }

        self.summary = list(self._data.summary)  # lines to show before the first step
        if options.non_commercial:
            self.summary.append("The weights will be marked as non-commercial")
        if directory.is_started:
            self.summary.append(f"Resuming from step {self._state.step}")

    @property
    def progress(self) -> float:
        return compute_progress(self._options, self._state.step, self._state.elapsed_seconds)

    def run(self, checkpoint_seconds: float) -> Iterator[StepReport]:
        """Train to the end, and yield after each step. Only rank 0 validates and writes."""
        options, state = self._options, self._state
        seed = options.seed, distributed.get_rank() + _SEED_STRIDE * len(state.init_history)
        batches = self._data.stream_batches(
            self._recipe, self._batch_pixels, seed, state.step, self._device
        )
        if not self._is_main_process:
            for loss, _ in self._run_steps(batches):
                yield StepReport(state.step, self.progress, loss, None)
            return

        with acquire_run_lock(self._directory.path), ExitStack() as stack:
            self._directory.write_settings(options, self._recipe, self._environment)
            if self._tensorboard_log:
                stack.enter_context(self._tensorboard_log.open_writer())
            if options.non_commercial:
                self._directory.mark_non_commercial()
            if options.init and state.step == 0:
                initial_scores = self._validate_and_save_weights()
                log_step(state, math.nan, initial_scores)
                yield StepReport(0, 0.0, math.nan, initial_scores)
            last_checkpoint_time = state.elapsed_seconds
            for loss, should_validate in self._run_steps(batches):
                scores = self._validate_and_save_weights() if should_validate else None
                log_step(state, loss, scores)
                if scores:
                    plot_curves(self._directory.path / "curves.png", state.log)
                is_stale = state.elapsed_seconds - last_checkpoint_time >= checkpoint_seconds
                # Step 1 is saved so that a kill cannot leave trained weights with no checkpoint.
                if should_validate or is_stale or state.step == 1:
                    self._save_checkpoint()
                    last_checkpoint_time = state.elapsed_seconds
                yield StepReport(state.step, self.progress, loss, scores)

    def _run_steps(self, batches: Iterator[Batch]) -> Iterator[tuple[float, bool]]:
        """Advance the step and the clock. Yield each loss, and whether a validation is due."""
        state, start_time, skipped_count = self._state, None, 0
        while (previous_progress := self.progress) < 1:
            loss = self._step_runner.train_step(next(batches), state.step, previous_progress)
            state.step += 1
            # The clock starts after the first step, which may spend minutes compiling. Every rank
            # takes rank 0's time, so that all of them stop at the same step.
            start_time = start_time or time.monotonic() - state.elapsed_seconds
            state.elapsed_seconds = distributed.all_gather(time.monotonic() - start_time)[0]
            skipped_count = 0 if math.isfinite(loss) else skipped_count + 1
            max_skipped_count = 2 if self.progress == 1 else _MAX_CONSECUTIVE_SKIPPED_STEPS
            if skipped_count >= max_skipped_count:
                raise TrainingError(
                    f"the loss is not finite at step {state.step}: lower --learning-rate"
                )
            yield loss, is_validation_due(self._options, previous_progress, self.progress)

    def _validate_and_save_weights(self) -> dict[str, Scores]:
        """Score the EMA weights. Write them to last/ after step 0, and to best/ if they are."""
        state = self._state
        weights = Weights(self._recipe.network, self._step_runner.ema.state, state.init_history)
        scores, preview = validate_weights(weights, self._data.validation_sets, self._device)
        record = build_history_record(self._options, self._recipe, self._data, state)
        record |= self._environment | {"validation": serialize_scores(scores)}
        weights = replace(weights, history=[*weights.history, record])
        if state.step:
            write_model_repository(self._directory.last_path, weights)
        sad = get_mean_sad(record)
        if sad is not None and (state.best_sad is None or sad < state.best_sad):
            write_model_repository(self._directory.best_path, weights)
            state.best_sad = sad
        write_image(self._directory.path / "samples.png", preview)
        if self._tensorboard_log:
            self._tensorboard_log.add_preview(preview)
        return scores

    def _save_checkpoint(self) -> None:
        tensors = self._step_runner.state_dict()
        write_checkpoint(self._directory.checkpoint_path, self._state, tensors)
        self._directory.write_log(self._state.log)
        if self._tensorboard_log:
            self._tensorboard_log.write_events()
