"""`python -m gridmatte.cli.label_subjects`."""

import sys
from pathlib import Path

import click

from gridmatte.cli.common import PATH_TYPE, device_option, load_matter, print_stderr
from gridmatte.cli.main import main, verbose_option
from gridmatte.cli.progress import track_progress
from gridmatte.errors import InputError, format_cli_error
lazy from gridmatte.training.labelling import open_labelled_set, plan_jobs, run_job


@click.command("python -m gridmatte.cli.label_subjects")
@click.argument("photos", type=PATH_TYPE)
@click.argument("output", type=PATH_TYPE)
@click.option(
    "--masks",
    type=PATH_TYPE,
    metavar="DIR",
    help="Label only the photos that have a mask here, with the same subdirectory and stem. "
    "The default is to find each photo's main subject.",
)
@device_option
@verbose_option
def label_subjects(photos: Path, output: Path, masks: Path | None, device: str) -> int:
    """Write model-labelled subjects from the photos under PHOTOS, for `train --data OUTPUT`.

    OUTPUT is a new or empty directory, or the output of an earlier run, which is continued.
    """
    jobs = plan_jobs(photos, masks, output)
    matter = load_matter(None, device)
    labelled_set = open_labelled_set(output)
    finished = labelled_set.read_manifest()
    jobs = [job for job in jobs if job.name not in finished]
    failure_count = 0
    for job in track_progress(jobs, len(jobs), "Labelling"):
        try:
            run_job(matter, job, labelled_set)
        except InputError as error:
            print_stderr(f"Error: {format_cli_error(error)}")
            failure_count += 1
    accepted, rejected = labelled_set.split_by_reliability()
    empty_count = list(labelled_set.read_manifest().values()).count(None)
    print_stderr(
        f"{output}: {len(accepted):,} to train on, {len(rejected):,} rejected as unreliable, "
        f"{empty_count:,} with no subject, {failure_count:,} failed"
    )
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main(command=label_subjects))
