"""The pipeline of `gridmatte apply`: check, decode, predict and write, for one job or many."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from gridmatte.errors import format_cli_error
from gridmatte.inference.inputs import MattingInputs, read_inputs
from gridmatte.inference.jobs import Job
from gridmatte.inference.sources import AnnotationKind
from gridmatte.io import encode
from gridmatte.io.containers import get_size
from gridmatte.io.decode import count_pixels
from gridmatte.io.formats import check_destination
from gridmatte.io.streams import open_bytes
from gridmatte.runtime.parallel import parallel_map
lazy from gridmatte.inference.matte import SaveOptions
lazy from gridmatte.inference.predictor import Matter
lazy from gridmatte.inference.previews import Preview, render_preview

_MAX_WORKERS = 4
_MAX_PARALLEL_IMAGE_PIXELS = 4_000_000


@dataclass(frozen=True)
class ApplyOptions:
    """The options that are the same for every job."""

    annotation_kind: AnnotationKind | None
    guide_arguments: Mapping[str, Any]  # other keyword arguments of `Matter.predict`
    save_options: SaveOptions
    render_previews: bool

    @property
    def has_alpha(self) -> bool:
        """Whether the outputs have an alpha channel."""
        options = self.save_options
        return not options.get("alpha_only") and options.get("background") is None


class JobResult(NamedTuple):
    job: Job
    error_message: str | None
    preview: Preview | None  # for a job that succeeded, with `render_previews`


def run_jobs(
    jobs: Sequence[Job], options: ApplyOptions, load_matter: Callable[[], Matter]
) -> Iterator[JobResult]:
    """Return an iterator that runs `jobs` and yields the result of each.

    Destinations and file headers are checked first. `load_matter`, which imports torch, is called
    only if a job passes, and the first image is decoded meanwhile.

    Small images run in parallel, which keeps every core busy during decoding and compression.
    Large ones run one at a time, to bound the memory.
    """
    failures: list[JobResult] = []
    small_jobs: list[Job] = []
    large_jobs: list[Job] = []
    for job in jobs:
        try:
            is_small = _check_job(job, options) <= _MAX_PARALLEL_IMAGE_PIXELS
            (small_jobs if is_small else large_jobs).append(job)
        except Exception as error:
            failures.append(_describe_failure(job, error))
    if not (small_jobs or large_jobs):
        return iter(failures)

    first_job = (small_jobs or large_jobs)[0]
    with ThreadPoolExecutor(1) as executor:
        prefetched = {first_job: executor.submit(_read_job_inputs, first_job, options)}
        matter = load_matter()
        if options.annotation_kind is None:  # a failed download is one error, and not one a job
            matter.load_subject_models()

    def run_job(job: Job) -> JobResult:
        try:
            if job in prefetched:
                inputs = prefetched.pop(job).result()  # removed, so that its pixels can be freed
            else:
                inputs = _read_job_inputs(job, options)
            return _process_job(matter, job, inputs, options)
        except Exception as error:  # whatever its type, it must not stop the other jobs
            return _describe_failure(job, error)  # not the exception, which references the pixels

    small_results = parallel_map(run_job, small_jobs, _MAX_WORKERS)
    return chain(failures, small_results, map(run_job, large_jobs))


def _check_job(job: Job, options: ApplyOptions) -> int:
    """Check the destinations and input headers of `job`, and return its image's pixel count."""
    quality = options.save_options.get("quality")
    check_destination(job.output, options.has_alpha, job.output_format, quality)
    if job.trimap_output_path:
        check_destination(job.trimap_output_path, has_alpha=False)
    if isinstance(job.image_source, bytes):
        with open_bytes(job.image_source, job.name) as (header, _):
            pixel_count = math.prod(get_size(header))
    else:
        pixel_count = count_pixels(job.image_source)
    if job.annotation_path:
        count_pixels(job.annotation_path)
    return pixel_count


def _read_job_inputs(job: Job, options: ApplyOptions) -> MattingInputs:
    arguments = dict(options.guide_arguments)
    if options.annotation_kind:
        arguments[options.annotation_kind] = job.annotation_path
    return read_inputs(job.image_source, **arguments)


def _process_job(
    matter: Matter, job: Job, inputs: MattingInputs, options: ApplyOptions
) -> JobResult:
    matte = matter.predict_inputs(inputs)
    preview = render_preview(inputs.image, matte.alpha) if options.render_previews else None
    if job.trimap_output_path:  # written first, so that a job whose output exists is complete
        encode.write_image(job.trimap_output_path, matte.trimap)
    matte.save(job.output, format=job.output_format, **options.save_options)
    return JobResult(job, None, preview)


def _describe_failure(job: Job, error: Exception) -> JobResult:
    """Log the traceback of `error` at DEBUG level, and return a line that names the image."""
    logging.getLogger(__name__).debug("%s failed", job.name, exc_info=error)
    cause = format_cli_error(error)
    return JobResult(job, cause if job.name in cause else f"{job.name}: {cause}", None)
