"""Locate weights: the bundled ones, a local directory or a Hugging Face Hub repository."""

import hashlib
import json
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

lazy from huggingface_hub import errors, hf_hub_download, parse_hf_uri

from gridmatte.errors import WeightsError, summarize_error

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def _select_best_weights(path: Path) -> Path:
    """Return the best/ subdirectory if `path` is a run directory, and otherwise `path`."""
    is_run = not (path / CONFIG_FILE).exists() and (path / "best").is_dir()
    return path / "best" if is_run else path


def is_bundled_name(weights: object) -> bool:
    """Return whether `weights` is "default", or "paper" while ./paper holds no weights."""
    if weights == "paper":
        return not (_select_best_weights(Path("paper")) / CONFIG_FILE).exists()
    return weights == "default"


def resolve_weights_directory(weights: str | os.PathLike[str] | None) -> Path:
    """Return the local directory for None, a bundled name, a path or `hf://owner/repo[@revision]`.

    A run directory resolves to its best/ subdirectory.
    """
    if weights is None or is_bundled_name(weights):
        bundled = _PACKAGE_DIRECTORY / "weights"  # in a wheel; a checkout has them one level up
        bundled = bundled if bundled.is_dir() else _PACKAGE_DIRECTORY.parent / "weights"
        return bundled / "paper" if weights == "paper" else bundled
    if isinstance(weights, str) and weights.startswith("hf://"):
        return _fetch_directory(weights)
    path = Path(weights)
    if not path.exists():
        raise WeightsError(
            f"{path} does not exist: "
            "expected 'default', 'paper', a directory or hf://owner/repo[@revision]"
        )
    if path.is_file():
        if path.name not in (WEIGHTS_FILE, CONFIG_FILE):
            raise WeightsError(f"{path} is not a directory with {CONFIG_FILE} and {WEIGHTS_FILE}")
        return path.parent
    return _select_best_weights(path)


def read_config(directory: Path) -> dict[str, Any]:
    """Return the JSON object in `directory`'s config.json, without validating its fields."""
    path = directory / CONFIG_FILE
    try:
        return {**json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        cause = getattr(error, "strerror", error)
        raise WeightsError(f"{path} is missing or damaged: {cause}") from error


def _fetch_directory(address: str) -> Path:
    try:
        uri = parse_hf_uri(address.rstrip("/"))
    except ValueError as error:
        raise WeightsError(f"{address} is not of the form hf://owner/repo[@revision]") from error
    if uri.type != "model":
        raise WeightsError(f"{address} is a {uri.type}, expected a model: hf://owner/repo")
    prefix = f"{uri.path_in_repo}/" if uri.path_in_repo else ""
    directory = fetch_file(uri.id, prefix + CONFIG_FILE, uri.revision).parent
    commit = directory.parents[prefix.count("/") - 1].name if prefix else directory.name
    fetch_file(uri.id, prefix + WEIGHTS_FILE, commit)
    return directory


def fetch_file(repository: str, filename: str, revision: str | None) -> Path:
    """Return the cached path of `filename`. Download it again if its checksum does not match.

    Other programs share the cache, so only the Hub client modifies it.
    """
    path = _download_file(repository, filename, revision)
    if _verify_checksum(path):
        return path
    message = f"{filename} from hf://{repository} is damaged (SHA-256 mismatch)"
    try:
        path = _download_file(repository, filename, revision, force=True)
    except WeightsError as error:
        raise WeightsError(f"{message}, and downloading it again failed") from error
    if not _verify_checksum(path):
        raise WeightsError(f"{message}, and so is a second download")
    return path


def _download_file(
    repository: str, filename: str, revision: str | None, force: bool = False
) -> Path:
    """Download `filename` to the cache. Unless `force`, use the cache if the transfer fails."""
    address = f"hf://{repository}"
    download = partial(hf_hub_download, repository, filename, revision=revision)
    try:
        return Path(download(force_download=force))
    except errors.GatedRepoError as error:
        cause = "is gated: ask for access on its page, then run `hf auth login`"
        raise WeightsError(f"{address} {cause}") from error
    except errors.RepositoryNotFoundError as error:
        cause = "was not found: check the name, or run `hf auth login` if it is private"
        raise WeightsError(f"{address} {cause}") from error
    except errors.RevisionNotFoundError as error:
        raise WeightsError(f"{address} has no revision {revision}") from error
    except errors.LocalEntryNotFoundError as error:
        cause = "is not in the cache, and the Hub is unreachable or refuses it: check the network"
        raise WeightsError(f"{address} {cause}") from error
    except errors.EntryNotFoundError as error:
        raise WeightsError(f"{address} has no {filename}") from error
    except Exception as error:  # httpx2, hf_xet and the proxy settings share no narrower base class
        if not force:
            with suppress(errors.LocalEntryNotFoundError):
                return Path(download(local_files_only=True))
        cause = summarize_error(error)
        raise WeightsError(f"downloading {filename} from {address} failed: {cause}") from error


def _verify_checksum(path: Path) -> bool:
    """Compare a snapshot file with its ETag, if the cache records one that is a SHA-256.

    `path` links to `blobs/<ETag>`. That may link on to a shared blob named by its Xet hash, which
    is not a SHA-256, so only the first link is read.
    """
    etag = path.readlink().name if path.is_symlink() else ""
    if not re.fullmatch("[0-9a-f]{64}", etag):
        return True
    # A large file's ETag covers its content. A small file's is a Git object ID, with a header.
    for header in (b"", b"blob %d\0" % path.stat().st_size):
        with path.open("rb") as file:
            if hashlib.file_digest(file, partial(hashlib.sha256, header)).hexdigest() == etag:
                return True
    return False
