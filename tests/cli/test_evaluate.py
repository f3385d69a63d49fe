import json
import os
import re
import shutil

import numpy as np
import pytest
from helpers.datasets import (
    write_adobe_dataset,
    write_dataset,
)
from helpers.image_files import load_image, save_image
from helpers.processes import run_process
from helpers.scenes import make_disc_scene

from gridmatte.data.datasets import evaluation_samples
from gridmatte.data.datasets.evaluation_sets import find_eval_dataset


def get_stdout(result):
    assert result.status == 0, result.err
    return result.out


def parse_json(result):
    return json.loads(get_stdout(result))


def get_sample_names(result):
    return [image["name"] for image in parse_json(result)["images"]]


def test_model_scores_match_its_saved_predictions(cli, tmp_path):
    write_dataset(tmp_path)
    direct = parse_json(cli("evaluate", "--data", ".", "--json"))
    assert list(direct) == ["mean", "images"]
    assert direct["mean"]["sad"] == pytest.approx(np.mean([i["sad"] for i in direct["images"]]))
    for extra in ([], ["--alpha-only"]):
        output = f"out{len(extra)}"
        assert cli("apply", "image", "--trimap", "trimap", "-o", output, *extra).status == 0
        saved = parse_json(cli("evaluate", "--data", ".", "--predictions", output, "--json"))
        assert saved["mean"] == pytest.approx(direct["mean"], rel=0.02)
    assert re.search(r"SAD \(÷1000\).*Mean of 3", get_stdout(cli("evaluate", "--data", ".")), re.S)


def test_predictions_are_scored_unmodified_with_any_gray_as_unknown(cli, tmp_path):
    scene = make_disc_scene()
    write_dataset(tmp_path, ["a"])
    save_image(tmp_path / "trimap/a.png", np.where(scene.trimap == 128, 102, scene.trimap))
    save_image(tmp_path / "predictions/a.png", np.zeros_like(scene.alpha))
    result = parse_json(cli("evaluate", "--data", ".", "--predictions", "predictions", "--json"))
    assert result["mean"]["sad"] == pytest.approx(scene.alpha[scene.trimap == 128].sum() / 255e3)


def test_missing_or_wrongly_sized_file_is_an_error(cli, tmp_path):
    write_dataset(tmp_path)
    shutil.copytree("alpha", "predictions")
    shutil.copy("alpha/a.png", "predictions/b.png")
    cli("evaluate", "--data", ".", "--predictions", "predictions").assert_error(
        "b.png", "64x48", "64x49"
    )
    os.remove("predictions/b.png")
    cli("evaluate", "--data", ".", "--predictions", "predictions").assert_error(
        "no prediction for b"
    )
    os.remove("alpha/c.png")
    cli("evaluate", "--data", ".").assert_error("alpha", "c.*")


@pytest.mark.parametrize(
    ("split", "subdirectories"),
    [
        ("", ("original", "trimap", "mask")),
        ("validation", ("original", "trimap", "mask")),
        ("validation/P3M-500-P", ("blurred_image", "trimap", "mask")),
        ("", ("original_image", "trimap", "mask")),
        ("", ("merged", "trimaps", "alpha_copy")),
    ],
)
def test_known_layout_scores_its_holdout_split(cli, tmp_path, split, subdirectories):
    write_dataset(tmp_path / "set" / split, ["a", "b"], subdirectories)
    write_dataset(tmp_path / "set/train", ["never"], subdirectories)
    assert get_sample_names(cli("evaluate", "--data", "set", "--json")) == ["a", "b"]


def test_directory_with_two_sets_is_an_error(cli, tmp_path):
    write_dataset(tmp_path / "P3M-500-P")
    write_dataset(tmp_path / "P3M-500-NP")
    cli("evaluate", "--data", ".").assert_error("P3M-500-P", "P3M-500-NP")


def test_alphamatting_layout_scores_both_trimaps(cli, tmp_path):
    for n in (1, 2):
        write_dataset(
            tmp_path,
            ["GT01"],
            ("input_training_lowres", f"trimap_training_lowres/Trimap{n}", "gt_training_lowres"),
        )
    assert get_sample_names(cli("evaluate", "--data", ".", "--json")) == [
        "Trimap1/GT01",
        "Trimap2/GT01",
    ]


def test_distinctions_uses_generated_trimaps_and_is_not_comparable(
    cli, tmp_path, tiny_weights_directory
):
    write_dataset(tmp_path / "D/Test", ["a"], ("FG", None, "GT"))
    write_dataset(tmp_path / "D/Train", ["b"], ("FG", None, "GT"))
    write_dataset(tmp_path / "voc", ["x", "y"])
    (tmp_path / "D/Test/fg_test.txt").write_bytes(b"a.png\r\n")
    (tmp_path / "D/Test/bg_test.txt").write_bytes(b"y.png\r\nx.png\r\n" * 10)
    cli("evaluate", "--data", "D").assert_error("--backgrounds")
    result = parse_json(
        cli(
            "evaluate",
            "--data",
            "D",
            "--backgrounds",
            "voc/image",
            "--weights",
            tiny_weights_directory,
            "--json",
        )
    )
    assert (len(result["images"]), result["comparable"]) == (20, False)


@pytest.mark.parametrize("alpha_directory", ["alpha_copy", "alpha"])
def test_prepared_comp1k_matches_raw_comp1k(cli, tmp_path, tiny_weights_directory, alpha_directory):
    for sample in find_eval_dataset(write_adobe_dataset(tmp_path / "adobe"), comp1k=True).samples:
        trimap, alpha = sample.load_annotations()
        save_image(tmp_path / f"prepared/merged/{sample.name}.png", sample.load_image(alpha))
        save_image(tmp_path / f"prepared/trimaps/{sample.name}.png", trimap)
        alpha_stem = sample.alpha_path.stem if alpha_directory == "alpha" else sample.name
        save_image(tmp_path / "prepared" / alpha_directory / f"{alpha_stem}.png", alpha)
    arguments = ("evaluate", "--set", "comp1k", "--json", "--weights", tiny_weights_directory)
    raw, prepared = parse_json(cli(*arguments)), parse_json(cli(*arguments, "--data", "prepared"))
    assert sorted(map(str, raw["images"])) == sorted(map(str, prepared["images"]))


def test_partial_comp1k_is_not_comparable_and_keeps_its_backgrounds(
    cli, tmp_path, tiny_weights_directory, monkeypatch
):
    root = write_adobe_dataset(tmp_path / "adobe")
    monkeypatch.setattr(evaluation_samples, "COMP1K_SAMPLE_COUNT", 40)
    table = get_stdout(cli("evaluate", "--set", "comp1k", "--weights", tiny_weights_directory))
    assert "51.4" in table and "This run" in table and "not comparable" not in table
    samples = find_eval_dataset(root, comp1k=True).samples
    samples[0].image_path.unlink()
    assert find_eval_dataset(root, comp1k=True).samples == samples[20:]
    result = cli("evaluate", "--set", "comp1k", "--weights", tiny_weights_directory)
    assert "not comparable" in get_stdout(result)
    assert "Scored 20 cases" in result.err and "Skipped 20 in" in result.err


def test_missing_comp1k_error_lists_the_required_downloads(cli, tmp_path):
    cli("evaluate", "--set", "comp1k").assert_error("Adobe", "Combined_Dataset", "VOC")
    write_adobe_dataset(tmp_path / "adobe")
    shutil.rmtree("VOCdevkit")
    cli("evaluate", "--set", "comp1k").assert_error("VOC 2012", "--backgrounds")


def test_report_is_self_contained_sorted_by_sad_and_escaped(cli, tmp_path):
    write_dataset(tmp_path, ["a", "z<img src=x onerror=alert(1)>[bold]"])
    shutil.copytree("alpha", "predictions")
    worst_path = max((tmp_path / "predictions").iterdir())
    save_image(worst_path, 255 - load_image(worst_path))
    assert "[bold]" in get_stdout(
        cli("evaluate", "--data", ".", "--predictions", "predictions", "--report", "r.html")
    )
    html = (tmp_path / "r.html").read_text()
    assert re.findall("<h2>(.)", html)[:2] == ["z", "a"]
    assert re.findall('<img src="?(.{4})', html) == ["data"] * 15  # 10 thumbnails and a crop


def test_two_ranks_match_one_process(cli, tmp_path, tiny_weights_directory):
    write_dataset(tmp_path)
    arguments = ("evaluate", "--data", ".", "--json", "--weights", tiny_weights_directory)
    process = run_process(*arguments, world_size=2)
    assert process.returncode == 0, process.stderr
    sharded, expected = json.loads(process.stdout), parse_json(cli(*arguments))
    for first, second in zip(sharded["images"], expected["images"], strict=True):
        assert first.pop("name") == second.pop("name")
        assert first == pytest.approx(second, rel=1e-3)


def test_sample_without_unknown_pixels_is_an_error(cli, tmp_path):
    write_dataset(tmp_path, ["a"])
    arguments = ("evaluate", "--data", ".", "--predictions", "alpha")
    for level in (0, 255):
        save_image(tmp_path / "trimap/a.png", np.full((48, 64), level, np.uint8))
        cli(*arguments).assert_error("trimap/a.png")
    shutil.rmtree("trimap")
    save_image(tmp_path / "alpha/a.png", np.zeros((48, 64), np.uint8))
    cli(*arguments).assert_error("alpha/a.png", "no unknown")


def test_gray_alpha_saved_as_rgba_is_read_by_gray_values(cli, tmp_path):
    write_dataset(tmp_path, ["a"])
    shutil.copytree("alpha", "predictions")
    alpha = load_image("alpha/a.png")
    file_alpha = np.full_like(alpha, 255)
    file_alpha[0, 0] = 254
    save_image(tmp_path / "alpha/a.png", np.dstack([alpha, alpha, alpha, file_alpha]))
    result = parse_json(cli("evaluate", "--data", ".", "--predictions", "predictions", "--json"))
    assert result["mean"]["sad"] == 0


def test_every_method_is_scored_on_every_set(cli, tmp_path, tiny_weights_directory):
    for name, stems in (("first", ["a"]), ("second", ["b", "c"])):
        for path in (write_dataset(tmp_path / name, stems) / "alpha").iterdir():
            save_image(tmp_path / "exact" / path.name, load_image(path))
            save_image(tmp_path / "inverted" / path.name, 255 - load_image(path))
    methods = [
        ("weights", str(tiny_weights_directory)),
        ("predictions", "exact"),
        ("predictions", "inverted"),
    ]
    arguments = ["evaluate", "--data", "first", "--data", "second"]
    arguments += [argument for kind, name in methods for argument in (f"--{kind}", name)]
    expected = [
        {"data": data, kind: name}
        | parse_json(cli("evaluate", "--data", data, f"--{kind}", name, "--json"))
        for data in ("first", "second")
        for kind, name in methods
    ]
    assert parse_json(cli(*arguments, "--json")) == {"results": expected}
    table = get_stdout(cli(*arguments, "--report", "report.html"))
    assert re.findall(r"\b(first|second|exact|inverted)\b", table) == [
        *("first", "exact", "inverted", "second", "exact", "inverted")
    ]
    headings = re.findall("<h1>(.*)</h1>", (tmp_path / "report.html").read_text())
    assert headings == ["Mean scores", "first", "second"]


def test_one_prediction_is_not_scored_against_two_alphas(cli, tmp_path):
    write_dataset(tmp_path / "first", ["a"])
    shutil.copytree("first", "second")
    shutil.copytree("first/alpha", "predictions")
    arguments = ("evaluate", "--data", "first", "--data", "second", "--predictions", "predictions")
    assert cli(*arguments).status == 0
    save_image(tmp_path / "second/alpha/a.png", load_image("first/alpha/a.png") // 2)
    cli(*arguments).assert_error("predictions/a.png", "subdirectory")
    shutil.copytree("second/alpha", "predictions/second")
    assert [r["mean"]["sad"] for r in parse_json(cli(*arguments, "--json"))["results"]] == [0, 0]


def test_unscored_files_are_reported(cli, tmp_path):
    write_dataset(tmp_path / "set", ["a"])
    shutil.copytree("set/alpha", "set/predictions")
    arguments = ("evaluate", "--data", "set", "--predictions", "set/predictions", "--json")
    result = cli(*arguments)
    assert (result.status, result.err) == (0, "")
    extras = ["image/nested/x.png", "mask/a.png", "predictions/extra.png", "image/b.exr"]
    for name in extras:
        save_image(tmp_path / "set" / name, make_disc_scene().alpha, format="PNG")
    result = cli(*arguments)
    assert get_sample_names(result) == ["a"]
    assert all(f"({os.path.basename(name)})" in result.err for name in extras)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "--data or --set"), (("--data", ".", "--report", "report.txt"), "report.txt")],
)
def test_invalid_options_are_usage_errors(cli, arguments, message):
    cli("evaluate", *arguments).assert_error(message, status=2)
