"""Predictors for evaluation: a model, or the alpha files that any tool wrote."""

import filecmp
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from gridmatte.config import UNKNOWN, Guide
from gridmatte.core.metrics import Scores, compute_metrics
from gridmatte.data.datasets.evaluation_samples import EvalDataset
from gridmatte.data.datasets.inventory import describe_unused
from gridmatte.errors import DataError, InputError, NoSubjectError
from gridmatte.evaluation.guides import simulate_inputs
from gridmatte.io.annotations import extract_alpha
from gridmatte.io.decode import read_image
from gridmatte.io.files import StemIndex
from gridmatte.ops.dtypes import float_to_uint8
lazy from gridmatte.inference.predictor import Matter


class EvalSampleLike(Protocol):
    """The interface of `EvalSample`, which samples generated in memory also implement."""

    @property
    def name(self) -> str: ...
    def load_annotations(self) -> tuple[np.ndarray, np.ndarray]: ...
    def load_image(self, alpha: np.ndarray) -> np.ndarray: ...


class EvalPrediction(NamedTuple):
    """The trimap, the predicted alpha and the ground truth of one sample, all uint8 (H, W)."""

    trimap: np.ndarray
    prediction: np.ndarray
    target: np.ndarray

    def compute_scores(self) -> Scores:
        return compute_metrics(self.prediction, self.target, self.trimap == UNKNOWN)

    def compute_iou(self) -> float:
        """Return the intersection over union of the pixels whose alpha is above one half."""
        prediction, target = self.prediction > 127, self.target > 127
        union = np.count_nonzero(prediction | target)
        return float(np.count_nonzero(prediction & target) / union) if union else 1.0


type Predictor = Callable[[EvalSampleLike], EvalPrediction]


def make_model_predictor(matter: Matter, guide: Guide = "trimap") -> Predictor:
    """Return a predictor that runs `matter` with `guide`, and rounds its alpha to 8 bits."""

    def predict(sample: EvalSampleLike) -> EvalPrediction:
        trimap, target = sample.load_annotations()
        image = sample.load_image(target)
        try:
            if guide == "trimap":
                prediction = matter.predict_alpha(image, trimap)
            else:
                prediction = matter.predict_inputs(simulate_inputs(guide, image, target)).alpha
        except NoSubjectError:
            prediction = np.zeros(target.shape, np.float32)
        return EvalPrediction(trimap, float_to_uint8(prediction), target)

    return predict


def select_scored_region(predict: Predictor, guide: Guide) -> Predictor:
    """Return `predict`, with an all-unknown trimap in its results unless `guide` is the trimap."""

    def predict_whole_image(sample: EvalSampleLike) -> EvalPrediction:
        result = predict(sample)
        return result._replace(trimap=np.full_like(result.trimap, UNKNOWN))

    return predict if guide == "trimap" else predict_whole_image


def _find_predictions(directory: Path, samples: Sequence[EvalSampleLike]) -> dict[str, Path]:
    """Return the file in `directory` for each sample name, `[prefix/]stem`, or raise DataError."""
    parts = {sample.name: sample.name.rpartition("/") for sample in samples}
    prefixes = {prefix for prefix, _, _ in parts.values()}
    indexes = {prefix: StemIndex(directory / prefix) for prefix in prefixes}
    missing = [name for name, (prefix, _, stem) in parts.items() if stem not in indexes[prefix]]
    if missing:
        suffix = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        raise DataError(f"{directory} has no prediction for {missing[0]}{suffix}")
    return {name: indexes[prefix][stem] for name, (prefix, _, stem) in parts.items()}


def make_file_predictors(
    directory: Path, datasets: Mapping[Path, EvalDataset]
) -> tuple[dict[Path, Predictor], list[str]]:
    """Return a predictor for each key of `datasets`, and lines that list the unused files.

    With several sets, a subdirectory named after a set contains that set's predictions.
    """
    predictors: dict[Path, Predictor] = {}
    target_by_prediction: dict[Path, Path] = {}
    for data_directory, dataset in datasets.items():
        subdirectory = directory / Path(os.path.abspath(data_directory)).name
        has_subdirectory = len(datasets) > 1 and subdirectory.is_dir()
        paths = _find_predictions(subdirectory if has_subdirectory else directory, dataset.samples)
        for sample in dataset.samples:
            path, target = paths[sample.name], sample.alpha_path
            first_target = target_by_prediction.setdefault(path, target)
            if first_target != target and not filecmp.cmp(first_target, target, shallow=False):
                raise DataError(
                    f"{path} matches both {first_target} and {target}: "
                    "put each set's predictions in a subdirectory named after the set"
                )
        predictors[data_directory] = partial(_read_prediction, paths)
    return predictors, describe_unused(directory, target_by_prediction, "named after no case")


def _read_prediction(paths: Mapping[str, Path], sample: EvalSampleLike) -> EvalPrediction:
    """Read the predicted alpha unmodified: known pixels are not set from the trimap."""
    trimap, target = sample.load_annotations()
    image = read_image(paths[sample.name])
    if image.pixels.shape[:2] != target.shape:
        height, width = target.shape
        raise InputError(
            f"{image.name} is {image.size_text}, but its ground-truth alpha is {width}x{height}"
        )
    return EvalPrediction(trimap, extract_alpha(image), target)
