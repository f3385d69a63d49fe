"""Score one prediction from Python, with the decoding and the rounding of `gridmatte evaluate`."""

from gridmatte.config import UNKNOWN
from gridmatte.core import metrics
from gridmatte.errors import InputError
from gridmatte.inference.matte import Matte
from gridmatte.io.annotations import extract_alpha, normalize_trimap
from gridmatte.io.decode import ImageLike, read_image


def compute_metrics(
    prediction: ImageLike | Matte, target: ImageLike, trimap: ImageLike
) -> metrics.Scores:
    """Return SAD, MSE, Grad and Conn over the unknown pixels of `trimap`.

    The arguments have the same size, and any of the types that `Matter.predict` accepts. Alpha is
    rounded to 8 bits, as in Deep Image Matting's evaluation.

    Args:
        prediction: The predicted alpha, as a gray image, a cut-out or a `Matte`.
        target: The ground-truth alpha, as a gray image or a cut-out.
        trimap: Black for background, gray for unknown and white for subject.

    Returns:
        A named tuple of `sad`, `mse`, `grad` and `conn`. All but `mse` are divided by 1000.

    Raises:
        InputError: If an argument is invalid, the sizes differ, or no pixel is unknown.
    """
    alpha = prediction.alpha if isinstance(prediction, Matte) else prediction
    prediction_image = read_image(alpha, "prediction")
    target_image, trimap_image = read_image(target, "target"), read_image(trimap, "trimap")
    prediction_image.check_same_size(target_image)
    trimap_image.check_same_size(target_image)
    unknown = normalize_trimap(trimap_image) == UNKNOWN
    if not unknown.any():
        raise InputError(f"{trimap_image.name} has no unknown pixels to score")
    return metrics.compute_metrics(
        extract_alpha(prediction_image), extract_alpha(target_image), unknown
    )
