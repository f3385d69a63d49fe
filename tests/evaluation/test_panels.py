import numpy as np
from helpers.datasets import write_dataset

from gridmatte.config import UNKNOWN
from gridmatte.data.datasets.evaluation_sets import find_eval_dataset
from gridmatte.evaluation.evaluator import EvalPrediction
from gridmatte.evaluation.panels import PanelRenderer


def predict_inverted_alpha(root):
    [sample] = find_eval_dataset(root).samples
    trimap, target = sample.load_annotations()
    return sample, EvalPrediction(trimap, 255 - target, target)


def test_error_map_covers_only_the_unknown_region(tmp_path):
    sample, result = predict_inverted_alpha(write_dataset(tmp_path, ["a"]))
    panels = PanelRenderer(sample, {"": result}).render_thumbnails(100)
    assert np.array_equal(panels["photo"], sample.load_image(result.target))
    assert np.array_equal(panels["truth"], result.target)
    brightness = panels["error"].max(2)
    assert brightness[result.trimap != UNKNOWN].max() < 10
    assert brightness[result.trimap == UNKNOWN].mean() > 200


def test_panels_are_downscaled_and_missing_image_is_black(tmp_path):
    sample, result = predict_inverted_alpha(
        write_dataset(tmp_path, ["a"], (None, "trimap", "alpha"))
    )
    panels = PanelRenderer(sample, {"": result}).render_thumbnails(32)
    assert [panel.shape[:2] for panel in panels.values()] == [(24, 32)] * 5
    assert not panels["photo"].any()
