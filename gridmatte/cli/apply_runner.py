"""Run the jobs of `gridmatte apply`, and print their progress, errors and summary."""

from collections.abc import Iterable
from functools import partial

from gridmatte.cli import allocator, common
from gridmatte.cli.common import print_stderr
from gridmatte.cli.progress import track_progress
from gridmatte.errors import format_cli_error
from gridmatte.inference.batch import ApplyOptions, JobResult, run_jobs
from gridmatte.inference.jobs import Job, JobPlan, JobRequest, reject_overwritten_inputs
from gridmatte.runtime import distributed
lazy from gridmatte.inference.predictor import Matter
lazy from gridmatte.inference.report import build_entries, write_report
lazy from gridmatte.serialization import hub

_HEAP_TRIM_INTERVAL = 50  # jobs
_MAX_LISTED_PATHS = 10


def run_plan(
    request: JobRequest,
    plan: JobPlan,
    options: ApplyOptions,
    skip_existing: bool,
    weights: str | None,
    device: str,
) -> int:
    """Run this rank's jobs, write the report, and return the number of failures on all ranks."""
    # Only a batch is sharded over the ranks, and has a progress bar and a summary.
    is_batch = request.is_batch
    # Sharding comes before skipping, so that the shards do not depend on which rank starts first.
    pending_jobs: list[Job] = []
    skipped_jobs: list[Job] = []
    for job in distributed.shard_items(plan.jobs) if is_batch else plan.jobs:
        is_skipped = skip_existing and job.is_up_to_date(request.background_path)
        (skipped_jobs if is_skipped else pending_jobs).append(job)
    is_reporting_rank = not is_batch or distributed.get_rank() == 0
    skipped_count, failed_count = _print_plan(plan) if is_reporting_rank else (0, 0)

    running_results = run_jobs(pending_jobs, options, partial(_load_matter, weights, device, plan))
    if is_batch:
        running_results = track_progress(running_results, len(pending_jobs), "Matting")
    results = _collect_results(running_results)
    done_count = sum(result.error_message is None for result in results)
    failed_count += len(results) - done_count
    skipped_count += len(skipped_jobs)
    if is_batch:
        print_stderr(f"{done_count} done, {skipped_count} skipped, {failed_count} failed")

    entries = []
    if plan.report_path:
        entries = build_entries(results, skipped_jobs, plan.errors if is_reporting_rank else {})
    if is_batch:
        # torchrun stops every rank as soon as one exits with a failure, so wait for all of them.
        with distributed.process_group():
            failed_count = sum(distributed.all_gather(failed_count))
            entries = [entry for shard in distributed.all_gather(entries) for entry in shard]
    if plan.report_path and is_reporting_rank:
        write_report(plan.report_path, entries)
    return failed_count


def _collect_results(results: Iterable[JobResult]) -> list[JobResult]:
    """Return `results` as a list, printing each error message as it arrives."""
    collected_results = []
    for job_count, result in enumerate(results, start=1):
        collected_results.append(result)
        if result.error_message:
            print_stderr(f"Error: {result.error_message}")
        if job_count % _HEAP_TRIM_INTERVAL == 0:
            allocator.trim_heap()
    return collected_results


def _load_matter(weights: str | None, device: str, plan: JobPlan) -> Matter:
    """Load `weights`, after checking that no output of `plan` is a link to their files."""
    directory = hub.resolve_weights_directory(weights)
    reject_overwritten_inputs(plan, [directory / hub.CONFIG_FILE, directory / hub.WEIGHTS_FILE])
    return common.load_matter(directory, device)


def _print_plan(plan: JobPlan) -> tuple[int, int]:
    """Print the inputs of `plan` that have no job, and return (skipped_count, failed_count)."""
    for reason, paths in plan.skipped_paths.items():
        if paths:
            listed = ", ".join(map(str, paths[:_MAX_LISTED_PATHS]))
            unlisted_count = len(paths[_MAX_LISTED_PATHS:])
            suffix = f" and {unlisted_count} more" if unlisted_count else ""
            print_stderr(f"Skipped ({reason}): {listed}{suffix}")
    for error in plan.errors.values():
        print_stderr(f"Error: {format_cli_error(error)}")
    return sum(map(len, plan.skipped_paths.values())), len(plan.errors)
