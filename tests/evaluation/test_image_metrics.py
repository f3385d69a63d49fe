"""`gridmatte.compute_metrics`."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.image_files import load_image

from gridmatte import InputError, compute_metrics
from gridmatte.data.datasets.evaluation_samples import EvalSample
from gridmatte.evaluation.evaluator import make_model_predictor

VECTORS_DIRECTORY = Path(__file__).parents[1] / "fixtures/metric_vectors"
ROWS = list(csv.DictReader((VECTORS_DIRECTORY / "expected.csv").read_text().splitlines()))


def get_paths(case):
    return [VECTORS_DIRECTORY / case / f"{name}.png" for name in ("prediction", "alpha", "trimap")]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["case"])
def test_metrics_match_official_functions(row):
    scores = compute_metrics(*get_paths(row["case"]))
    expected = {name: float(row[name]) for name in ("sad", "mse", "grad", "conn")}
    assert scores._asdict() == pytest.approx(expected, rel=1e-4)


def test_every_input_type_gives_same_scores():
    paths = get_paths("small_disc")
    for convert in (
        Path.read_bytes,
        load_image,
        lambda path: load_image(path) / 255,
        lambda path: torch.tensor(load_image(path))[None, None] / 255,
    ):
        assert compute_metrics(*map(convert, paths)) == compute_metrics(*paths)


def test_matte_scores_equal_those_of_evaluate(matter, scene, tmp_path):
    photo, trimap, target = (tmp_path / f"{name}.png" for name in ("photo", "trimap", "alpha"))
    matter.predict(scene.image[::-1], trimap).save(target, alpha_only=True)
    sample = EvalSample("case", target, trimap, photo)
    expected = make_model_predictor(matter)(sample).compute_scores()
    assert expected.sad > 0
    matte = matter.predict(photo, trimap)
    for prediction in (matte, matte.alpha, matte.cutout()):
        assert compute_metrics(prediction, target, trimap) == expected


def test_invalid_argument_error_names_it(scene):
    alpha, trimap = scene.alpha, scene.trimap
    for arguments, pattern in (
        ((alpha[1:], alpha, trimap), "the prediction is 128x95, but the target is 128x96"),
        ((alpha, alpha, trimap[1:]), "the trimap is 128x95"),
        ((alpha, alpha, np.zeros_like(trimap)), "no unknown pixels"),
        ((alpha, alpha, trimap == 128), "no clear unknown area.*for subject.$"),
        ((alpha, alpha * 1.0, trimap), "the target must be"),
    ):
        with pytest.raises(InputError, match=pattern):
            compute_metrics(*arguments)
