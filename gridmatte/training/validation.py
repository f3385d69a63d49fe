"""Score weights during a run, through the same inference path as `apply`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from gridmatte.core.metrics import Scores, average_scores
from gridmatte.data.augmentation.trimaps import trimap_to_uint8
from gridmatte.data.datasets.evaluation_sets import find_eval_dataset
from gridmatte.data.datasets.foregrounds import ForegroundDataset
from gridmatte.data.datasets.inventory import format_count
from gridmatte.data.sample_generation import AugmentedSampleGenerator, Sample
from gridmatte.errors import DataError
from gridmatte.evaluation.evaluator import EvalSampleLike, make_model_predictor
from gridmatte.evaluation.panels import PanelRenderer, concatenate_panels
from gridmatte.inference.backends.grid import GridBackend
from gridmatte.inference.predictor import Matter
from gridmatte.ops.dtypes import float_to_uint8
from gridmatte.serialization.weights import Weights

_GENERATED_SAMPLE_COUNT = 24
_GENERATED_SAMPLE_SIZE = 320
_GENERATED_SAMPLE_SEED = (2**32 - 1, 2**31)  # no rank is this high, so no run trains on these
_PREVIEW_ROW_COUNT = 6
_PREVIEW_PANEL_SIZE = 256
_PREVIEW_ROW_GAP = 4

type ValidationSets = dict[str, Sequence[EvalSampleLike]]


@dataclass(frozen=True)
class GeneratedEvalSample:
    """A generated training sample as an `EvalSampleLike`, whose arrays are uint8."""

    name: str
    sample: Sample

    def load_annotations(self) -> tuple[np.ndarray, np.ndarray]:
        return trimap_to_uint8(self.sample.trimap), float_to_uint8(self.sample.alpha)

    def load_image(self, alpha: np.ndarray) -> np.ndarray:
        return float_to_uint8(self.sample.image)


def generate_validation_sets(
    holdouts: Sequence[ForegroundDataset], background_paths: Sequence[Path]
) -> ValidationSets:
    """Return one set of fixed samples from the foregrounds that are held out of training."""
    if not holdouts:
        raise DataError("there are too few subjects to hold one out: give --validation")
    generate_sample = AugmentedSampleGenerator(
        holdouts, [1] * len(holdouts), background_paths, _GENERATED_SAMPLE_SEED
    )
    samples = [
        GeneratedEvalSample(str(index), generate_sample(10 * index, _GENERATED_SAMPLE_SIZE))
        for index in range(_GENERATED_SAMPLE_COUNT)
    ]
    return {"held-out": samples}


def load_validation_sets(
    directories: Sequence[str], training_datasets: Sequence[ForegroundDataset]
) -> tuple[ValidationSets, list[str]]:
    """Return the sets in `directories`, and lines that report what was found and skipped.

    Decode each sample once to verify it. Raise DataError for a published test set, or for an image
    that is also in `training_datasets`.
    """
    training_paths = {
        record.image_path.resolve() for dataset in training_datasets for record in dataset.records
    }
    sets: ValidationSets = {}
    summary: list[str] = []
    for directory in map(Path, directories):
        dataset = find_eval_dataset(directory, require_images=False)
        if reason := dataset.split.describe_test_set():
            raise DataError(f"{dataset.split.directory} {reason}, which must not guide training")
        for sample in dataset.samples:
            sample.load_image(sample.load_annotations()[1])
            if sample.image_path and sample.image_path.resolve() in training_paths:
                raise DataError(f"{sample.image_path} is in both --data and --validation")
        name = f"{directory.name}-{len(sets)}" if directory.name in sets else directory.name
        sets[name] = dataset.samples
        count = format_count(len(dataset.samples), "validation case")
        summary += [f"Found {count} in {dataset.split.directory}", *dataset.skipped_lines]
    return sets, summary


def validate_weights(
    weights: Weights, sets: ValidationSets, device: torch.device
) -> tuple[dict[str, Scores], np.ndarray]:
    """Return each set's mean scores, and a uint8 RGB preview (H, W, 3) of its first samples."""
    predict = make_model_predictor(Matter(GridBackend(weights.to_module(), device), device))
    mean_scores, preview_rows = {}, []
    for name, samples in sets.items():
        scores = []
        for index, sample in enumerate(samples):
            prediction = predict(sample)
            scores.append(prediction.compute_scores())
            if index < max(1, _PREVIEW_ROW_COUNT // len(sets)):
                panels = PanelRenderer(sample, {"": prediction}).render_thumbnails(
                    _PREVIEW_PANEL_SIZE
                )
                row = concatenate_panels(panels)
                padding = len(panels) * _PREVIEW_PANEL_SIZE - row.shape[1]
                preview_rows.append(
                    cv2.copyMakeBorder(row, 0, _PREVIEW_ROW_GAP, 0, padding, cv2.BORDER_CONSTANT)
                )
        mean_scores[name] = average_scores(scores)
    return mean_scores, np.vstack(preview_rows)
