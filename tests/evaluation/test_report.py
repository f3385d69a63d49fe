"""The page that `gridmatte evaluate --report` writes."""

import base64
import html
import io
import re
import shutil
from pathlib import Path

import numpy as np
from helpers.datasets import write_dataset
from helpers.doc_examples import run_cli_example
from helpers.image_files import load_image, save_image
from PIL import Image

from gridmatte.evaluation import report


def write_report(cli, *arguments):
    result = cli("evaluate", "--data", "set", "--report", "report.html", *arguments)
    assert result.status == 0, result.err
    return Path("report.html").read_text(encoding="utf-8")


def parse_table_rows(page, table_index):
    body = re.findall("<tbody>(.*?)</tbody>", page, re.DOTALL)[table_index]
    rows = (re.findall("<td.*?>(.*?)</td>", row) for row in body.split("<tr>")[1:])
    return [[html.unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


def test_documented_comparison_has_per_image_differences(cli, tmp_path, tiny_weights_directory):
    write_dataset(tmp_path / "my-set", ["a", "b"])
    shutil.copytree(tiny_weights_directory, "runs/mine/best")
    shutil.copytree("my-set/alpha", "mattes")
    output = run_cli_example(cli, "evaluate.md", "comparison.html").out
    assert "C has a lower SAD than A in 2 of 2, and a higher one in 0." in output
    page = Path("comparison.html").read_text(encoding="utf-8")
    methods = [row[1] for row in parse_table_rows(page, 0)]
    assert methods == ["A  Bundled weights", "B  runs/mine/best", "C  mattes"]
    rows = parse_table_rows(page, 1)
    assert [len(row) for row in rows] == [1 + 4 * 5] * 2
    for name, a, b, c, b_difference, c_difference, *_ in rows:
        assert (c, c_difference) == ("0.000", f"-{a}")
        assert abs(float(b) - float(a) - float(b_difference)) < 0.002
        assert [name, a, b, c, b_difference, c_difference] in map(str.split, output.splitlines())


def test_crops_are_lossless_and_at_full_resolution(cli, tmp_path):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (300, 700, 3), np.uint8)
    target = rng.integers(1, 128, (300, 700), np.uint8)
    prediction = target.copy()
    prediction[150:160, 400:410] += 100
    arrays = {"set/image": image, "set/alpha": target, "mattes": prediction}
    for directory, pixels in arrays.items():
        save_image(tmp_path / directory / "a.png", pixels)
    page = write_report(cli, "--predictions", "mattes")
    [(left, top)] = np.array(re.findall(r"at x=(\d+), y=(\d+)", page), int)
    assert 410 - 192 <= left <= 400 and top <= 150
    crops = {
        caption: np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
        for data, caption in re.findall('image/png;base64,(.*?)" alt="(.*?)"', page)
    }
    for caption, expected in (("photo", image), ("truth", target), ("prediction", prediction)):
        assert np.array_equal(crops[caption], expected[top : top + 192, left : left + 192])


def test_sample_and_method_names_are_escaped(cli, tmp_path):
    sample_name, method_name = '"><script>a()<b>{{ 7 }}', "<i>&amp;"
    write_dataset(tmp_path / "set", [sample_name])
    shutil.copytree("set/alpha", method_name)
    page = write_report(cli, "--predictions", method_name, "--predictions", "set/alpha")
    assert parse_table_rows(page, 0)[0][1] == f"A  {method_name}"
    assert parse_table_rows(page, 1)[0][0] == sample_name
    assert page.count("<script>") == 1 and "<i>" not in page


def test_table_lists_samples_that_have_no_panels(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MAX_CROPS_PER_SET", 2)
    write_dataset(tmp_path / "set")
    shutil.copytree("set/alpha", "mattes")
    save_image(tmp_path / "mattes/c.png", 255 - load_image("mattes/c.png"))
    page = write_report(cli, "--predictions", "mattes", "--guide", "mask")
    assert [row[0] for row in parse_table_rows(page, 1)] == ["c", "a", "b"]
    assert re.findall("<h2>(.*)</h2>", page) == ["c"]
    assert re.findall('href="#(.*?)"', page) == re.findall('<section id="(.*?)"', page)
    assert "on whole images" in page and 'alt="trimap"' not in page
