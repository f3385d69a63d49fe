"""The package's exception types. Each message is one line, for the end user."""

import re

# OpenCV and PyTorch raise their generic exception types when an allocation fails.
_ALLOCATION_FAILURE = re.compile(
    "insufficient memory|out of memory|not enough memory|(can't|failed to) allocate|bad.alloc"
    "|invalid buffer size",  # MPS, for a tensor above Metal's limit
    re.IGNORECASE,
)


class GridmatteError(Exception):
    """The base class of the package's errors.

    If `message` suggests Python keyword arguments as `name=`, `argument` holds their names,
    separated by spaces, so that the command line can print the option `--name` instead.
    """

    def __init__(self, message: str = "", *, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument


class InputError(GridmatteError, ValueError):
    """An image, trimap, mask or argument is invalid."""


class NoSubjectError(InputError):
    """The image has no main subject, or none where the prompt points."""


class OutputError(GridmatteError):
    """A result cannot be written to the requested path or in the requested format."""


class WeightsError(GridmatteError):
    """Weights cannot be found, fetched or read."""


class DataError(GridmatteError):
    """A training or evaluation set is missing, incomplete or inconsistent."""


class DeviceError(GridmatteError):
    """The requested device does not exist or has too little memory."""


class TrainingError(GridmatteError):
    """A training run cannot start, resume or continue."""


def is_out_of_memory(error: Exception) -> bool:
    """Return whether `error` reports a failed allocation in Python, OpenCV or PyTorch."""
    return isinstance(error, MemoryError) or bool(_ALLOCATION_FAILURE.search(str(error)))


def summarize_error(error: Exception) -> str:
    """Return a library's exception as one line: its type and the first line of its message."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def format_cli_error(error: Exception) -> str:
    """Return `error` as one line for the command line, with options for keyword arguments."""
    if not isinstance(error, GridmatteError):
        if is_out_of_memory(error):
            return "out of memory"
        return str(error) if isinstance(error, OSError) else summarize_error(error)
    message = str(error)
    for name in error.argument.split():
        prefix, keyword, suffix = message.rpartition(f"{name}=")
        if keyword:
            message = f"{prefix}--{name.replace('_', '-')} {suffix.lstrip()}".rstrip()
    return message
