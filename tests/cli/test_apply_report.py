"""The page that `gridmatte apply --report` writes."""

import base64
import io
import os
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from helpers.doc_examples import run_cli_example
from helpers.image_files import load_image, save_image
from helpers.scenes import make_disc_scene

SCENE = make_disc_scene()


class ReportPage(HTMLParser):
    """The tags, captions, thumbnails and file links of a report, in order."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.names, self.thumbnails, self.links, self.text = [], [], [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        if tag == "img":
            content = base64.b64decode(attributes["src"].removeprefix("data:image/webp;base64,"))
            self.thumbnails.append(load_image(io.BytesIO(content)))
        elif "target" in attributes:
            self.links.append(attributes["href"])

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["bdi"] and data.strip():
            self.names.append(Path(data).name)


@pytest.fixture
def cli(cli, tiny_weights_directory):
    return lambda *arguments: cli(*arguments, "--weights", tiny_weights_directory)


def write_photo(stem, trimap=SCENE.trimap):
    save_image(Path(f"photos/{stem}.png"), SCENE.image)
    save_image(Path(f"trimaps/{stem}.png"), trimap)


def test_documented_example_shows_photo_beside_cutout(cli, fake_subject_models):
    write_photo("a")
    run_cli_example(cli, "directories.md", "--report")
    page = ReportPage("report.html")
    photo, cutout = page.thumbnails
    assert abs(photo - 1.0 * SCENE.image).mean() < 10
    assert np.array_equal(cutout[..., 3], load_image("cutouts/a.png")[..., 3])
    assert page.links == ["photos/a.png", "cutouts/a.png"]


def test_order_is_failures_then_increasing_certainty_then_skipped(cli):
    arguments = "apply", "photos", "--trimap", "trimaps", "-o", "out", "--skip-existing"
    write_photo("a_skipped")
    assert cli(*arguments).status == 0
    write_photo(
        "b_right",
        np.where(abs(SCENE.alpha - 128.0) < 30, 128, SCENE.alpha // 128 * 255).astype("B"),
    )
    write_photo("c_wrong", np.roll(SCENE.trimap, 12, 1))
    write_photo("d_corrupt")
    write_photo("e_unmatched")
    Path("photos/d_corrupt.png").write_bytes(b"no")
    os.remove("trimaps/e_unmatched.png")
    assert cli(*arguments, "--report", "new/report.html").status == 1
    page = ReportPage("new/report.html")
    assert [name[0] for name in page.names] == list("decba")
    assert "not an image" in page.text and "has no image named e_unmatched" in page.text
    assert len(page.thumbnails) == 7
    assert all(Path("new", link).is_file() for link in page.links)


def test_file_names_stay_text(cli):
    name = "javascript:<script>x<img src=x>\"'&amp; {{7}} #?%41 é"
    write_photo(name)
    os.chdir("photos")
    Path(f"{name}_.png").write_bytes(b"no")
    assert (
        cli("apply", ".", "--trimap", "../trimaps", "-o", "out", "--report", "r.html").status == 1
    )
    page = ReportPage("r.html")
    assert page.names == [f"{name}_.png", f"{name}.png"]
    assert "script" not in page.tags
    assert all(":" not in link and Path(unquote(link)).is_file() for link in page.links)


def test_report_does_not_overwrite_linked_input(cli):
    write_photo("a")
    os.symlink("photos/a.png", "r.html")
    cli("apply", "photos", "-o", "out", "--report", "r.html").assert_error("is an input")
