"""The HTML report of `apply`: each photo beside its cut-out, in the order for review."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from gridmatte.errors import InputError, format_cli_error
from gridmatte.inference.batch import JobResult
from gridmatte.inference.jobs import Job
from gridmatte.inference.previews import Preview, encode_thumbnail
from gridmatte.io.decode import read_image
from gridmatte.io.formats import Destination
from gridmatte.io.html import encode_data_url, write_page

Status = Literal["failed", "done", "skipped"]
_STATUS_ORDER: tuple[Status, ...] = "failed", "done", "skipped"


class ReportEntry(NamedTuple):
    name: str
    status: Status
    preview: Preview
    photo_path: Path | None
    output_path: Path | None = None
    error_message: str | None = None


def _read_thumbnail(source: Path | bytes | None) -> bytes | None:
    """Return None if `source` cannot be decoded, which is often why its job failed."""
    if source is None or (isinstance(source, Path) and not source.is_file()):
        return None
    try:
        return encode_thumbnail(read_image(source))
    except Exception:  # out of memory, too: a thumbnail must not cost the whole report
        return None


def _get_path(target: Destination | bytes) -> Path | None:
    return target if isinstance(target, Path) else None


def _build_failed_entry(name: str, source: Path | bytes, error_message: str) -> ReportEntry:
    preview, cause = Preview(_read_thumbnail(source), None), error_message.removeprefix(f"{name}: ")
    return ReportEntry(name, "failed", preview, _get_path(source), error_message=cause)


def _build_entry(job: Job, status: Status, preview: Preview) -> ReportEntry:
    paths = _get_path(job.image_source), _get_path(job.output)
    return ReportEntry(job.name, status, preview, *paths)


def build_entries(
    results: Iterable[JobResult], skipped_jobs: Iterable[Job], errors: Mapping[Path, InputError]
) -> list[ReportEntry]:
    """Return an entry for each photo. Those of skipped jobs show the existing output."""
    entries = [
        _build_failed_entry(str(path), path, format_cli_error(error))
        for path, error in errors.items()
    ]
    for job, error_message, preview in results:
        if error_message is not None:
            entries.append(_build_failed_entry(job.name, job.image_source, error_message))
        elif preview:
            entries.append(_build_entry(job, "done", preview))
    for job in skipped_jobs:
        thumbnails = _read_thumbnail(job.image_source), _read_thumbnail(_get_path(job.output))
        entries.append(_build_entry(job, "skipped", Preview(*thumbnails)))
    return entries


def _build_link(path: Path, report_path: Path) -> str:
    """Return the URL of `path`, relative to the report unless it is on another Windows drive."""
    target, directory = Path(os.path.realpath(path)), Path(os.path.realpath(report_path)).parent
    if target.anchor != directory.anchor:
        return target.as_uri()
    return quote(os.fsencode(target.relative_to(directory, walk_up=True).as_posix()))


def write_report(path: Path, entries: Sequence[ReportEntry]) -> None:
    """Write one self-contained page: failures, then by increasing certainty, then skipped jobs."""
    ordered = sorted(entries, key=lambda entry: (entry.preview.certainty or 0, entry.name))
    write_page(
        path,
        __package__,
        "report.html",
        sections={status: [e for e in ordered if e.status == status] for status in _STATUS_ORDER},
        encode_data_url=lambda thumbnail: encode_data_url(thumbnail, "webp"),
        build_link=lambda target: _build_link(target, path),
    )
