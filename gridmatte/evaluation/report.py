"""A self-contained HTML report: sortable tables of scores, and panels of the worst samples."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gridmatte.core.metrics import COLUMN_HEADERS, format_scores
from gridmatte.evaluation.comparison import (
    Comparison,
    format_differences,
    group_results,
    subtract_scores,
)
from gridmatte.evaluation.crops import find_worst_crops
from gridmatte.evaluation.panels import PanelRenderer
from gridmatte.evaluation.results import EvalResult
from gridmatte.io.html import encode_data_url, write_page

_MAX_CROPS_PER_SET = 100  # limits the number of samples with panels, and so the page's size
_MIN_CROPS_PER_SAMPLE = 2
_THUMBNAIL_SIZE = 520


def _encode_pixels(pixels: np.ndarray, image_format: str) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, quality=85)
    return encode_data_url(buffer.getvalue(), image_format)


def _render_sample(comparison: Comparison, sample_index: int, crop_count: int) -> dict[str, Any]:
    """Predict a sample again, so that scoring does not need to keep any arrays."""
    sample, results = comparison.baseline.dataset.samples[sample_index], comparison.results
    predictions = {
        f"{label} " if len(results) > 1 else "": result.predict(sample)
        for label, result in results.items()
    }
    renderer = PanelRenderer(sample, predictions)
    crops = find_worst_crops(list(renderer.errors.values()), crop_count)
    return {
        "index": sample_index,
        "name": sample.name,
        "shape": renderer.shape,
        "thumbnails": renderer.render_thumbnails(_THUMBNAIL_SIZE),
        # A copy, because a view would keep the full-resolution array in memory.
        "crops": {
            crop: {caption: pixels.copy() for caption, pixels in renderer.render_crop(crop).items()}
            for crop in crops
        },
    }


def _build_section(comparison: Comparison) -> dict[str, Any]:
    crop_count = max(_MIN_CROPS_PER_SAMPLE, len(comparison.results))
    panel_indices = comparison.select_samples(max(1, _MAX_CROPS_PER_SET // crop_count))
    return {
        "comparison": comparison,
        "row_indices": comparison.select_samples(len(comparison.baseline.scores)),
        "panel_indices": panel_indices,
        "samples": (_render_sample(comparison, index, crop_count) for index in panel_indices),
    }


def _build_summary_rows(comparisons: Sequence[Comparison]) -> Iterator[dict[str, Any]]:
    for comparison in comparisons:
        for label, result in comparison.results.items():
            difference = subtract_scores(result.mean, comparison.baseline.mean)
            yield {
                "label": label,
                "result": result,
                "sad_difference": (difference.sad, format_differences(difference)[0]),
                "sad_change_counts": comparison.count_sad_changes(result),
            }


def write_report(path: Path, results: Sequence[EvalResult]) -> None:
    """Write a table of the means of `results`, and a section for each set."""
    comparisons = group_results(results)
    write_page(
        path,
        __package__,
        "report.html",
        summary_rows=list(_build_summary_rows(comparisons)),
        sections=list(map(_build_section, comparisons)),
        has_several_methods=len(results) > len(comparisons),
        column_headers=COLUMN_HEADERS,
        format_scores=format_scores,
        encode_data_url=_encode_pixels,
    )
