"""Time each guide and output option, through the command line and from Python."""

import json
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from measure import measure_median, run_worker
from tables import print_header, print_row
from worker import time_call

from gridmatte.evaluation.guides import simulate_mask, simulate_scribbles

MEGAPIXELS = 0.5, 12
measure_once = partial(measure_median, repeats=1)

# The keyword arguments of `Matte.to_bytes`. Each is also an option of `apply`.
OUTPUTS = {
    "PNG": {"format": "png"},
    "TIFF": {"format": "tif"},
    "WebP": {"format": "webp"},
    "AVIF": {"format": "avif"},
    "JPEG on white": {"format": "jpg", "background": "white"},
    "JPEG on blur": {"format": "jpg", "background": "blur"},
    "Cropped PNG": {"format": "png", "crop": True},
    "Grey PNG": {"format": "png", "alpha_only": True},
}


def write_guides(directory):
    """Return the keyword arguments of `Matter.predict` for each guide of the set's first photo."""
    trimap, alpha = (cv2.imread(f"{directory}/{name}/0.png", 0) for name in ("trimap", "alpha"))
    is_speck = np.random.default_rng(0).random(trimap.shape, np.float32) < 0.01
    gray = np.full_like(trimap, 128)
    files = {
        "Trimap": ("trimap", trimap),
        "Trimap with 1% specks": ("trimap", np.where(is_speck, gray, trimap)),
        "Trimap, grey inside a black frame": ("trimap", np.pad(gray[8:-8, 8:-8], 8)),
        "Trimap, all grey": ("trimap", gray),
        "Scribbles": ("trimap", simulate_scribbles(alpha)),
        "Mask": ("mask", simulate_mask(alpha)),
    }
    guides = {}
    for index, (label, (name, pixels)) in enumerate(files.items()):
        guides[label] = {name: f"{directory}/guide{index}.png"}
        cv2.imwrite(guides[label][name], pixels)
    left, top, width, height = cv2.boundingRect((alpha > 127).view(np.uint8))
    return guides | {"Box": {"box": (left, top, left + width, top + height)}, "No guide": {}}


def measure_python(directory):
    """Return the seconds that each guide and output takes, with the models loaded."""
    import gridmatte

    matter, guides = gridmatte.load(device="cpu"), write_guides(directory)
    predict = partial(matter.predict, f"{directory}/image/0.jpg")
    predict()
    matte = predict(**guides["Trimap"])
    calls = {label: partial(predict, **arguments) for label, arguments in guides.items()}
    calls |= {label: partial(matte.to_bytes, **arguments) for label, arguments in OUTPUTS.items()}
    return {label: time_call(call)[0] for label, call in calls.items()}


def format_options(arguments):
    """Yield the command-line options for keyword `arguments`."""
    for name, value in arguments.items():
        yield "--" + name.replace("_", "-")
        if value is not True:
            yield ",".join(map(str, value)) if isinstance(value, tuple) else value


def measure_commands(directory):
    """Return the measurement of `apply` for each guide, and for each output with a trimap."""
    guides = write_guides(directory)
    cases = guides | {label: guides["Trimap"] | options for label, options in OUTPUTS.items()}
    cases["Report"] = guides["Trimap"] | {"report": directory / "report.html"}
    command = "-m", "gridmatte", "apply", "--device", "cpu"
    image_path = directory / "image/0.jpg"
    results = {
        label: measure_once(*command, image_path, *format_options(case), "-o", f"{directory}/o/")
        for label, case in cases.items()
        if label != "PNG"  # the same command as "Trimap"
    }
    with image_path.open("rb") as stdin:
        arguments = "-", *format_options(guides["Trimap"]), "-o", "-"
        return results | {"Pipes": measure_once(*command, *arguments, stdin=stdin)}


def benchmark_features(source, temporary_directory):
    columns = {}
    for megapixels in MEGAPIXELS:
        directory = temporary_directory / f"features-{megapixels}"
        run_worker("write_scaled_set", source, directory, megapixels, 0, 1)
        columns[f"Python, {megapixels} MP"] = json.loads(measure_once(__file__, directory).output)
        columns[f"`apply`, {megapixels} MP"] = {
            label: f"{result.seconds:.1f}, {result.peak_mib:,.0f}"
            for label, result in measure_commands(directory).items()
        }
    print_header("Feature", *columns)
    for label in dict.fromkeys(label for column in columns.values() for label in column):
        print_row(label, *(column.get(label, "") for column in columns.values()))


if __name__ == "__main__":
    print(json.dumps(measure_python(Path(sys.argv[1]))))
