"""The instructions that no operator of NumPy does, and the calling of a table's functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oclnb.emulator.lanes import Value

DType = np.dtype[Any]


def on_arrays(function: Callable[..., Any], *args: Value) -> Any:
    """Call a function that needs arrays of one length, and may return a tuple of them."""
    if isinstance(function, np.ufunc) or function is multiply_add:
        return function(*args)
    for array in args:
        if array.ndim:
            return function(*(x if x.ndim else np.full(len(array), x) for x in args))
    results = function(*(each.reshape(1) for each in args))
    return tuple(each[0] for each in results) if isinstance(results, tuple) else results[0]


def apply(function: Callable[..., Any], dtype: DType, *args: Value) -> Value:
    return on_arrays(function, *args).astype(dtype, copy=False)


def typed(value: Value, dtype: DType) -> Value:
    return np.asarray(value).astype(dtype, copy=False)[()]


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """GPUs fuse this. The product of two floats is exact in a double."""
    return np.add(np.multiply(a, b, dtype=np.float64), c, dtype=np.float64)


def divide(a: Value, b: Value) -> Value:
    """Rounds towards zero, where NumPy rounds down."""
    quotient = a // b
    if quotient.min() >= 0:
        return quotient
    return quotient + ((quotient < 0) & (quotient * b != a))


def remainder(a: Value, b: Value) -> Value:
    return a - divide(a, b) * b


def select(test: Value, yes: Value, no: Value) -> Value:
    if test.ndim:
        return np.where(test, yes, no)
    return yes if test else no


def pick(index: Value, values: Sequence[Value]) -> Value:
    """Each lane's `values[index]`, or the first if there is none such."""
    chosen = values[0]
    for n, value in enumerate(values[1:], 1):
        chosen = select(np.asarray(index == n), value, chosen)
    return chosen


def switch(value: Value, cases: Sequence[tuple[Value, int]]) -> Value:
    """The way that goes with each lane's case, or else 0."""
    ways = np.zeros(value.shape, np.int64)
    for case, way in cases:
        ways[np.asarray(value == case, bool)] = way
    return ways[()]


def part(value: Value, index: int, dtype: DType) -> Value:
    """One of the narrower scalars that have the same bits."""
    parts = np.array(value, ndmin=1).view(dtype).reshape(*value.shape, -1)
    return parts[..., index][()]


def join(parts: Sequence[Value], dtype: DType) -> Value:
    """The wider scalar that has the bits of these."""
    return np.stack(np.broadcast_arrays(*parts), axis=-1).view(dtype)[..., 0][()]
