"""Options and output that the commands share."""

import sys
from pathlib import Path

import click

from gridmatte.errors import DeviceError
from gridmatte.runtime.device import validate_device_name
lazy from gridmatte.inference.predictor import Matter, load

PATH_TYPE = click.Path(path_type=Path, readable=False)
POSITIVE_FLOAT = click.FloatRange(0, 1e9, min_open=True)


def _validate_device_option(context: click.Context, parameter: click.Parameter, name: str) -> str:
    try:
        validate_device_name(name)
    except DeviceError as error:
        raise click.BadParameter(str(error)) from error
    return name


device_option = click.option(
    "--device",
    default="auto",
    metavar="auto|cpu|cuda[:N]|mps",
    callback=_validate_device_option,
    help="The device that runs the network. The default is the first usable of CUDA, MPS "
    "(Apple's GPU, not for training) and the CPU.",
)
weights_option = click.option(
    "--weights",
    metavar="NAME|PATH|hf://...",
    help="'default', 'paper' (the published network), a weights directory, "
    "or hf://owner/repo[@revision].",
)


def escape_unprintable(text: object) -> str:
    """Return `text` as one line, escaping the control characters that a file name can contain."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def print_stderr(message: object) -> None:
    print(escape_unprintable(message), file=sys.stderr, flush=True)


def load_matter(weights: str | Path | None, device: str) -> Matter:
    """Load `weights`, and print a note if they are for non-commercial use only."""
    matter = load(weights, device)
    if matter.non_commercial:
        print_stderr("Note: these weights are for non-commercial use only.")
    return matter
