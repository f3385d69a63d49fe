"""The `gridmatte` command group, its error reporting and its process-wide settings."""

import gc
import logging
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import click

from gridmatte import __version__
from gridmatte.cli.allocator import configure_allocator
from gridmatte.cli.apply import apply
from gridmatte.cli.average import average
from gridmatte.cli.common import print_stderr
from gridmatte.cli.evaluate import evaluate
from gridmatte.cli.train import train
from gridmatte.errors import GridmatteError, format_cli_error, is_out_of_memory

_logger = logging.getLogger("gridmatte")


def _set_verbose(context: click.Context, parameter: click.Parameter, enabled: bool) -> None:
    if enabled:
        _logger.setLevel(logging.DEBUG)


verbose_option = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_set_verbose,
    help="Show the traceback of each error.",
)


@click.group(
    "gridmatte",
    commands=[verbose_option(command) for command in (apply, average, evaluate, train)],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="gridmatte")
@verbose_option
def cli() -> None:
    """Cut subjects out of photos, with soft hair and edges."""


class _StderrLogHandler(logging.Handler):
    """Print a record's traceback if it has one, and otherwise its message as one line."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            sys.stderr.write("".join(traceback.format_exception(*record.exc_info)))
        else:
            print_stderr(f"Note: {record.getMessage()}")


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the package's warnings, and after `--verbose` its DEBUG records, inside the block."""
    handler, previous_level = _StderrLogHandler(), _logger.level
    _logger.addHandler(handler)
    _logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        _logger.removeHandler(handler)
        _logger.setLevel(previous_level)


def main(arguments: Sequence[str] | None = None, command: click.Command = cli) -> int:
    """Run `command`, and return 0 for success, 1 for a failure or 2 for a usage error."""
    with _log_to_stderr():
        try:
            return int(command.main(arguments, command.name, standalone_mode=False) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return error.exit_code
        except click.ClickException as error:
            print_stderr(f"Error: {error.format_message()}")
            return error.exit_code
        except click.Abort:
            _logger.debug("interrupted", exc_info=True)
            print_stderr("Interrupted.")
        except Exception as error:
            if not (isinstance(error, GridmatteError | OSError) or is_out_of_memory(error)):
                raise  # a bug, whose traceback is always shown
            _logger.debug("the command failed", exc_info=True)
            print_stderr(f"Error: {format_cli_error(error)}")
    return 1


def _configure_process(command_name: str | None) -> None:
    """Apply the process-wide settings that the library must not change in its host."""
    configure_allocator()
    # Libraries warn about malformed metadata, and Pillow about sizes below our own limit.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    # Without a handler, tifffile's warnings would be printed beside the error about the same file.
    logging.getLogger("tifffile").addHandler(logging.NullHandler())
    gc.set_threshold(200_000)  # importing torch allocates that many objects, and no garbage
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # `run` exits without releasing tqdm's semaphore, which the resource tracker then removes.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed
    if command_name != train.name:
        # oneDNN caches kernels for each window shape, and few shapes recur.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
        os.environ.setdefault("LRU_CACHE_CAPACITY", "256")


def run() -> NoReturn:
    """Configure the process, run the command in `sys.argv` and exit. This is the entry point."""
    command_name = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    _configure_process(command_name)
    status = main()
    if command_name == train.name:  # worker processes need the interpreter's normal shutdown
        sys.exit(status)
    sys.stdout.flush()
    os._exit(status)  # shutting torch down takes longer than matting a photo
