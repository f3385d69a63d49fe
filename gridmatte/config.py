"""Constants, default settings and training presets. This module imports nothing heavy.

The dataclasses are stored in files under the keys that `serialization/schema.py` lists.
"""

from dataclasses import dataclass
from typing import Literal

MAX_PIXELS = 150_000_000
WINDOW_PIXELS = 896 * 896  # the maximum for one forward pass
DEVICE_PATTERN = r"auto|cpu|cuda(:\d+)?|mps(:0)?"
SYNTHETIC = "synthetic"  # the dataset name that selects the procedural renderer
RUN_SETTINGS_FILE = "settings.json"

# The three uint8 values of a trimap.
BACKGROUND, UNKNOWN, FOREGROUND = 0, 128, 255

# What `evaluate` gives the model beside the image.
Guide = Literal["trimap", "auto", "box", "mask", "scribbles"]

DEFAULT_STEPS = 50_000
FINE_TUNING_LR_SCALE = 0.2  # multiplies the preset's learning rate in a run with `init` weights


@dataclass(frozen=True)
class NetworkConfig:
    """The architecture of a grid network, stored in config.json beside the weights."""

    design: Literal["sparse", "plain", "guided"] = "sparse"
    widths: tuple[int, ...] = (48, 80, 112, 128)  # channels of each row, finest resolution first
    columns: int = 2  # the first half downsample, and the rest upsample
    transition_convolutions: int = 2  # in each downsampling and upsampling block
    batch_norm: bool = False
    head_width: int = 48  # this field and the next two apply to the sparse design only
    head_stages: int = 2
    encoder: bool = False  # whether ResNet-18 features are inputs of the grid and the head


@dataclass(frozen=True)
class LossWeights:
    """The coefficient of each loss term, and the exponent that balances samples."""

    alpha: float = 1.0
    composition: float = 0.0
    gradient: float = 0.5
    laplacian: float = 0.5
    coarse_alpha: float = 0.4  # the alpha loss of each stage before the last
    balance: float = 0.8  # a sample counts by its absolute change in error at 0, relative at 1


@dataclass(frozen=True)
class TrainConfig:
    """A training recipe: the network, the loss, the optimizer, the schedule and the batches."""

    network: NetworkConfig = NetworkConfig(encoder=True)
    loss: LossWeights = LossWeights()
    augmentation: Literal["strong", "paper"] = "strong"
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: float = 1e-3
    encoder_lr: float = 0.0  # 0 freezes the encoder
    weight_decay: float = 0.1
    warmup_steps: int = 100
    decay_fraction: float = 0.7  # the end of the run, over which the learning rate falls to zero
    crop_sizes: tuple[int, ...] = (128, 192, 160, 256, 192, 224)  # cycled through on the CPU
    cuda_crop_size: int = 288
    cpu_batch_pixels: int = 400_000  # per process
    cuda_batch_pixels: int = 2_300_000
    echo_factor: int = 4  # data echoing on CUDA: the mean number of steps that use each sample


PRESETS = {
    "default": TrainConfig(),
    "paper": TrainConfig(
        network=NetworkConfig("plain", (16, 32, 64, 128, 256), columns=4, batch_norm=True),
        loss=LossWeights(alpha=0.5, composition=0.5, gradient=0.0, laplacian=0.0, balance=0.0),
        augmentation="paper",
        optimizer="adam",
        learning_rate=1e-3,
        weight_decay=0.0,
        crop_sizes=(320,),
        cuda_crop_size=320,
        echo_factor=1,
    ),
}


@dataclass(frozen=True)
class TrainOptions:
    """The command-line options of a run. Exactly one of `steps` and `minutes` is set."""

    data: tuple[str, ...]
    sampling_weights: tuple[float, ...] = ()  # one for each of `data`; equal if empty
    backgrounds: str | None = None
    validation: tuple[str, ...] = ()  # held out from `data` if empty
    preset: str = "default"
    init: str | None = None
    steps: int | None = None
    minutes: float | None = None
    learning_rate: float | None = None  # overrides the recipe unless None
    encoder_lr: float = 0.0  # overrides the recipe unless 0
    batch_pixels: int | None = None  # overrides the recipe unless None
    seed: int = 0
    non_commercial: bool = False  # set by the option, the data or the `init` weights
