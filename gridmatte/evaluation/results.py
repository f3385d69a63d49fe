"""The scores of one method on one set, and their JSON form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Literal, NamedTuple

from gridmatte.config import Guide
from gridmatte.core import metrics
from gridmatte.data.datasets.evaluation_samples import EvalDataset
from gridmatte.evaluation.evaluator import Predictor

_IOU_THRESHOLDS = 0.9, 0.95


class Method(NamedTuple):
    """One `--weights` or `--predictions` argument."""

    kind: Literal["weights", "predictions"]
    name: str


@dataclass(frozen=True)
class EvalResult:
    """`scores` holds one entry for each sample of `dataset`, in the same order."""

    data_directory: Path
    dataset: EvalDataset
    method: Method
    predict: Predictor
    scores: Sequence[metrics.Scores]
    guide: Guide = "trimap"
    ious: Sequence[float] = ()  # reported if `is_whole_image`

    @property
    def is_whole_image(self) -> bool:
        """Whether the scores cover every pixel, and not only the trimap's unknown region."""
        return self.guide != "trimap"

    @property
    def caveat(self) -> str | None:
        """The set's caveat, which applies only to scores over the trimap's unknown region."""
        return None if self.is_whole_image else self.dataset.caveat

    @property
    def set_name(self) -> str:
        return self.data_directory.resolve().name

    @property
    def mean(self) -> metrics.Scores:
        return metrics.average_scores(self.scores)

    @property
    def scores_by_name(self) -> dict[str, metrics.Scores]:
        return dict(zip((sample.name for sample in self.dataset.samples), self.scores, strict=True))

    def summarize_guide(self) -> str:
        """Return one line with the median SAD, and the numbers of samples above two IoUs."""
        counts = (f"over {t} in {sum(iou > t for iou in self.ious)}" for t in _IOU_THRESHOLDS)
        return (
            f"{self.method.name} with --guide {self.guide}, on whole images: median SAD "
            f"{median(scores.sad for scores in self.scores):.2f}, "
            f"IoU {' and '.join(counts)} of {len(self.ious)}"
        )

    def to_json(self) -> dict[str, Any]:
        images = [{"name": name, **s._asdict()} for name, s in self.scores_by_name.items()]
        record: dict[str, Any] = {"mean": self.mean._asdict(), "images": images}
        if self.is_whole_image:
            record["guide"] = self.guide
            for image, iou in zip(images, self.ious, strict=True):
                image["iou"] = iou
        elif self.dataset.is_comp1k or self.dataset.caveat:
            record["comparable"] = not self.dataset.caveat
        return record


def serialize_results(results: Sequence[EvalResult]) -> dict[str, Any]:
    """Return the document that `evaluate --json` prints."""
    if len(results) == 1:
        return results[0].to_json()
    return {
        "results": [
            {"data": str(r.data_directory), r.method.kind: r.method.name, **r.to_json()}
            for r in results
        ]
    }
