"""Decode an image and its guide, and validate them against each other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridmatte.errors import InputError
from gridmatte.inference.guidance.mask_checks import check_mask_matches_image
from gridmatte.inference.guidance.prompts import Prompt, convert_scribbles, parse_prompt
from gridmatte.io.annotations import normalize_mask, normalize_trimap
from gridmatte.io.arrays import is_tensor
from gridmatte.io.decode import ImageLike, read_image
from gridmatte.io.decoded_image import DecodedImage


class MattingInputs(NamedTuple):
    """An image and its guide. The first of `prompt`, `mask` and `trimap` that is set counts."""

    image: DecodedImage
    trimap: np.ndarray | None = None  # (H, W) uint8 of 0, 128 and 255
    mask: np.ndarray | None = None  # uint8 of any size, with 255 for the subject
    prompt: Prompt | None = None
    band: float = 1.0  # scales the unknown band along the outline of a given or found mask


def read_inputs(
    image_source: ImageLike,
    trimap: ImageLike | None = None,
    mask: ImageLike | None = None,
    band: float = 1.0,
    box: ArrayLike | None = None,
    points: ArrayLike | None = None,
    negative_points: ArrayLike | None = None,
) -> MattingInputs:
    """Decode and validate the arguments of `Matter.predict`."""
    prompt_arguments = {"box": box, "points": points, "negative_points": negative_points}
    guides = {"trimap": trimap, "mask": mask} | prompt_arguments
    names = [name for name, value in guides.items() if value is not None]
    if len(names) > 1 and names[0] not in prompt_arguments:
        raise InputError(f"expected either {names[0]} or {names[1]}, got both")
    if not 0 < band < math.inf:
        raise InputError(f"band must be a finite number above 0, got {band}")
    image = read_image(image_source, "photo")
    if trimap is not None:
        annotation = read_image(trimap, "trimap")
        annotation.check_same_size(image)
        trimap_plane = normalize_trimap(annotation, suggest_mask=True)
        return MattingInputs(image, trimap_plane, prompt=convert_scribbles(trimap_plane))
    if mask is not None:
        annotation = read_image(mask, "mask")
        mask_plane = normalize_mask(annotation)
        check_mask_matches_image(annotation, mask_plane, image)
        return MattingInputs(image, mask=mask_plane, band=band)
    coordinates = (x.tolist() if is_tensor(x) else x for x in prompt_arguments.values())
    prompt = parse_prompt(image.pixels.shape, *coordinates)
    return MattingInputs(image, prompt=prompt, band=band)
