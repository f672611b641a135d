"""Answers pyopencl's question about a struct's layout on the dry run, which runs no kernel.

`pyopencl.tools.match_dtype_to_c_struct` has a kernel report the size and the offsets, and gives
up over zeros. OpenCL C fixes the layout, so the read can be given the true numbers.
"""

from __future__ import annotations

import sys
import traceback
from typing import Any

import numpy as np
from pyopencl import cltypes


def fill_in_layout(hostbuf: Any) -> None:
    """If the read into `hostbuf` is that function's, put in what its kernel would have written."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "match_dtype_to_c_struct":
            size, offsets = layout_of(np.dtype(frame.f_locals["dtype"]))
            hostbuf[:] = [size, *offsets]
            return


def layout_of(struct: np.dtype) -> tuple[int, list[int]]:
    """Its size in OpenCL C, and the offsets of its fields, taken in the order of NumPy's."""
    fields = sorted((struct.fields or {}).values(), key=lambda field: field[1])
    end, offsets = 0, []
    for dtype, *_ in fields:
        offsets.append(_rounded_up(end, _alignment(dtype)))
        end = offsets[-1] + dtype.itemsize
    return _rounded_up(end, _alignment(struct)), offsets


def _alignment(dtype: np.dtype) -> int:
    dtype = dtype.base  # An array is aligned as its elements are.
    if dtype.fields is None or dtype in cltypes.vec_type_to_scalar_and_count:
        return dtype.itemsize
    return max(_alignment(field[0]) for field in dtype.fields.values())


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
