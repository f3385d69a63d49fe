"""Plan the files that `apply` reads and writes, and reject conflicts before any is written."""

import io
import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gridmatte.errors import InputError, OutputError
from gridmatte.inference.sources import (
    AnnotationIndex,
    AnnotationKind,
    Photo,
    PhotoFinder,
    SkipReason,
)
from gridmatte.io.files import IMAGE_SUFFIXES, get_file_id, get_path_key
from gridmatte.io.formats import DEFAULT_FORMAT, Destination

_STDIN_PATH = Path("/dev/stdin")  # resolves to the file that the shell has redirected, if any


@dataclass(frozen=True)
class JobRequest:
    """The paths in the arguments of `apply`. Outputs are strings, to keep a trailing separator."""

    image_sources: Sequence[Path] | bytes  # files and directories, or the content of stdin
    output: str | io.Writer[bytes]
    output_format: str | None = None
    recursive: bool = False
    annotation_source: Path | None = None
    annotation_kind: AnnotationKind | None = None
    trimap_output: str | None = None
    report_path: Path | None = None
    background_path: Path | None = None

    @property
    def is_batch(self) -> bool:
        """Whether there is a directory, or several photos."""
        sources = self.image_sources
        return not isinstance(sources, bytes) and (len(sources) > 1 or sources[0].is_dir())


@dataclass(frozen=True, eq=False)
class Job:
    """The inputs and outputs for one image."""

    image_source: Path | bytes
    annotation_path: Path | None  # the trimap or the mask
    output: Destination
    output_format: str | None  # None for that of the extension
    trimap_output_path: Path | None

    @property
    def name(self) -> str:
        return "stdin" if isinstance(self.image_source, bytes) else str(self.image_source)

    @property
    def output_paths(self) -> list[Path]:
        return [path for path in (self.output, self.trimap_output_path) if isinstance(path, Path)]

    def is_up_to_date(self, background_path: Path | None) -> bool:
        """Return whether every output is a non-empty file that is as new as every input."""
        if isinstance(self.image_source, bytes) or not isinstance(self.output, Path):
            return False
        input_paths = filter(None, (self.image_source, self.annotation_path, background_path))
        try:
            input_time = max(path.stat().st_mtime_ns for path in input_paths)
            statuses = [path.stat() for path in self.output_paths]
        except OSError:
            return False
        return all(
            stat.S_ISREG(status.st_mode) and status.st_size and status.st_mtime_ns >= input_time
            for status in statuses
        )


@dataclass(frozen=True)
class JobPlan:
    """The outcome of planning: each input is in exactly one of the first three fields."""

    jobs: list[Job]
    errors: dict[Path, InputError]  # for unlistable directories, and unmatched photos
    skipped_paths: dict[SkipReason, list[Path]]
    report_path: Path | None


@dataclass(frozen=True)
class _OutputTarget:
    """A file, or a directory that gets a file with `extension` for each photo."""

    path: Path
    is_directory: bool
    extension: str

    def get_path(self, photo: Photo) -> Path:
        name = f"{photo.path.stem}.{self.extension}"
        return self.path / photo.subdirectory / name if self.is_directory else self.path


def _resolve_parent_references(path: Path) -> Path:
    """Resolve `..`, so that `new/../photos` is seen to exist before `new` is created."""
    for parent in (path, *path.parents):
        if parent.name == os.pardir:
            return os.path.realpath(parent) / path.relative_to(parent)
    return path


def _parse_target(text: str, format: str | None, request: JobRequest) -> _OutputTarget:
    """Decide whether the output argument `text` names a file or a directory."""
    path = _resolve_parent_references(Path(text))
    is_explicit_directory = text.endswith(("/", os.sep)) or path.is_dir()
    if request.is_batch and not is_explicit_directory and path.suffix.lower() in IMAGE_SUFFIXES:
        raise OutputError(
            f"{path} is a file name, but several photos need a directory: name one, "
            "and select the file type with format=",
            argument="format",
        )
    is_new_directory = bool(format) and not path.suffix and not os.path.exists(path)
    is_directory = request.is_batch or is_explicit_directory or is_new_directory
    if is_directory and isinstance(request.image_sources, bytes):
        raise OutputError(f"a photo from stdin needs an output file name, got {text}")
    if is_directory and path.is_file():
        raise OutputError(f"{path} must be a directory, but is a file")
    return _OutputTarget(path, is_directory, format or DEFAULT_FORMAT)


def _find_photos(request: JobRequest, output_paths: Sequence[Path]) -> PhotoFinder:
    finder = PhotoFinder(request.recursive, request.annotation_source, output_paths)
    if isinstance(request.image_sources, bytes):
        finder.photos.append(Photo(_STDIN_PATH, Path()))
        return finder
    finder.add_sources(request.image_sources)
    if not finder.photos:
        if finder.errors:
            raise next(iter(finder.errors.values()))
        names = ", ".join(map(str, request.image_sources))
        has_subdirectories = bool(finder.skipped_paths[SkipReason.SUBDIRECTORY])
        hint = f", and {SkipReason.SUBDIRECTORY}" if has_subdirectories else ""
        raise InputError(f"no images in {names}{hint}")
    return finder


def _build_annotation_index(request: JobRequest) -> AnnotationIndex | None:
    """Return None if the annotation is a single file, or if there is none."""
    source, kind = request.annotation_source, request.annotation_kind
    if not (source and kind):
        return None
    if not source.is_dir():
        if request.is_batch:
            raise InputError(f"{source} must be a directory, with a {kind} for each photo")
        return None
    if isinstance(request.image_sources, bytes):
        raise InputError(f"{source} must be a file, since a photo from stdin has no name")
    return AnnotationIndex(source, kind)


def plan_jobs(request: JobRequest) -> JobPlan:
    """Find the photos, match them with their annotations, and name their outputs.

    Raise `OutputError` if an output is written twice, or would replace an input.
    """
    output: _OutputTarget | io.Writer[bytes]
    if isinstance(request.output, str):
        output = _parse_target(request.output, request.output_format, request)
        output_format = request.output_format
    elif request.is_batch:
        raise OutputError("stdout holds one image, but several photos need a directory")
    else:
        output, output_format = request.output, request.output_format or DEFAULT_FORMAT
    trimap_output = None
    if request.trimap_output is not None:
        trimap_output = _parse_target(request.trimap_output, None, request)
    report_path = request.report_path and _resolve_parent_references(request.report_path)
    output_paths = [t.path for t in (output, trimap_output) if isinstance(t, _OutputTarget)]
    finder = _find_photos(request, [*output_paths, *filter(None, [report_path])])
    index = _build_annotation_index(request)

    plan = JobPlan([], dict(finder.errors), finder.skipped_paths, report_path)
    for photo in finder.photos:
        try:
            annotation_path = index.find_annotation(photo) if index else request.annotation_source
        except InputError as error:
            plan.errors[photo.path] = InputError(f"{photo.path}: {error}")
            continue
        job = Job(
            request.image_sources if isinstance(request.image_sources, bytes) else photo.path,
            annotation_path,
            output.get_path(photo) if isinstance(output, _OutputTarget) else output,
            output_format,
            trimap_output.get_path(photo) if trimap_output else None,
        )
        plan.jobs.append(job)
    input_paths = [
        *(photo.path for photo in finder.photos),
        *finder.annotation_paths,
        *(index.list_paths() if index else []),
        *filter(None, (request.annotation_source, request.background_path)),
    ]
    reject_overwritten_inputs(plan, input_paths)
    _reject_duplicate_outputs(plan)
    return plan


def _list_outputs(plan: JobPlan) -> list[tuple[str, Path]]:
    """Return each output path of `plan`, with the name of what it is made from."""
    outputs = [(job.name, path) for job in plan.jobs for path in job.output_paths]
    return [*outputs, ("the report", plan.report_path)] if plan.report_path else outputs


def reject_overwritten_inputs(plan: JobPlan, input_paths: Iterable[Path]) -> None:
    """Raise OutputError if `plan` would write to one of `input_paths`."""
    inputs_by_id = {get_file_id(path): path for path in input_paths if not os.path.isdir(path)}
    for _, path in _list_outputs(plan):
        if input_path := inputs_by_id.get(get_file_id(path)):
            alias = "" if input_path == path else f" ({input_path})"
            raise OutputError(f"{path} is an input{alias}, and would be overwritten")


def _reject_duplicate_outputs(plan: JobPlan) -> None:
    """Raise OutputError if two outputs of `plan` have the same path."""
    names_by_key: dict[str, str] = {}
    for name, path in _list_outputs(plan):
        key = get_path_key(path)
        if other_name := names_by_key.get(key):
            names = "the matte and its trimap" if other_name == name else f"{other_name} and {name}"
            raise OutputError(f"{names} would both be written to {path}")
        names_by_key[key] = name
