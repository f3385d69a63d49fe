"""Alpha matting with a residual convolutional grid network.

>>> matte = gridmatte.load().predict("photo.jpg", "trimap.png")
>>> matte.save("cutout.png")
"""

from gridmatte.errors import DeviceError, GridmatteError, InputError, OutputError, WeightsError
lazy from gridmatte.evaluation.image_metrics import compute_metrics
lazy from gridmatte.inference.matte import Matte
lazy from gridmatte.inference.predictor import Matter, load

__version__ = "0.7.0"
__all__ = [
    "DeviceError",
    "GridmatteError",
    "InputError",
    "Matte",
    "Matter",
    "OutputError",
    "WeightsError",
    "compute_metrics",
    "load",
]
