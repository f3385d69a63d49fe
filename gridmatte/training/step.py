"""One training step, with automatic mixed precision, gradient clipping and an EMA update."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from gridmatte.config import TrainConfig
from gridmatte.core.losses import Batch, compute_total_loss
from gridmatte.core.networks.encoder import quantize_encoder
from gridmatte.runtime import distributed
from gridmatte.runtime.device import move_model, select_compute_dtype
from gridmatte.serialization.checkpoint import add_prefix, select_prefix
from gridmatte.serialization.schema import EMA_PREFIX, NETWORK_PREFIX
from gridmatte.training.cuda_graphs import GraphedFunction
from gridmatte.training.ema import ModelEma, compute_ema_weight
from gridmatte.training.optimizers import OptimizerGroup
from gridmatte.training.schedule import compute_lr_scale

_MAX_GRADIENT_NORM = 1.0
# Checkpoints do not store the float16 loss scale, so each start and resume begins here. It is far
# below GradScaler's default, which skips the first steps while it backs off.
_INITIAL_LOSS_SCALE = 1024.0


def select_autocast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where it is native, and else float16 on a GPU and float32 on a CPU."""
    dtype = select_compute_dtype(device)
    return torch.float16 if device.type == "cuda" and dtype == torch.float32 else dtype


class StepRunner:
    """Train `network` in place on `device`.

    `compiled` applies `torch.compile` and, in a single process, CUDA graphs.
    """

    def __init__(
        self, network: nn.Module, recipe: TrainConfig, device: torch.device, compiled: bool = False
    ) -> None:
        move_model(network, device, torch.float32)
        quantize_encoder(network, device)
        self._optimizers = OptimizerGroup(network, recipe)
        self.network = network.train()
        self.ema = ModelEma(network)
        self._recipe, self._device = recipe, device
        self._autocast_dtype = select_autocast_dtype(device)
        self._scaler = torch.amp.GradScaler(
            device.type, _INITIAL_LOSS_SCALE, enabled=self._autocast_dtype == torch.float16
        )
        self._trainable_parameters = [p for p in network.parameters() if p.requires_grad]
        is_distributed = distributed.get_world_size() > 1
        self._model = DistributedDataParallel(network) if is_distributed else network

        # These are tensors so that a replayed CUDA graph reads their current values.
        self._lr_scale = torch.zeros((), device=device)
        self._ema_weight = torch.zeros((), device=device)
        self._batch_fields: tuple[str, ...] = ()  # a CUDA graph takes only positional tensors
        self._run_forward: Callable[[Batch], Tensor] = self._compute_loss
        self._run_forward_backward: Callable[..., Tensor] = self._compute_gradients
        self._run_update: Callable[[], None] = self._apply_gradients
        if compiled:
            self._run_forward = torch.compile(self._compute_loss, dynamic=False)
        if compiled and not is_distributed:
            self._run_forward_backward = GraphedFunction(self._compute_gradients, device)
            self._run_update = GraphedFunction(self._apply_gradients, device)

    def train_step(self, batch: Batch, step: int, progress: float) -> float:
        """Run one optimizer step on `batch` and return the loss.

        `step` and `progress` (0 to 1) set the learning rate. If the gradient norm is not finite,
        restore the buffers, skip the update and return NaN.
        """
        saved_buffers = [buffer.clone() for buffer in self.network.buffers()]
        tensors = {name: tensor for name, tensor in batch._asdict().items() if tensor is not None}
        self._batch_fields = tuple(tensors)
        loss, gradient_norm = self._run_forward_backward(*tensors.values()).tolist()
        if not math.isfinite(gradient_norm):  # gradients are all-reduced, so every rank agrees
            for buffer, saved in zip(self.network.buffers(), saved_buffers, strict=True):
                buffer.copy_(saved)
            return math.nan
        self._lr_scale.fill_(compute_lr_scale(self._recipe, step, progress))
        self._ema_weight.fill_(compute_ema_weight(step))
        self._run_update()
        return loss

    def _compute_loss(self, batch: Batch) -> Tensor:
        enabled = self._autocast_dtype != torch.float32
        with torch.autocast(self._device.type, self._autocast_dtype, enabled, cache_enabled=False):
            prediction = self._model(batch.image, batch.trimap, return_all_stages=True)
        return compute_total_loss(prediction, batch, self._recipe.loss)

    def _compute_gradients(self, *tensors: Tensor) -> Tensor:
        """Set clipped gradients for a batch's `tensors`. Return (2,): the loss and the norm."""
        self.network.zero_grad()
        loss = self._run_forward(Batch(**dict(zip(self._batch_fields, tensors, strict=True))))
        self._scaler.scale(loss).backward()
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        # `train_step` skips overflowed steps itself: `GradScaler.step` synchronizes with the
        # host, which a CUDA graph cannot, and would skip each optimizer separately.
        self._scaler.update()
        norm = nn.utils.clip_grad_norm_(
            self._trainable_parameters, _MAX_GRADIENT_NORM, foreach=True
        )
        return torch.stack([loss.detach(), norm])

    def _apply_gradients(self) -> None:
        self._optimizers.step(self._lr_scale)
        self.ema.update(self._ema_weight)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the network, the EMA and the optimizer state, as a checkpoint's flat tensors."""
        return (
            add_prefix(self.network.state_dict(), NETWORK_PREFIX)
            | add_prefix(self.ema.state, EMA_PREFIX)
            | self._optimizers.state_dict()
        )

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(select_prefix(state, NETWORK_PREFIX))
        self.ema.load_state_dict(select_prefix(state, EMA_PREFIX))
        self._optimizers.load_state_dict(state)
