"""Python values, checked against a kernel's parameters and converted to their types."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl.memory.buffers import Memory
from oclnb.opencl.programs.signatures import BUILTIN_TYPE, Parameter

_DTYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "long": "i8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
_DEVICE_MEMORY = (Memory, cl.MemoryObjectHolder)
# pyopencl's macOS wheel is built for OpenCL 1.2, which has no shared virtual memory.
_POINTERS = (*_DEVICE_MEMORY, cl.SVMPointer) if hasattr(cl, "SVMPointer") else _DEVICE_MEMORY


class _Mismatch(Exception):
    """Carries the end of a sentence that starts with the argument's name."""


def convert(kernel: str, parameter: Parameter, value: Any) -> Any:
    """Device memory, `LocalMemory`, None, a NumPy scalar, or an array that must be uploaded."""
    try:
        if parameter.space == "value":
            return _value(parameter, value)
        if parameter.space in ("global", "constant"):
            return _pointer(parameter, value)
        if parameter.space == "local" and not isinstance(value, cl.LocalMemory):
            raise _Mismatch(f"needs pyopencl.LocalMemory(nbytes), not {_describe(value)}")
        if parameter.space == "object" and not isinstance(value, (*_DEVICE_MEMORY, cl.Sampler)):
            raise _Mismatch(f"needs an image or a sampler, not {_describe(value)}")
        if parameter.space == "unknown" and type(value) in (bool, int, float):
            raise _Mismatch("has a type that the driver does not tell: pass a NumPy scalar")
        return value
    except _Mismatch as problem:
        raise InputError(f"{kernel}: `{parameter}` {problem}") from None


@functools.cache
def layout(builtin: str) -> tuple[np.dtype, int]:
    """The component type and the number of components."""
    match = BUILTIN_TYPE.fullmatch(builtin)
    assert match
    return np.dtype(_DTYPES[match[1]]), int(match[2] or 1)


def _padded(width: int) -> int:
    return 4 if width == 3 else width


def _value(parameter: Parameter, value: Any) -> np.generic:
    if isinstance(value, np.ndarray) and value.size == 1 and (value.dtype.names or not value.ndim):
        value = value.reshape(())[()]
    if parameter.builtin is None:
        if not isinstance(value, np.generic):
            raise _Mismatch(f"needs a NumPy scalar or record of that type, not {_describe(value)}")
        return value.copy()
    dtype, width = layout(parameter.builtin)
    if width == 1:
        return _number(dtype, value)
    if width == 2 and dtype.kind == "f" and isinstance(value, complex | np.complexfloating):
        value = (value.real, value.imag)
    if isinstance(value, np.void) and value.dtype.names:
        value = value.item()[:width] if len(value.dtype.names) == _padded(width) else value.item()
    listed = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not listed or len(value) != width:
        raise _Mismatch(f"needs {width} numbers, not {_describe(value)}")
    parts = [_number(dtype, part) for part in value]
    if width == 3:
        parts.append(dtype.type(0))
    return np.array([tuple(parts)], [(f"s{index}", dtype) for index in range(len(parts))])[0]


def _number(dtype: np.dtype, value: Any) -> np.generic:
    if type(value) is dtype.type:
        return value
    whole = isinstance(value, int | np.integer | np.bool_)
    if not whole and not isinstance(value, numbers.Real):
        raise _Mismatch(f"needs a number, not {_describe(value)}")
    if not whole and dtype.kind != "f":
        raise _Mismatch(f"needs an integer, not {value}")
    number = int(value) if whole else float(value)
    low, high = _range(dtype)
    if not low <= number <= high and (whole or math.isfinite(number)):
        raise _Mismatch(f"cannot hold {value}: its range is {low} to {high}")
    return dtype.type(number)


@functools.cache
def _range(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "f":
        return -float(np.finfo(dtype).max), float(np.finfo(dtype).max)
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _pointer(parameter: Parameter, value: Any) -> Any:
    if value is None or isinstance(value, _POINTERS):
        return value
    if isinstance(value, np.ndarray):
        _check_array(parameter, value)
        return value
    if hasattr(value, "base_data"):  # A pyopencl.array.Array, whose module is slow to import.
        _check_array(parameter, value)
        if value.offset or not value.flags.forc:
            raise _Mismatch("needs a whole pyopencl array, not a slice of one")
        return value.base_data
    raise _Mismatch(f"needs a buffer or a NumPy array, not {_describe(value)}")


def _check_array(parameter: Parameter, array: Any) -> None:
    if array.size == 0:
        raise _Mismatch("was given an empty array; pass None for a null pointer")
    if array.dtype.hasobject:
        raise _Mismatch("was given an array of Python objects")
    if parameter.builtin is None:
        return
    dtype, width = layout(parameter.builtin)
    if array.dtype.kind == "c":
        _check_complex(dtype, width, array)
        return
    found = {array.dtype[name].base for name in array.dtype.names or ()} or {array.dtype}
    if found != {dtype} and not (array.dtype == bool and dtype.itemsize == 1):
        raise _Mismatch(f"needs {dtype} data, not {array.dtype}: use .astype(np.{dtype})")
    if width == 3 and array.ndim > 1 and array.shape[-1] == 3 and not array.dtype.names:
        raise _Mismatch("needs rows of 4, not 3: OpenCL pads a vector of 3 to the size of 4")
    if array.nbytes % (dtype.itemsize * _padded(width)):
        raise _Mismatch(f"needs a multiple of {_padded(width)} numbers, not {_describe(array)}")


def _check_complex(dtype: np.dtype, width: int, array: Any) -> None:
    """A complex number lies in memory as a `float2` or `double2` does."""
    if width != 2 or dtype not in (np.float32, np.float64):
        raise _Mismatch(f"cannot take {array.dtype} data: that needs a float2* or a double2*")
    wanted = np.result_type(dtype, np.complex64)
    if array.dtype != wanted:
        raise _Mismatch(f"needs {wanted} data, not {array.dtype}: use .astype(np.{wanted})")


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"a value of type {type(value).__name__}"
