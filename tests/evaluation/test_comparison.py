from pathlib import Path

from gridmatte.core.metrics import Scores
from gridmatte.evaluation.comparison import format_differences, group_results
from gridmatte.evaluation.results import EvalResult


def build_comparison(*sad_lists):
    results = [
        EvalResult(Path("set"), None, None, None, [Scores(sad, 0, 0, 0) for sad in sads])
        for sads in sad_lists
    ]
    [comparison] = group_results(results)
    return comparison


def test_differences_refer_to_the_first_method():
    comparison = build_comparison([2, 2, 2], [1, 2, 3], [5, 0, 0])
    sads = [texts[0] for _, texts in comparison.tabulate_sample(0)]
    assert comparison.column_labels == ["A", "B", "C", "B - A", "C - A"]
    assert sads == ["2.000", "1.000", "5.000", "-1.000", "+3.000"]
    counts = [comparison.count_sad_changes(result) for result in comparison.results.values()]
    assert counts == [(0, 0), (1, 1), (2, 1)]


def test_difference_that_rounds_to_zero_has_no_sign():
    assert format_differences(Scores(-1e-9, 1e-9, 0, 1)) == ["0.000", "0.00000", "0.000", "+1.000"]


def test_selection_includes_highest_sad_and_largest_difference():
    assert build_comparison([1, 8, 9, 7], [5, 8, 9, 7]).select_samples(2) == [2, 0]
    assert build_comparison([1, 8, 9, 7]).select_samples(3) == [2, 1, 3]


def test_labels_are_unique_beyond_the_alphabet():
    assert len(build_comparison(*[[1]] * 60).results) == 60
