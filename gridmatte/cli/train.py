"""`gridmatte train`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
lazy import cv2

from gridmatte.cli.common import PATH_TYPE, POSITIVE_FLOAT, device_option, print_stderr
from gridmatte.cli.progress import report_progress
from gridmatte.config import DEFAULT_STEPS, PRESETS, SYNTHETIC
from gridmatte.runtime import distributed
lazy from gridmatte.runtime.device import select_device
lazy from gridmatte.serialization.hub import is_bundled_name
lazy from gridmatte.training.recipe import RecipeFile
lazy from gridmatte.training.run_directory import RunDirectory
lazy from gridmatte.training.trainer import Trainer

config_option = click.option(
    "--config",
    type=PATH_TYPE,
    metavar="FILE",
    help="A TOML file that sets any field of the recipe or the network, over the preset's.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="The default is 0."
)


def _resolve_path(name: str) -> str:
    """Make a path absolute, so that the run can be resumed from any working directory."""
    is_path = name != SYNTHETIC and not name.startswith("hf://")
    return os.path.abspath(name) if is_path else name


def _parse_overrides(options: Mapping[str, Any], resume: bool) -> dict[str, Any]:
    """Return the `TrainOptions` fields that the user set, or raise UsageError."""
    overrides = {name: value for name, value in options.items() if value not in (None, ())}
    if not resume and "data" not in overrides:
        raise click.UsageError("give --data, such as --data synthetic")
    if "steps" in overrides and "minutes" in overrides:
        raise click.UsageError("--steps and --minutes exclude each other")
    if len(options["sampling_weights"]) not in (0, len(options["data"])):
        raise click.UsageError("give one --share for each --data")
    if len(options["backgrounds"]) > 1:
        raise click.UsageError("give --backgrounds once: its subdirectories are included")
    for name in overrides.keys() & {"data", "validation"}:
        overrides[name] = tuple(map(_resolve_path, overrides[name]))
    if "backgrounds" in overrides:
        overrides["backgrounds"] = _resolve_path(*overrides["backgrounds"])
    if "init" in overrides and not is_bundled_name(overrides["init"]):
        overrides["init"] = _resolve_path(overrides["init"])
    return overrides


def _run_with_progress(trainer: Trainer, checkpoint_seconds: float) -> None:
    if distributed.get_rank() == 0:
        for line in trainer.summary:
            print_stderr(line)
    # The rate is measured from the end of the first step, which may spend minutes compiling.
    with report_progress("Training", log_interval=30, start_fraction=None) as update_progress:
        for report in trainer.run(checkpoint_seconds):
            status = f"step {report.step}"
            if report.step:
                status += f", loss {report.loss:.4f}"
                update_progress(report.progress, status)
            if report.scores:
                sads = (f"{name} {scores.sad:.3f}" for name, scores in report.scores.items())
                print_stderr(f"{status}, validation SAD: {', '.join(sads)}")


@click.command()
@click.option(
    "--data",
    multiple=True,
    metavar="DIR|synthetic",
    help="Adobe's tree, your own directory, or rendered foregrounds. Repeat it to mix them.",
)
@click.option(
    "--share",
    "sampling_weights",
    multiple=True,
    type=POSITIVE_FLOAT,
    metavar="WEIGHT",
    help="How often each --data is drawn, one for each. The default is equally.",
)
@click.option(
    "--backgrounds",
    multiple=True,  # so that a second one is an error, and does not replace the first
    metavar="DIR",
    help="Photos to composite over. The default is COCO for Adobe's tree, and else rendered ones.",
)
@click.option(
    "--validation",
    multiple=True,
    metavar="DIR",
    help="Photos with trimaps and true alpha. The default holds out part of the data.",
)
@click.option("--preset", type=click.Choice(list(PRESETS)), help="'paper' is the published system.")
@config_option
@click.option(
    "--init",
    metavar="WEIGHTS",
    help="Fine-tune these: 'default', 'paper', a directory or hf://owner/repo.",
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help=f"The run's length. The default is {DEFAULT_STEPS}.",
)
@click.option("--minutes", type=POSITIVE_FLOAT, metavar="M", help="The run's length, by the clock.")
@click.option("--learning-rate", type=POSITIVE_FLOAT, metavar="RATE", help="The peak rate.")
@click.option(
    "--encoder-rate",
    "encoder_lr",
    type=POSITIVE_FLOAT,
    metavar="RATE",
    help="Train the encoder too, at this peak rate. The default keeps it frozen.",
)
@click.option(
    "--batch-pixels",
    type=click.IntRange(1),
    metavar="N",
    help="Pixels in a batch, for each process.",
)
@seed_option
@click.option(
    "--non-commercial",
    is_flag=True,
    default=None,
    help="Mark the weights as non-commercial. Adobe's data and Distinctions-646 imply it.",
)
@click.option(
    "-o", "--output", type=PATH_TYPE, help="The run directory. The default is a new one in runs/."
)
@click.option("--resume", is_flag=True, help="Continue the run in -o, or the latest in runs/.")
@click.option(
    "--checkpoint-seconds",
    type=float,
    default=30,
    metavar="S",
    help="Time between checkpoints. The default is 30.",
)
@click.option(
    "--compile",
    "compiled",
    is_flag=True,
    help="Compile the step, for long runs on a GPU. It needs a C compiler.",
)
@click.option(
    "--tensorboard",
    is_flag=True,
    help="Log the loss, scores and sample mattes to tensorboard/ in the run directory. "
    "It needs gridmatte[tensorboard].",
)
@device_option
def train(
    output: Path | None,
    resume: bool,
    config: Path | None,
    checkpoint_seconds: float,
    compiled: bool,
    tensorboard: bool,
    device: str,
    **options: Any,
) -> None:
    """Train weights for `apply`. They are written to best/ and last/ in the run directory.

    \b
    Examples:
      gridmatte train --data synthetic --backgrounds photos/ --minutes 60
      gridmatte train --data ./adobe --preset paper -o runs/paper
      gridmatte train --data cutouts/ --data synthetic --init default --steps 2000
      gridmatte train --data synthetic --config recipe.toml
      gridmatte train -o runs/paper --resume
    """
    overrides = _parse_overrides(options, resume)
    recipe_file = RecipeFile.read(config) if config else None
    torch_device = select_device(device)
    if compiled and torch_device.type != "cuda":
        raise click.UsageError("--compile is for training on a GPU")
    cv2.setNumThreads(0)  # the loader already generates batches in parallel
    with distributed.process_group(torch_device):
        directory = RunDirectory.select(output, resume)
        # Every rank takes rank 0's choice, because a new directory is named by the clock.
        selection = directory, directory.resolve_options(overrides)
        directory, train_options = distributed.all_gather(selection)[0]
        trainer = Trainer(
            train_options, directory, torch_device, compiled, recipe_file, tensorboard
        )
        _run_with_progress(trainer, checkpoint_seconds)
    if distributed.get_rank() == 0:
        print_stderr(f"Done. The best weights are in {directory.best_path}")
        if directory.read_best_record().get("steps") == 0:
            print_stderr("They are the --init weights: no later step had a lower validation SAD.")
