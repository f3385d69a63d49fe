"""The arguments of `gridmatte apply`."""

import io
import math
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gridmatte.cli import common
from gridmatte.cli.common import PATH_TYPE
from gridmatte.io.formats import DEFAULT_FORMAT, FORMAT_ALIASES, FORMATS, check_format, parse_format
lazy from gridmatte.cli.apply_runner import run_plan
lazy from gridmatte.inference.background import is_blur, read_background
lazy from gridmatte.inference.batch import ApplyOptions
lazy from gridmatte.inference.jobs import JobRequest, plan_jobs
lazy from gridmatte.inference.sources import AnnotationKind

_STANDARD_STREAM = "-"


class CoordinatesType(click.ParamType[tuple[float, ...]]):
    """Finite numbers that are separated by commas, one for each part of `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, ...]:
        with suppress(ValueError):
            numbers = tuple(map(float, value.split(",")))
            if len(numbers) == self.name.count(",") + 1 and all(map(math.isfinite, numbers)):
                return numbers
        self.fail(f"expected {self.name} in pixels, got {value!r}", param, ctx)


@click.command()
@click.argument(
    "photos", metavar="PHOTO...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option(
    "--trimap", type=PATH_TYPE, help="White is subject, black is background, grey is unknown."
)
@click.option(
    "--mask", type=PATH_TYPE, help="A rough mask at any resolution, in place of --trimap."
)
@click.option(
    "--box",
    "boxes",
    type=CoordinatesType("X0,Y0,X1,Y1"),
    multiple=True,  # so that a second one is an error, and does not replace the first
    help="Cut out the subject inside this box, in pixels of the upright photo.",
)
@click.option(
    "--point",
    "points",
    type=CoordinatesType("X,Y"),
    multiple=True,
    help="A pixel on the subject. May be repeated.",
)
@click.option(
    "--negative-point",
    "negative_points",
    type=CoordinatesType("X,Y"),
    multiple=True,
    help="A pixel off the subject. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    required=True,
    help="A file, a directory, or - for stdout.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice([*FORMATS, *FORMAT_ALIASES], case_sensitive=False),
    metavar="|".join(FORMATS),
    help=f"The format for a directory or stdout. The default is {DEFAULT_FORMAT}.",
)
@click.option(
    "--quality",
    type=click.IntRange(1, 100),
    metavar="N",
    help="For jpg (default 95), avif (100) and webp (lossless without it).",
)
@click.option("--alpha-only", is_flag=True, help="Write the matte as a grey image.")
@click.option(
    "--background",
    metavar="COLOUR|IMAGE|blur",
    help="Write a composite on this. 'blur' is the old background, blurred.",
)
@click.option("--crop", is_flag=True, help="Trim the result to the subject.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="With --crop, the space on each side, relative to the subject's longer side.",
)
@click.option("--keep-exif", is_flag=True, help="Copy all EXIF data, including the GPS position.")
@click.option(
    "--band",
    type=common.POSITIVE_FLOAT,
    metavar="FACTOR",
    help="Scale the unknown band along the outline: 2 doubles it.",
)
@click.option(
    "--save-trimap", type=click.Path(readable=False), help="Also write the trimap that was used."
)
@click.option("-r", "--recursive", is_flag=True, help="Search subdirectories, and mirror them.")
@click.option(
    "--skip-existing",
    is_flag=True,
    help="Skip photos whose output exists, unless it is empty or older than its inputs.",
)
@click.option(
    "--report",
    "report_path",
    type=PATH_TYPE,
    metavar="FILE.html",
    help="Write a page with each photo beside its cut-out, the least certain first.",
)
@common.weights_option
@common.device_option
def apply(
    photos: tuple[str, ...],
    trimap: Path | None,
    mask: Path | None,
    boxes: tuple[tuple[float, ...], ...],
    points: tuple[tuple[float, ...], ...],
    negative_points: tuple[tuple[float, ...], ...],
    output: str,
    output_format: str | None,
    quality: int | None,
    alpha_only: bool,
    background: str | None,
    crop: bool,
    margin: float | None,
    keep_exif: bool,
    band: float | None,
    save_trimap: str | None,
    recursive: bool,
    skip_existing: bool,
    report_path: Path | None,
    weights: str | None,
    device: str,
) -> int:
    """Cut the subject out of each PHOTO: a file, a directory of photos, or - for stdin.

    With no trimap, mask, box or point, the main subject is found. That, boxes and points need two
    models, which are downloaded once (244 MB).

    In a directory of guides, the one for shoe.jpg is shoe.*, shoe_trimap.* or shoe_mask.*.

    \b
    Examples:
      gridmatte apply photo.jpg -o cutout.png
      gridmatte apply photo.jpg --box 120,40,900,1180 -o cutout.png
      gridmatte apply photo.jpg --trimap trimap.png -o cutout.png
      gridmatte apply photo.jpg --mask mask.png --background white -o new.jpg
      gridmatte apply photos/ --trimap trimaps/ -o cutouts/
      gridmatte apply photos/ -r --background white --crop --format jpg -o out/
      gridmatte apply - -o - < photo.jpg > cutout.png
    """
    if trimap and mask:
        raise click.UsageError("give either --trimap or --mask")
    if (trimap or mask) and (boxes or points or negative_points):
        raise click.UsageError("--box, --point and --negative-point exclude --trimap and --mask")
    if len(boxes) > 1:
        raise click.UsageError(f"give --box once, got {len(boxes)} values")
    if alpha_only and background is not None:
        raise click.UsageError("--alpha-only and --background exclude each other")
    if band and trimap:
        raise click.UsageError("--band excludes --trimap: it scales the band along a --mask")
    if margin is not None and not crop:
        raise click.UsageError("--margin requires --crop")
    if margin is not None and math.isnan(margin):
        raise click.UsageError("--margin must be from 0 to 100, got nan")
    if _STANDARD_STREAM in (save_trimap, str(trimap), str(mask)):
        raise click.UsageError("only PHOTO and --output accept -")
    if report_path and (
        report_path.suffix.lower() not in (".html", ".htm") or report_path.is_dir()
    ):
        raise click.UsageError(f"--report must name an .html file, got {report_path}")

    annotation_kind: AnnotationKind | None = "trimap" if trimap else "mask" if mask else None
    is_background_file = not is_blur(background) and os.path.isfile(background or "")
    request = JobRequest(
        output=_get_stdout() if output == _STANDARD_STREAM else output,
        image_sources=_read_sources(photos),
        output_format=output_format,
        recursive=recursive,
        annotation_source=trimap or mask,
        annotation_kind=annotation_kind,
        trimap_output=save_trimap,
        report_path=report_path,
        background_path=Path(background) if background and is_background_file else None,
    )
    plan = plan_jobs(request)
    options = ApplyOptions(
        annotation_kind,
        guide_arguments={
            "band": band or 1.0,
            "box": boxes[0] if boxes else None,
            "points": points or None,
            "negative_points": negative_points or None,
        },
        save_options={
            "background": (
                background
                if background is None or is_blur(background)
                else read_background(background)
            ),
            "alpha_only": alpha_only,
            "crop": crop,
            "margin": margin or 0,
            "quality": quality,
            "keep_exif": keep_exif,
        },
        render_previews=report_path is not None,
    )
    if request.is_batch:  # one error, and not one for each photo
        check_format(
            parse_format(output_format or "") or DEFAULT_FORMAT, options.has_alpha, quality
        )
    return int(run_plan(request, plan, options, skip_existing, weights, device) > 0)


def _read_sources(photos: Sequence[str]) -> list[Path] | bytes:
    """Return the paths in `photos`, or the content of stdin."""
    if _STANDARD_STREAM not in photos:
        return list(map(Path, photos))
    if len(photos) > 1:
        raise click.UsageError("- reads one photo from stdin, and excludes other photos")
    if sys.stdin is None or sys.stdin.isatty():
        raise click.UsageError("- reads a photo from stdin: redirect a file or a pipe to it")
    return sys.stdin.buffer.read()


def _get_stdout() -> io.Writer[bytes]:
    """Return stdout unbuffered, so that a closed pipe leaves nothing to flush at exit."""
    if sys.stdout is None or sys.stdout.isatty():
        raise click.UsageError("-o - writes an image to stdout: redirect it to a file or a pipe")
    return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
