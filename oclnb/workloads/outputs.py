"""The arguments that a kernel writes: how they start out, and how they are judged."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oclnb.closeness import element_sizes, misses_and_allowances
from oclnb.errors import InputError
from oclnb.opencl.memory.alignment import as_dtype, as_shape
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.slips import find_slip

DEFAULT_TOLERANCE = 1e-4
_POISON_BYTE = 0xA5


class Output:
    """An argument that the kernel must fill. It starts as NaN, or as wrong integers.

    Args:
        shape: of the array.
        dtype: a type of plain numbers. A vector type such as float4 takes a last axis instead.
    """

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> None:
        self.shape = as_shape(shape)
        self.dtype = _numeric(as_dtype(dtype))

    def initial(self, expected: np.ndarray | None) -> np.ndarray:
        """The contents before a launch. Integers differ from `expected`, if that is known."""
        if self.dtype.kind in "fc":
            return np.full(self.shape, np.nan, self.dtype)
        if expected is not None:
            return ~expected.astype(self.dtype)
        return np.full(self.shape, _POISON_BYTE * 0x0101010101010101, np.uint64).astype(self.dtype)

    def __repr__(self) -> str:
        return f"Output({self.shape}, {self.dtype})"


class InOut(Output):
    """An argument that the kernel updates. Every launch starts from a copy of `array`.

    Args:
        array: the contents before the launch, which also give the shape and the type.
    """

    def __init__(self, array: ArrayLike) -> None:
        self.array = np.array(array, order="C", ndmin=1)
        super().__init__(self.array.shape, self.array.dtype)

    def initial(self, expected: np.ndarray | None) -> np.ndarray:
        """The contents before a launch, which do not depend on `expected`."""
        return self.array

    def __repr__(self) -> str:
        return f"InOut({self.shape}, {self.dtype})"


class Observed(InOut):
    """A buffer as a captured launch found it. What the launch left alone may be junk, even NaN.

    Args:
        array: the contents before the launch.
        padded: each row is a vector of 3, whose fourth element means nothing.
    """

    def __init__(self, array: ArrayLike, *, padded: bool = False) -> None:
        super().__init__(array)
        self.padded = padded

    def comparable(self, found: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Copies of both in which junk that agrees has become a typical result.

        Otherwise a NaN would fail the check, and one huge value would loosen its tolerance.

        Args:
            found, expected: the contents after this launch, and after the captured one.
        """
        with np.errstate(invalid="ignore"):
            junk = (expected == self.array) | np.isnan(expected)
            agrees = junk & ((found == expected) | (np.isnan(found) & np.isnan(expected)))
        if self.padded:
            junk[..., -1] = agrees[..., -1] = True
        results = np.abs(expected[~junk & np.isfinite(expected)])
        typical = np.asarray(np.median(results) if results.size else 0).astype(expected.dtype)
        return np.where(agrees, typical, found), np.where(agrees, typical, expected)


class Local:
    """A `__local` argument of `nbytes` bytes: a number, or text such as "4 * local_size"."""

    def __init__(self, nbytes: int | str) -> None:
        self.nbytes = nbytes if isinstance(nbytes, str) else operator.index(nbytes)

    def __repr__(self) -> str:
        return f"Local({self.nbytes!r})"


class SameAs:
    """A pointer to the very buffer of an earlier argument, as when a kernel works in place.

    Args:
        index: the position of that argument, counted from 0.
    """

    def __init__(self, index: int) -> None:
        self.index = operator.index(index)

    def __repr__(self) -> str:
        return f"SameAs({self.index})"


@dataclass(frozen=True)
class OutputRule:
    """How one output is compared with its answer, if not in the usual way.

    Attributes:
        fixed_point: its integers stand for real numbers, and so get the tolerance.
        unordered: its rows may come in any order.
        ignored: it is not compared at all.
        tolerance: in place of the workload's.
    """

    fixed_point: bool = False
    unordered: bool = False
    ignored: bool = False
    tolerance: float | None = None

    @classmethod
    def read(cls, text: str | float) -> OutputRule:
        """From a tolerance, or from words such as "unordered, 1e-3"."""
        words = {word.strip() for word in str(text).split(",")}
        numbers = words - {"fixed-point", "unordered", "ignored"}
        try:
            (tolerance,) = map(float, numbers) if numbers else (None,)
        except ValueError:
            raise InputError(
                "an output is compared as fixed-point, unordered or ignored, or with one "
                f"tolerance, not as {text!r}"
            ) from None
        check_tolerance(tolerance or 0)
        return cls("fixed-point" in words, "unordered" in words, "ignored" in words, tolerance)

    def comparable(self, array: np.ndarray) -> np.ndarray:
        """The array in the form that is compared."""
        if self.fixed_point and array.dtype.kind in "iu":
            # Unsigned, so that atomics can add to it, a negative sum has wrapped around.
            array = array.view(f"i{array.itemsize}").astype(float)
        elif self.tolerance and array.dtype.kind in "iu":
            array = array.astype(float)
        if self.unordered:
            array = array[np.lexsort(array.reshape(len(array), -1).T[::-1])]
        return array


def check_tolerance(tolerance: object) -> None:
    if not (isinstance(tolerance, int | float | np.floating) and 0 <= tolerance < 0.5):
        raise InputError(f"tolerance is a relative error below 0.5, not {tolerance!r}")


def _numeric(dtype: np.dtype) -> np.dtype:
    if dtype.kind not in "iufc":
        raise InputError(f"an output holds plain numbers, not {dtype}; give vectors a last axis")
    return dtype


def match_expected(expected: object, outputs: Sequence[Output]) -> list[np.ndarray]:
    """One array for each output, in that output's shape."""
    several = isinstance(expected, list | tuple) and len(expected) == len(outputs)
    if len(outputs) > 1 and not several:
        raise InputError(f"expected= needs a list of {len(outputs)} arrays, one for each output")
    given = list(expected) if isinstance(expected, list | tuple) and several else [expected]
    arrays = []
    for array, output in zip(map(np.asarray, given), outputs, strict=True):
        numbers = array.dtype.kind in "biufc"
        if not numbers or (not isinstance(output, Observed) and np.isnan(array.min(initial=0))):
            raise InputError("expected= must hold numbers, and no NaN")
        if array.size != np.prod(output.shape):
            raise InputError(f"expected= has the shape {array.shape}, which does not fit {output}")
        arrays.append(array.reshape(output.shape))
    return arrays


def require_written(
    names: Sequence[str], found: Sequence[np.ndarray], initial: Sequence[np.ndarray]
) -> None:
    """A failure that no check may excuse."""
    if all(a.tobytes() == b.tobytes() for a, b in zip(found, initial, strict=True)):
        raise WrongResultError(
            f"the kernel left `{'` and `'.join(names)}` untouched. A compiler may drop a store "
            "that depends on an uninitialised variable; `check_memory` finds those"
        )


def describe_gaps(found: Sequence[np.ndarray]) -> str:
    """How many values are NaN or still as an `Output` starts, in words. "" if none is."""
    count = 0
    for array in found:
        if array.dtype.kind in "fc":
            count += int(np.isnan(array).sum())
        elif array.dtype.kind in "iu" and array.itemsize >= 4:  # Smaller ones may be so by chance.
            count += int((array == Output(1, array.dtype).initial(None)).sum())
    total = sum(array.size for array in found)
    return f"{count:,} of {total:,} values are NaN or were never written" if count else ""


def require_numbers(names: Sequence[str], found: Sequence[np.ndarray]) -> None:
    """No check may excuse a NaN either."""
    for name, array in zip(names, found, strict=True):
        if (bad := np.isnan(array)).any():
            first = _element(name, array, bad.argmax())
            raise WrongResultError(
                f"{bad.sum():,} of the {bad.size:,} values of `{name}` are NaN or were never "
                f"written, the first at {first}",
                first=(name, int(bad.argmax()), f"{first} is NaN or was never written"),
            )


def relative_error(name: str, found: np.ndarray, expected: np.ndarray, tolerance: float) -> float:
    """The largest relative error of any element. Raises `WrongResultError` past `tolerance`.

    The rule is that of `assert_close`. A workload has no `atol` to give, so that is `tolerance`
    times the mean magnitude, which lets a result of mostly zeros have its rounding errors.
    Integers must be exact.
    """
    if np.array_equal(found, expected):
        return 0.0
    mean = float(np.nan_to_num(np.abs(expected).astype(float), posinf=0).mean()) or 1.0
    rtol = 0.0 if found.dtype.kind in "iu" else tolerance
    misses, allowed = misses_and_allowances(found, expected, rtol=rtol, atol=rtol * mean)
    errors = misses / (element_sizes(expected) + mean)
    error = float(errors.max())
    if (wrong := misses > allowed).any():
        raise _wrong_values(name, found, expected, wrong, errors.argmax(), error)
    return error


def require_no_slip(
    name: str, found: np.ndarray, expected: np.ndarray, inputs: Sequence[np.ndarray], error: float
) -> None:
    """Raise `WrongResultError` if floats whose relative `error` has passed differ by a slip."""
    if error and (slip := find_slip(found, expected, inputs)):
        remark = f": {slip.reason}. If that is meant, give a tolerance"
        raise _wrong_values(name, found, expected, slip.wrong, slip.wrong.argmax(), error, remark)


def _wrong_values(
    name: str,
    found: np.ndarray,
    expected: np.ndarray,
    wrong: np.ndarray,
    worst: np.intp,
    error: float,
    remark: str = "",
) -> WrongResultError:
    of_worst, of_first = (
        f"{_element(name, found, n)} is {found.flat[n]!s}, not {expected.flat[n]!s}"
        for n in (worst, wrong.argmax())
    )
    return WrongResultError(
        f"{of_worst} ({wrong.sum():,} of {found.size:,} values are wrong){remark}",
        error if np.isfinite(error) else None,
        (name, int(wrong.argmax()), of_first),
    )


def apply_check(check: Callable[..., object], found: Sequence[np.ndarray]) -> None:
    """A check passes by returning True, or by returning nothing after its own assertions."""
    if not any(array.any() for array in found):
        raise WrongResultError("the kernel wrote only zeros; if that is right, use expected=")
    try:
        verdict = check(*found)
    except AssertionError as error:
        raise WrongResultError(f"the check failed: {error}".strip(": \n")) from None
    if verdict is not None and np.asarray(verdict).dtype != bool:
        raise InputError(f"check= must return True or False, not {verdict!r:.60}")
    if verdict is not None and not np.all(np.asarray(verdict)):
        raise WrongResultError("the check returned False")


def _element(name: str, array: np.ndarray, flat_index: np.intp) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(flat_index, array.shape)))}]"
