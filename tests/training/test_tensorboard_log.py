import numpy as np
from helpers.tensorboard_events import read_event_steps
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gridmatte.config import NetworkConfig
from gridmatte.core.metrics import Scores
from gridmatte.serialization.checkpoint import TrainState
from gridmatte.training.metrics_log import log_step
from gridmatte.training.tensorboard_log import TensorBoardLog


def log_steps(state, step_count, scores=None):
    for _ in range(step_count):
        state.step += 1
        log_step(state, 0.5, scores)


def test_first_event_file_includes_earlier_records(tmp_path):
    state = TrainState(NetworkConfig(), [])
    log_steps(state, 2)
    for _ in range(2):
        log = TensorBoardLog(tmp_path, state)
        with log.open_writer():
            log_steps(state, 1)
            log.write_events()
    assert read_event_steps(tmp_path) == {"train/loss": [1, 2, 3, 4]}


def test_records_and_previews_after_the_last_write_are_discarded(tmp_path):
    state = TrainState(NetworkConfig(), [])
    log = TensorBoardLog(tmp_path, state)
    with log.open_writer():
        log_steps(state, 1)
        log.add_preview(np.zeros((2, 2, 3), np.uint8))
    assert read_event_steps(tmp_path) == {}


def test_set_name_may_be_invalid_utf8(tmp_path):
    state = TrainState(NetworkConfig(), [])
    log_steps(state, 1, {"caf\udce9": Scores(1, 2, 3, 4)})
    with TensorBoardLog(tmp_path, state).open_writer():
        assert read_event_steps(tmp_path)["validation/caf?/sad"] == [1]


def test_steps_after_a_restored_checkpoint_are_purged(tmp_path):
    for start_step, step_count in ((0, 5), (2, 1)):
        state = TrainState(NetworkConfig(), [], step=start_step)
        log = TensorBoardLog(tmp_path, state)
        with log.open_writer():
            log_steps(state, step_count)
            log.write_events()
        # Files are read in the order of their names, whose timestamps have a resolution of 1 s.
        if start_step == 0:
            next(tmp_path.iterdir()).rename(tmp_path / "events.out.tfevents.0")
    scalars = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [scalar.step for scalar in scalars] == [1, 2, 3]
