"""Check the installed wheel from outside the checkout.

Usage: check_wheel.py WHEEL EXAMPLE_DIRECTORY
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import gridmatte

MAX_WHEEL_BYTES = 100_000_000  # PyPI's default limit

wheel_path, example_directory = map(Path, sys.argv[1:])
package_directory = Path(gridmatte.__file__).parent
assert package_directory.is_relative_to(sys.prefix), f"gridmatte is from {package_directory}"
assert wheel_path.stat().st_size < MAX_WHEEL_BYTES
for name in ("LICENSE", "LICENSE-encoder", "README.md", "paper/README.md"):
    assert (package_directory / "weights" / name).is_file(), f"weights/{name} is missing"

image_path, trimap_path = example_directory / "photo.jpg", example_directory / "trimap.png"
subprocess.run(
    ["gridmatte", "apply", image_path, "--trimap", trimap_path, "-o", "cutout.png"], check=True
)
alpha = np.asarray(Image.open("cutout.png"))[..., 3]
trimap = np.asarray(Image.open(trimap_path))
assert (alpha == trimap)[trimap != 128].all()
assert alpha[trimap == 128].std() > 64
assert gridmatte.load("paper").predict(image_path, trimap_path).alpha[trimap == 128].std() > 0.25
print(f"{wheel_path.name} mattes the example")
