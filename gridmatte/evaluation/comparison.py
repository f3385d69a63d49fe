"""Compare the results of several methods on one set, sample by sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from string import ascii_uppercase

from gridmatte.core.metrics import Scores, format_scores
from gridmatte.evaluation.results import EvalResult


@dataclass(frozen=True)
class Comparison:
    """The results of one or more methods on one set, by label: "A", "B" and so on."""

    results: dict[str, EvalResult]

    @property
    def baseline(self) -> EvalResult:
        """The first result, to which the differences refer."""
        return self.results["A"]

    @property
    def column_labels(self) -> list[str]:
        """The labels of the methods, followed by those of their differences from the baseline."""
        labels = list(self.results)
        return labels + [f"{label} - A" for label in labels[1:]]

    def tabulate_sample(self, sample_index: int) -> list[tuple[Scores, list[str]]]:
        """Return a sample's values and formatted values, for each of `column_labels`."""
        scores = [result.scores[sample_index] for result in self.results.values()]
        differences = [subtract_scores(other, scores[0]) for other in scores[1:]]
        return [(values, format_scores(values)) for values in scores] + [
            (values, format_differences(values)) for values in differences
        ]

    def count_sad_changes(self, result: EvalResult) -> tuple[int, int]:
        """Return the numbers of samples whose SAD is lower and higher than the baseline's."""
        pairs = list(zip(result.scores, self.baseline.scores, strict=True))
        return sum(a.sad < b.sad for a, b in pairs), sum(a.sad > b.sad for a, b in pairs)

    def select_samples(self, max_count: int) -> list[int]:
        """Return up to `max_count` sample indices, in order of decreasing maximum SAD.

        Half are those with the highest SAD, and the rest those whose SAD varies most by method.
        """
        score_lists = (result.scores for result in self.results.values())
        sads = [[scores.sad for scores in sample] for sample in zip(*score_lists, strict=True)]
        indices = sorted(range(len(sads)), key=lambda index: -max(sads[index]))
        worst, others = indices[: max_count // 2], indices[max_count // 2 :]
        others.sort(key=lambda index: min(sads[index]) - max(sads[index]))
        selected = {*worst, *others[: max_count - len(worst)]}
        return [index for index in indices if index in selected]


def subtract_scores(scores: Scores, baseline: Scores) -> Scores:
    return Scores(*(a - b for a, b in zip(scores, baseline, strict=True)))


def format_differences(differences: Scores) -> list[str]:
    """Format `differences` as `format_scores` does, with a sign unless they round to zero."""
    return [
        f"+{text}" if float(text) > 0 else text if float(text) else text.removeprefix("-")
        for text in format_scores(differences)
    ]


def _format_label(method_index: int) -> str:
    """Return "A" to "Z" for the first 26 methods, and then "A1", "B1" and so on."""
    suffix, letter_index = divmod(method_index, len(ascii_uppercase))
    return f"{ascii_uppercase[letter_index]}{suffix or ''}"


def group_results(results: Sequence[EvalResult]) -> list[Comparison]:
    """Return a comparison for each set of `results`, which must be ordered by set."""
    return [
        Comparison({_format_label(index): result for index, result in enumerate(group)})
        for _, group in groupby(results, lambda result: result.data_directory)
    ]
