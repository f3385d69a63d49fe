"""Hiera-T, the hierarchical vision transformer in SAM 2.1's smallest image encoder.

Ryali et al., "Hiera: A Hierarchical Vision Transformer without the Bells-and-Whistles", ICML 2023.
Features are (N, S, S, C).
"""

from torch import Tensor
from torch.nn import functional as F

from gridmatte.core.networks.layers import compute_attention
from gridmatte.inference.backends.functional import Layers

_PATCH_STRIDE, _PATCH_PADDING = 4, 3
_HEAD_CHANNELS = 96
# The side of each block's attention windows, by stage. None is global attention.
_WINDOW_SIZES = (8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7)


def _max_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def _attend_in_windows(block: Layers, x: Tensor, window_size: int, downsample: bool) -> Tensor:
    """Return self-attention within each window of `x` (1, S, S, C), at half size if `downsample`.

    The model pads `x` with zeros to whole windows, and attends to the padding too. A zero's
    projection is the bias, so only the real positions are multiplied.
    """
    weight, bias = block.get_parameters("attn.qkv")
    padding = -x.shape[1] % window_size
    if padding:
        qkv = F.pad(F.linear(x, weight), (0, 0, 0, padding, 0, padding)).add_(bias)
    else:
        qkv = F.linear(x, weight, bias)
    count = qkv.shape[1] // window_size  # of windows along each side
    windows = qkv.reshape(count, window_size, count, window_size, -1).transpose(1, 2).flatten(0, 1)
    query, key, value = windows.chunk(3, 3)
    side = x.shape[1]
    if downsample:
        query, side = _max_pool(query), side // 2
    head_count = query.shape[3] // _HEAD_CHANNELS
    attended = compute_attention(
        query.flatten(1, 2), key.flatten(1, 2), value.flatten(1, 2), head_count
    )
    rows = attended.reshape(count, count, *query.shape[1:]).transpose(1, 2)
    return block.project("attn.proj", rows.flatten(2, 3).flatten(0, 1)[None, :side, :side])


def _run_block(block: Layers, x: Tensor, window_size: int, downsample: bool) -> Tensor:
    normalized = block.normalize("layer_norm1", x)
    shortcut = _max_pool(block.project("proj", normalized)).float() if downsample else x
    x = shortcut + _attend_in_windows(block, normalized, window_size, downsample)
    hidden = F.gelu(block.project("mlp.proj_in", block.normalize("layer_norm2", x)))
    return x + block.project("mlp.proj_out", hidden)


def compute_pyramid(layers: Layers, pixels: Tensor) -> list[Tensor]:
    """Return the features of normalized `pixels` (1, 3, S, S) at the strides 4, 8, 16 and 32."""
    embedding = layers.get_parameters("patch_embed.projection")
    x = F.conv2d(pixels, *embedding, _PATCH_STRIDE, _PATCH_PADDING)
    side, window_positions = x.shape[2], layers["pos_embed_window"]
    positions = F.interpolate(layers["pos_embed"], side, mode="bicubic")
    positions += window_positions.tile([side // window_positions.shape[2]] * 2)
    x = (x + positions).permute(0, 2, 3, 1).contiguous()
    pyramid: list[Tensor] = []
    block_index = 0
    for window_sizes in _WINDOW_SIZES:
        for index, window_size in enumerate(window_sizes):
            block, downsample = layers.select(f"blocks.{block_index}"), bool(pyramid) and index == 0
            x = _run_block(block, x, window_size or x.shape[1], downsample)
            block_index += 1
        pyramid.append(x)
    return pyramid
