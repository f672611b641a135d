"""`convert_int4_sat_rte` and its kin."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

import numpy as np

from oclnb.emulator.lanes import Value
from oclnb.emulator.library.arithmetic import DType

_TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_TYPES |= {f"u{name}": f"u{code[1]}" for name, code in _TYPES.items()}
_TYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_ROUNDINGS = {"e": np.rint, "z": np.trunc, "p": np.ceil, "n": np.floor}


def read_name(name: str) -> tuple[DType, str, bool]:
    """The type that a function converts to, the last letter of its rounding, and its `_sat`."""
    found = re.fullmatch(r"convert_([a-z]+)\d*(_sat)?(?:_rt(.))?", name)
    assert found
    dtype = np.dtype(_TYPES[found[1]])
    return dtype, found[3] or ("e" if dtype.kind == "f" else "z"), bool(found[2])


@functools.cache
def converter(dtype: DType, rounding: str, saturates: bool) -> Callable[[Value], Value]:
    def convert(x: Value) -> Value:
        if dtype.kind == "f":
            return _to_float(x, dtype, rounding)
        if x.dtype.kind == "f":
            return saturate(_ROUNDINGS[rounding](x), dtype)
        if saturates:
            own, wanted = np.iinfo(x.dtype), np.iinfo(dtype)
            low, high = max(own.min, wanted.min), min(own.max, wanted.max)
            x = np.clip(x, x.dtype.type(low), x.dtype.type(high))
        return x.astype(dtype)

    return convert


def saturate(x: Value, dtype: DType) -> Value:
    """Floats as integers, the way a GPU does it: the nearest that exists, and 0 for NaN."""
    limits = np.iinfo(dtype)
    if limits.min <= float(x.min()) and float(x.max()) < limits.max:
        return x.astype(dtype)
    wide = np.nan_to_num(np.asarray(x, np.float64))
    too_large = wide >= float(limits.max)
    whole = np.where(too_large, 0, np.maximum(wide, float(limits.min))).astype(dtype)
    return np.where(too_large, dtype.type(limits.max), whole)[()]


def _to_float(x: Value, dtype: DType, rounding: str) -> Value:
    nearest = x.astype(dtype)
    if rounding == "e":
        return nearest
    # A long has more digits than a double, but each half of one is exact in it.
    high, low = x.astype(np.float64), 0.0
    if x.dtype.kind != "f" and x.dtype.itemsize == 8:
        lower_bits = x & x.dtype.type(0xFFFFFFFF)
        high, low = (x - lower_bits).astype(np.float64), lower_bits.astype(np.float64)
    excess = (nearest.astype(np.float64) - high) - low
    upwards = (x < 0) if rounding == "z" else np.full(x.shape, rounding == "p")
    stepped = np.nextafter(nearest, np.where(upwards, np.inf, -np.inf).astype(dtype))
    return np.where(np.where(upwards, excess < 0, excess > 0), stepped, nearest)
