"""List and identify image files, and write files atomically."""

import io
import os
import shutil
import stat
import sys
import unicodedata
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gridmatte.errors import InputError, OutputError, summarize_error

IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".tif", ".tiff"),
    *(".bmp", ".gif", ".jp2", ".pgm", ".ppm", ".tga", ".heic", ".heif", ".hif"),
}


def is_image_name(name: str) -> bool:
    """Return whether `name` has an image extension and is not hidden, as macOS's `._*` are."""
    return not name.startswith(".") and os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def list_images(directory: Path) -> list[Path]:
    """Return the sorted image files in `directory`, without recursion."""
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{directory}: {error.strerror}") from error
    return [
        directory / entry.name
        for entry in entries
        if is_image_name(entry.name) and not entry.is_dir()
    ]


def walk_images(directory: Path) -> list[Path]:
    """Return the image files in `directory` and its non-hidden subdirectories, recursively."""
    paths = list_images(directory)
    for subdirectory in list_subdirectories(directory):
        paths += walk_images(subdirectory)
    return paths


def list_subdirectories(directory: Path) -> list[Path]:
    """Return the sorted subdirectories of `directory`, except hidden ones and `__MACOSX`."""
    names = (entry.name for entry in os.scandir(directory) if entry.is_dir())
    return [directory / name for name in sorted(names) if not name.startswith((".", "__MACOSX"))]


def normalize_name(name: str) -> str:
    """Return the NFC form of `name`, since some file systems store accents decomposed."""
    return unicodedata.normalize("NFC", name)


def get_path_key(path: Path) -> str:
    """Return the resolved path, with case folded because many file systems fold it."""
    return normalize_name(os.path.realpath(path)).casefold()


def get_file_id(path: Path) -> Hashable:
    """Return a key that is equal for every spelling of a file, and for every link to it."""
    try:
        status = os.stat(os.path.realpath(path))
    except OSError:
        return os.path.realpath(path)
    # Some network and FUSE file systems report st_ino == 0 for every file.
    return (status.st_dev, status.st_ino) if status.st_ino else get_path_key(path)


def is_same_file(first: Path, second: Path) -> bool:
    return get_file_id(first) == get_file_id(second)


class StemIndex:
    """The image files of a directory, indexed by stem: the name without its extension."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._paths: dict[str, list[Path]] = {}
        for path in list_images(directory):
            self._paths.setdefault(normalize_name(path.stem), []).append(path)

    def __contains__(self, stem: str) -> bool:
        return normalize_name(stem) in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def list_paths(self) -> list[Path]:
        return [path for paths in self._paths.values() for path in paths]

    def __getitem__(self, stem: str) -> Path:
        """Return the file with `stem`. Raise `InputError` if there is none, or several."""
        match self._paths.get(normalize_name(stem), []):
            case [path]:
                return path
            case []:
                raise InputError(f"{self.directory} has no image named {stem}.*")
            case paths:
                names = " and ".join(path.name for path in paths)
                raise InputError(f"{self.directory} has both {names}: keep one")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a memory buffer, and pass its content to `write_bytes` if the block succeeds.

    Encoders never get a file descriptor, because Pillow's ignore short writes to one.
    """
    buffer = io.BytesIO()
    yield buffer
    write_bytes(path, buffer.getvalue())


def write_bytes(path: Path, *parts: bytes | memoryview) -> None:
    """Write the concatenation of `parts` to `path` atomically, following symbolic links."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            status = path.stat()
        except FileNotFoundError:
            status = None
        if status is None or stat.S_ISREG(status.st_mode):
            _replace_file(Path(os.path.realpath(path)), parts, status)
        else:  # a rename would destroy a FIFO or a device node
            with path.open("wb") as file:
                file.writelines(parts)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def write_stream(stream: io.Writer[bytes], content: bytes) -> None:
    """Write `content` at the position of `stream`, and flush it. `stream` stays open."""
    try:
        if isinstance(stream, io.RawIOBase):  # unbuffered, so a write may be partial
            remaining = memoryview(content)
            while remaining:
                if not (byte_count := stream.write(remaining)):
                    raise BlockingIOError("the write would block")
                remaining = remaining[byte_count:]
        else:
            stream.write(content)
        if hasattr(stream, "flush"):
            stream.flush()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or summarize_error(error)
        raise OutputError(f"cannot write to the output stream: {cause}") from error


def _replace_file(
    path: Path, parts: Iterable[bytes | memoryview], status: os.stat_result | None
) -> None:
    """Rename a complete temporary file to `path`. `status` is that of the existing file."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    mode = 0o666 if status is None else 0o600
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            if status is not None:
                _copy_permissions(path, temporary_path, status)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path, status: os.stat_result) -> None:
    """Copy the group, owner, mode and ACL, where the process and the file system allow it."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)  # only root may change the owner
    with suppress(OSError):
        shutil.copystat(source, target)
        os.utime(target)
