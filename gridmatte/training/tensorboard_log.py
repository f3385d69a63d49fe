"""Mirror a run's metrics log and validation previews to TensorBoard event files."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gridmatte.errors import TrainingError
from gridmatte.serialization.checkpoint import TrainState


class TensorBoardLog:
    """The event files in `directory`. Creating the object writes nothing.

    Call `write_events` only after `state` is checkpointed. The files then contain no step that a
    resumed run repeats.
    """

    def __init__(self, directory: Path, state: TrainState) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise TrainingError(
                'logging to TensorBoard needs an extra: pip install "gridmatte[tensorboard]"'
            ) from error
        self._writer_class = SummaryWriter
        self._directory, self._state = directory, state
        self._pending_previews: dict[int, np.ndarray] = {}

    @contextmanager
    def open_writer(self) -> Iterator[None]:
        """Start an event file. The directory's first one also gets the run's earlier records."""
        has_events = any(self._directory.glob("events.out.tfevents.*"))
        self._written_record_count = len(self._state.log) if has_events else 0
        # `purge_step` hides the later steps if the checkpoint was restored from a backup.
        purge_step = self._state.step + 1 if has_events else None
        with self._writer_class(str(self._directory), purge_step=purge_step) as self._writer:
            self.write_events()
            yield

    def add_preview(self, preview: np.ndarray) -> None:
        """Queue uint8 RGB `preview` (H, W, 3) for the current step."""
        self._pending_previews[self._state.step] = preview

    def write_events(self) -> None:
        """Write and flush the records and previews that were added since the previous call."""
        start_time = time.time() - self._state.elapsed_seconds
        for record in self._state.log[self._written_record_count :]:
            scalars = {} if record["loss"] is None else {"train/loss": record["loss"]}
            for name, scores in record.get("validation", {}).items():
                # A tag must be valid UTF-8, which a directory name need not be.
                prefix = f"validation/{name.encode(errors='replace').decode()}"
                scalars |= {f"{prefix}/{metric}": value for metric, value in scores.items()}
            for tag, value in scalars.items():
                self._writer.add_scalar(tag, value, record["step"], start_time + record["seconds"])
        self._written_record_count = len(self._state.log)
        for step, preview in self._pending_previews.items():
            self._writer.add_image("validation/samples", preview, step, dataformats="HWC")
        self._pending_previews.clear()
        self._writer.flush()
