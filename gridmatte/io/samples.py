"""Convert the samples of arrays and files, of any numeric type, to uint8 or uint16."""

import math

import numpy as np

from gridmatte.errors import InputError
from gridmatte.ops.dtypes import float_to_uint, get_max_value

_CHUNK_SAMPLES = 1 << 18
# Bicubic and Lanczos resampling overshoot [0, 1] by over 0.4 at the corners of a binary mask, but
# only near edges. Data in another range exceeds the first limit or, at low contrast, the second.
_MAX_OVERSHOOT, _MAX_MEAN_OVERSHOOT = 1 / 2, 1 / 16


def convert_array(array: np.ndarray, name: str) -> np.ndarray:
    """Return a full-range uint8 or uint16 copy of `array`, which can have any shape.

    uint8 and uint16 keep their type. Booleans and other integers in [0, 255] become uint8, and
    floats in [0, 1] become uint16, with the overshoot of resampling clipped. Anything else raises
    an `InputError` about `name`.
    """
    kind = array.dtype.kind
    if kind == "b":
        return np.ascontiguousarray(np.where(array, np.uint8(255), np.uint8(0)))
    if kind == "u" and array.itemsize <= 2:
        return np.array(array, array.dtype.newbyteorder("="), order="C")
    expected = f"{name} must be uint8, uint16, or floats from 0 to 1"
    if kind not in "fiu":
        raise InputError(f"{expected}, not {array.dtype}")
    if kind == "f" and (converted := _convert_floats(array)) is not None:
        return converted
    low, high = float(array.min()), float(array.max())
    if kind != "f" and low >= 0 and high <= 255:
        return array.astype(np.uint8, order="C")
    found = "with NaN" if math.isnan(low) else f"from {low:g} to {high:g}"
    raise InputError(f"{expected}, not {array.dtype} {found}")


def _convert_floats(array: np.ndarray) -> np.ndarray | None:
    """Clip and round the float `array` to uint16. Return None if its range is not about [0, 1]."""
    result, overshoot_sum = np.empty(array.shape, np.uint16), 0.0
    row_count = max(1, _CHUNK_SAMPLES // array[0].size)
    for top in range(0, len(array), row_count):
        with np.errstate(over="ignore"):
            chunk = np.ascontiguousarray(array[top : top + row_count], np.float32)
        low, high = chunk.min(), chunk.max()
        if not -_MAX_OVERSHOOT <= low <= high <= 1 + _MAX_OVERSHOOT:
            return None
        if low < 0 or high > 1:
            overshoot_sum += float(np.abs(chunk - chunk.clip(0, 1)).sum())
        result[top : top + row_count] = float_to_uint(chunk, np.uint16)
    return result if overshoot_sum <= _MAX_MEAN_OVERSHOOT * array.size else None


def scale_samples(samples: np.ndarray, bit_depth: int, name: str) -> np.ndarray:
    """Scale a file's `samples` of `bit_depth` bits to the full range of uint8 or uint16.

    Signed and wider integers often hold 8-bit or 16-bit values. Their range is the first of
    8 bits, 16 bits and `bit_depth` bits that holds the maximum.
    """
    if samples.dtype.kind not in "iu":
        return convert_array(samples, name)
    signed = samples.dtype.kind == "i"
    if signed and (minimum := samples.min()) < 0:
        raise InputError(f"{name}: expected non-negative samples, got {samples.dtype} {minimum}")
    if signed or bit_depth > 16:
        used_bits, value_bits = int(samples.max()).bit_length(), bit_depth - signed
        bit_depth = next(n for n in (8, min(16, value_bits), value_bits) if used_bits <= n)
    dtype = np.uint8 if bit_depth <= 8 else np.uint16
    if bit_depth not in (8, 16):
        samples = np.rint(samples * np.float32(get_max_value(dtype) / (2**bit_depth - 1)))
    return samples.astype(dtype, copy=False)
