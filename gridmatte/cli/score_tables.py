"""Print the results of `gridmatte evaluate` as tables."""

from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table

from gridmatte.cli.common import escape_unprintable
from gridmatte.core.metrics import COLUMN_HEADERS, format_scores
from gridmatte.evaluation.baselines import COMP1K_SCORES
from gridmatte.evaluation.comparison import Comparison

_MIN_NAME_WIDTH, _NUMBER_WIDTH, _COLUMN_GAP = 20, 9, 3

type Row = Sequence[str]  # a name, followed by formatted numbers


def _print_table(headers: Row, rows: Iterable[Row], mean_rows: Iterable[Row] = ()) -> None:
    columns = (Column(header, justify="right", no_wrap=True) for header in headers[1:])
    name_column = Column(escape_unprintable(headers[0]), overflow="fold")
    table = Table(name_column, *columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(escape_unprintable, row))
    table.add_section()
    for row in mean_rows:
        table.add_row(*map(escape_unprintable, row), style="bold")
    console = Console(markup=False, emoji=False, highlight=False)
    # Rich truncates the numbers of a table that is wider than the console.
    minimum_width = sum(max(len(header), _NUMBER_WIDTH) + _COLUMN_GAP for header in headers[1:])
    available_width = console.width if console.is_terminal else 200
    console.width = max(available_width, _MIN_NAME_WIDTH + minimum_width)
    console.print(table)


def _print_sample_differences(comparison: Comparison) -> None:
    rows = (
        [sample.name, *(texts[0] for _, texts in comparison.tabulate_sample(index))]
        for index, sample in enumerate(comparison.baseline.dataset.samples)
    )
    _print_table([COLUMN_HEADERS[0], *comparison.column_labels], rows)


def print_comparison(comparison: Comparison, title: str) -> None:
    """Print each sample's scores and each method's mean, with `title` above the means.

    On Composition-1k, the published results replace the samples.
    """
    baseline, results = comparison.baseline, comparison.results
    is_benchmark = baseline.dataset.is_comp1k and not baseline.is_whole_image
    suffix = " (not comparable)" if is_benchmark and baseline.caveat else ""
    scores_by_name = {}
    if is_benchmark:
        scores_by_name = {f"{name} (published)": scores for name, scores in COMP1K_SCORES.items()}
    elif len(results) == 1:
        scores_by_name = baseline.scores_by_name
    else:
        _print_sample_differences(comparison)
    if len(results) == 1:
        names = ["This run" if is_benchmark else f"Mean of {len(baseline.scores)}"]
    else:
        names = [f"{label}: --{r.method.kind} {r.method.name}" for label, r in results.items()]
    _print_table(
        [title, *COLUMN_HEADERS],
        ([name, *format_scores(scores)] for name, scores in scores_by_name.items()),
        (
            [name + suffix, *format_scores(result.mean)]
            for name, result in zip(names, results.values(), strict=True)
        ),
    )
    for label, result in results.items():
        if result.is_whole_image:
            click.echo(escape_unprintable(result.summarize_guide()))
        if result is not baseline:
            lower_count, higher_count = comparison.count_sad_changes(result)
            click.echo(
                f"{label} has a lower SAD than A in {lower_count} of {len(result.scores)}, "
                f"and a higher one in {higher_count}."
            )
