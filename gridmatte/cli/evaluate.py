"""The `gridmatte evaluate` command."""

import json
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import get_args

import click

from gridmatte.cli import common
from gridmatte.cli.common import PATH_TYPE, escape_unprintable, print_stderr
from gridmatte.cli.progress import track_progress
from gridmatte.config import Guide
from gridmatte.runtime import distributed
lazy from gridmatte.cli.score_tables import print_comparison
lazy from gridmatte.data.datasets.evaluation_samples import EvalDataset
lazy from gridmatte.data.datasets.evaluation_sets import find_eval_dataset
lazy from gridmatte.data.datasets.inventory import format_count
lazy from gridmatte.evaluation import evaluator
lazy from gridmatte.evaluation.comparison import group_results
lazy from gridmatte.evaluation.report import write_report
lazy from gridmatte.evaluation.results import EvalResult, Method, serialize_results


def _print_results(results: Sequence[EvalResult], as_json: bool) -> None:
    """Print JSON, or the tables of each set. With JSON, the caveats go to stderr."""
    if as_json:
        click.echo(json.dumps(serialize_results(results), indent=2))
    for comparison in group_results(results):
        title = str(comparison.baseline.data_directory) if len(results) > 1 else ""
        if not as_json:
            print_comparison(comparison, title)
        if caveat := comparison.baseline.caveat:
            prefix = f"The scores on {escape_unprintable(title)}" if title else "These scores"
            click.echo(f"{prefix} are {caveat}.", err=as_json)


def _make_predictors(
    datasets: Mapping[Path, EvalDataset],
    weights: Sequence[str],
    prediction_directories: Sequence[Path],
    device: str,
    guide: Guide,
) -> tuple[dict[Method, dict[Path, evaluator.Predictor]], list[str]]:
    """Return a predictor for each method and set, and lines that list the unused predictions."""
    predictors: dict[Method, dict[Path, evaluator.Predictor]] = {}
    skipped_lines = []
    for name in dict.fromkeys(weights):
        predict = evaluator.make_model_predictor(common.load_matter(name, device), guide)
        predictors[Method("weights", name)] = dict.fromkeys(datasets, predict)
    for directory in dict.fromkeys(prediction_directories):
        file_predictors, lines = evaluator.make_file_predictors(directory, datasets)
        predictors[Method("predictions", str(directory))] = file_predictors
        skipped_lines += lines
    for by_directory in predictors.values():
        for directory, predict in by_directory.items():
            by_directory[directory] = evaluator.select_scored_region(predict, guide)
    return predictors, skipped_lines


def _score_datasets(
    datasets: Mapping[Path, EvalDataset],
    predictors: Mapping[Method, Mapping[Path, evaluator.Predictor]],
    guide: Guide,
) -> list[EvalResult]:
    """Score every method on every set, sharding the samples across the ranks."""
    pairs = [(directory, method) for directory in datasets for method in predictors]
    jobs = [(predictors[m][d], sample) for d, m in pairs for sample in datasets[d].samples]
    local_jobs = distributed.shard_items(jobs)
    tracked_jobs = track_progress(local_jobs, len(local_jobs), "Scoring")
    predictions = (predict(sample) for predict, sample in tracked_jobs)
    local_scores = [(result.compute_scores(), result.compute_iou()) for result in predictions]
    with distributed.process_group():
        scores = iter(distributed.gather_shards(local_scores))
    results = []
    for directory, method in pairs:
        dataset, predict = datasets[directory], predictors[method][directory]
        dataset_scores, ious = zip(*islice(scores, len(dataset.samples)), strict=True)
        results.append(EvalResult(directory, dataset, method, predict, dataset_scores, guide, ious))
    return results


@click.command()
@click.option(
    "--data",
    type=PATH_TYPE,
    multiple=True,
    help="A set with image/, trimap/ and alpha/, or a known layout. May be repeated.",
)
@click.option(
    "--set",
    "benchmark",
    type=click.Choice(["comp1k"]),
    help="Composition-1k, from --data or ./adobe, beside the published results.",
)
@click.option(
    "--backgrounds",
    type=PATH_TYPE,
    multiple=True,  # so that a second one is an error, and does not replace the first
    help="Pascal VOC, for a set that stores foregrounds.",
)
@click.option(
    "--predictions",
    type=PATH_TYPE,
    multiple=True,
    help="Score the mattes in this directory. May be repeated.",
)
@click.option(
    "--guide",
    type=click.Choice(get_args(Guide)),
    default="trimap",
    help="What the model gets beside the photo. All but the trimap are made from true alpha, and "
    "are scored on the whole image.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
@click.option(
    "--report",
    type=PATH_TYPE,
    help="Write an HTML page with sortable scores and crops of the worst areas.",
)
@click.option(
    "--weights",
    multiple=True,
    metavar="NAME|PATH|hf://...",
    help="Score these weights. May be repeated. With no --predictions, the default is 'default'.",
)
@common.device_option
def evaluate(
    data: tuple[Path, ...],
    benchmark: str | None,
    backgrounds: tuple[Path, ...],
    predictions: tuple[Path, ...],
    guide: Guide,
    as_json: bool,
    report: Path | None,
    weights: tuple[str, ...],
    device: str,
) -> None:
    """Score mattes against true alpha with the official SAD, MSE, Grad and Conn.

    \b
    Examples:
      gridmatte evaluate --data my-set/ --report report.html
      gridmatte evaluate --data my-set/ --predictions mattes/ --json
      gridmatte evaluate --data my-set/ --guide auto
      gridmatte evaluate --data a/ --data b/ --weights default --weights runs/mine
      gridmatte evaluate --set comp1k --weights runs/paper/best
    """
    if not (data or benchmark):
        raise click.UsageError("give --data or --set")
    if len(backgrounds) > 1:
        raise click.UsageError(f"give --backgrounds once, got {len(backgrounds)} values")
    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise click.UsageError(f"--report must name an .html file, got {report}")

    weights = weights or (() if predictions else ("default",))
    other_inputs = [*data, *predictions, *map(Path, weights)]
    datasets = {
        directory: find_eval_dataset(
            directory,
            backgrounds[0] if backgrounds else None,
            comp1k=bool(benchmark),
            require_images=bool(weights),
            other_inputs=[path for path in other_inputs if path != directory],
        )
        for directory in data or [Path("adobe")]
    }
    predictors, skipped_predictions = _make_predictors(
        datasets, weights, predictions, device, guide
    )
    results = _score_datasets(datasets, predictors, guide)
    if distributed.get_rank():
        return
    _print_results(results, as_json)
    skipped_lines = [line for dataset in datasets.values() for line in dataset.skipped_lines]
    if skipped_lines := skipped_lines + skipped_predictions:
        sample_count = sum(len(dataset.samples) for dataset in datasets.values())
        print_stderr(f"Scored {format_count(sample_count, 'case')}")
        for line in skipped_lines:
            print_stderr(line)
    if report:
        write_report(report, results)
