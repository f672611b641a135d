"""The variants of a kernel that a sweep may try."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.workloads.expressions import Restriction, read_restriction

LOCAL_SIZE = "local_size"
DEVICE = "device"
MAX_VARIANTS = 1_000_000

Value = bool | int | float | str | tuple[int, ...] | None
Variant = Mapping[str, Any]
"""One value for each parameter: defines by name, and optionally `local_size` and `device`."""
Axes = dict[str, tuple[Value, ...]]


def defines_of(variant: Variant) -> dict[str, Any]:
    return {name: value for name, value in variant.items() if name not in (LOCAL_SIZE, DEVICE)}


def format_value(value: Value) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    return "default" if value is None else str(value)


def format_variant(variant: Variant) -> str:
    """{'TILE': 16, 'local_size': (8, 8)} -> 'TILE=16, local_size=8x8'."""
    return ", ".join(
        name if value is None and name != LOCAL_SIZE else f"{name}={format_value(value)}"
        for name, value in variant.items()
    )


def key_of(variant: Variant) -> tuple[tuple[str, Value], ...]:
    return tuple(sorted(variant.items(), key=lambda item: item[0]))


def plain_value(name: str, value: object) -> Value:
    """A parameter's value in the form that is compared, saved and sent to workers."""
    if isinstance(value, np.generic):
        value = value.item()
    if name == LOCAL_SIZE:
        return _plain_local_size(value)
    if name == DEVICE:
        value = getattr(getattr(value, "device", value), "selector", value)
        if not isinstance(value, str):
            raise InputError(f"a device is a name, a Device or a Runtime, not {value!r}")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{name} cannot be {value}")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InputError(f"{name} takes numbers, booleans and text, not {value!r}")


def _plain_local_size(value: object) -> Value:
    if value is None:
        return None
    sizes: list[Any] = list(value) if isinstance(value, tuple | list | np.ndarray) else [value]
    whole = all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in sizes)
    if not (whole and 1 <= len(sizes) <= 3 and min(sizes) > 0):
        raise InputError(f"a local_size is one to three positive integers or None, not {value!r}")
    return int(sizes[0]) if len(sizes) == 1 else tuple(int(n) for n in sizes)


def read_axes(space: Mapping[str, Iterable[object]]) -> Axes:
    """Check a mapping from each parameter's name to its values."""
    if not isinstance(space, Mapping) or not space:
        raise InputError("a sweep needs parameters and their values, as in {'TILE': [8, 16]}")
    axes = {name: _read_axis(name, values) for name, values in space.items()}
    if math.prod(map(len, axes.values())) > MAX_VARIANTS:
        raise InputError(f"the space is larger than the limit of {MAX_VARIANTS:,} variants")
    return axes


def _read_axis(name: object, values: object) -> tuple[Value, ...]:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise InputError(f"{name!r} is not a valid name for a define")
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} needs a list of values, such as [{values!r}]")
    axis = tuple(plain_value(name, value) for value in itertools.islice(values, MAX_VARIANTS + 1))
    if not axis:
        raise InputError(f"{name} has no values")
    if len(set(axis)) < len(axis):
        raise InputError(f"{name} lists the same value twice")
    return axis


def list_variants(axes: Axes, where: Restriction | str | None) -> list[Variant]:
    """Every combination that `where` allows. The last parameter changes fastest."""
    if isinstance(where, str):
        where = read_restriction(where, axes) if where.strip() else None
    variants: list[Variant] = []
    for values in itertools.product(*axes.values()):
        variant = dict(zip(axes, values, strict=True))
        try:
            allowed = where is None or bool(where(dict(variant)))
        except Exception as error:
            raise InputError(
                f"the restriction raised {error!r} for {format_variant(variant)}"
            ) from error
        if allowed:
            variants.append(variant)
    if not variants:
        raise InputError("the restriction rules out every variant")
    return variants
