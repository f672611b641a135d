"""Any kernel as a workload: its arguments, its sizes, and what it must compute."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.programs import BuildRequest, Define, Kernel, Parameter
from oclnb.opencl.programs.arguments import convert
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.opencl.programs.sources import StrPath
from oclnb.opencl.trace.operation import Operation
from oclnb.workloads import outputs
from oclnb.workloads.archive import load_workload, save_workload
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.outputs import InOut, Observed, Output, SameAs
from oclnb.workloads.space import LOCAL_SIZE, Variant
from oclnb.workloads.workload import Verified, varied

Size = int | Sequence[int]

_GUARD_BYTES = 16_384


class Local:
    """A `__local` argument of `nbytes` bytes."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = operator.index(nbytes)

    def __repr__(self) -> str:
        return f"Local({self.nbytes})"


class KernelWorkload:
    """A kernel, its input, and its right answer.

    The sizes, `expected` and each argument may be a function of the variant: a dict with every
    define, the source's defaults included, and "local_size".

    Args:
        program: a kernel file, a `BuildRequest`, or a built `Program`.
        source: OpenCL C text, in place of a file.
        kernel: its name, if the program has several.
        defines: the values of macros, before a variant adds its own.
        args: arrays, numbers, `Local`, `SameAs`, and at least one `Output` or `InOut`.
        global_size: in work-items. It is rounded up to a multiple of the local size.
        local_size: the work-items in a group. None leaves that to the driver.
        expected: the output, or a list of them.
        check: in place of `expected`; takes the outputs, and returns True or asserts.
        tolerance: the relative error that `expected` allows.
        small: the same kernel on a small input, for `check_memory`.

    Example:
        x = np.ones(1000, np.float32)
        workload = oclnb.KernelWorkload(
            "twice.cl", args=[x, oclnb.Output(1000), 1000], global_size=1000, expected=2 * x
        )
    """

    def __init__(
        self,
        program: StrPath | BuildRequest | Any = None,
        *,
        source: str | None = None,
        kernel: str | None = None,
        defines: Variant | None = None,
        args: Sequence[Any],
        global_size: Size | Callable[[Variant], Size],
        local_size: Size | Callable[[Variant], Size | None] | None = None,
        expected: Any = None,
        check: Callable[..., object] | None = None,
        tolerance: float = 1e-4,
        small: KernelWorkload | None = None,
    ) -> None:
        if (expected is None) == (check is None):
            raise InputError("give either expected= or check=: a kernel is verified before timing")
        if not isinstance(args, list | tuple):
            raise InputError("args= must be a list of the kernel's arguments, in order")
        if not (isinstance(tolerance, int | float | np.floating) and 0 <= tolerance < 0.5):
            raise InputError(f"tolerance is a relative error below 0.5, not {tolerance!r}")
        self.request = _request(program, source, kernel).with_defines(defines or {})
        self.kernel = kernel
        self.args = tuple(Local(a.size) if isinstance(a, cl.LocalMemory) else a for a in args)
        self.global_size = global_size
        self.local_size = local_size
        self.expected = expected
        self.check = check
        self.tolerance = tolerance
        self._small = small
        if not any(map(callable, [*args, expected])):
            self._answers(self.args, expected)

    @classmethod
    def load(cls, path: StrPath) -> KernelWorkload:
        """Read a file from `save` or `oclnb capture`. A damaged one raises `InputError`.

        Args:
            path: the file. It holds all the sources, so it opens on any machine.

        Example:
            workload = oclnb.KernelWorkload.load("blur.oclnb")
            oclnb.run_isolated(rt, workload)
        """
        return load_workload(cls, path)

    def save(self, path: StrPath) -> Path:
        """Write the sources, options, arguments and answer, up to 1,000 MB, and return the path.

        The file holds no code, so a workload with a function in it raises `UnsupportedError`.

        Args:
            path: the file. It may replace an earlier workload, and nothing else.
        """
        return save_workload(self, path)

    def with_request(self, request: BuildRequest) -> Self:
        """A copy that builds `request`, such as an edited source, for the same input and answer."""
        changed = copy.copy(self)
        changed.request = request
        return changed

    def with_defines(self, defines: Variant) -> Self:
        """A copy with `defines`, a mapping of names to values, added or changed."""
        return self.with_request(self.request.with_defines(defines))

    def tunable(self) -> Mapping[str, Define]:
        """The defines that the source has, by name. A sweep may set any of them."""
        return discover(self.request).defines

    def describe(self) -> str:
        """The kernel's name, its arguments' types and shapes, its sizes and its tolerance."""
        arguments = ", ".join(map(_describe, self.args))
        sizes = f"global {_describe(self.global_size)}, local {_describe(self.local_size)}"
        return f"{self.kernel or 'kernel'}({arguments}), {sizes}, tolerance {self.tolerance:g}"

    def small(self) -> KernelWorkload:
        """The workload given as `small`, with this one's source; without one, this workload."""
        return self._small.with_request(self.request) if self._small else self

    def with_answer(self) -> Self:
        """This workload itself, as its answer was given and needs no working out."""
        return self

    def prepare(self, rt: Runtime, variant: Variant) -> KernelTrial:
        """Build a variant, and put its arguments on the device.

        Args:
            rt: the device.
            variant: values for defines, and optionally for "local_size".
        """
        kernel = varied(self.request, variant).build(rt).kernel(self.kernel)
        return KernelTrial(self, kernel, *self.resolve(variant))

    def resolve(
        self, variant: Variant
    ) -> tuple[tuple[Size, Size | None], list[Any], list[np.ndarray] | None]:
        """The global and local size, the arguments and the answers, with each function called.

        Args:
            variant: values for defines, and optionally for "local_size".
        """
        values = _Values(varied(self.request, variant), variant)
        if LOCAL_SIZE not in variant:
            values[LOCAL_SIZE] = values.resolve(self.local_size, "local_size")
        sizes = _launch_sizes(values.resolve(self.global_size, "global_size"), values[LOCAL_SIZE])
        args = [values.resolve(arg, f"args[{index}]") for index, arg in enumerate(self.args)]
        return sizes, args, self._answers(args, values.resolve(self.expected, "expected"))

    def judge(
        self,
        marks: Mapping[str, Output],
        initial: Sequence[np.ndarray],
        found: Sequence[np.ndarray],
        answers: Sequence[np.ndarray] | None,
    ) -> Verified:
        """Raise `WrongResultError` unless a launch's outputs are right.

        Args:
            marks: each `Output` and `InOut`, by its parameter's name.
            initial, found: their contents before and after the launch.
            answers: as `resolve` gives them.
        """
        names = list(marks)
        outputs.require_written(names, found, initial)
        error = None
        if answers is not None:
            pairs = [
                mark.comparable(array, answer) if isinstance(mark, Observed) else (array, answer)
                for mark, array, answer in zip(marks.values(), found, answers, strict=True)
            ]
            outputs.require_numbers(names, [array for array, _ in pairs])
            error = max(
                outputs.relative_error(name, *pair, self.tolerance)
                for name, pair in zip(names, pairs, strict=True)
            )
        elif self.check is not None:
            outputs.require_numbers(names, found)
            outputs.apply_check(self.check, found)
        return Verified(found[0] if len(found) == 1 else tuple(found), error)

    def _answers(self, args: Sequence[Any], expected: Any) -> list[np.ndarray] | None:
        written = [arg for arg in args if isinstance(arg, Output)]
        if not written:
            raise InputError(
                "mark what the kernel writes with Output(shape, dtype) or InOut(array)"
            )
        for index, arg in enumerate(args):
            if isinstance(arg, SameAs) and not (
                0 <= arg.index < index and isinstance(args[arg.index], np.ndarray | Output)
            ):
                raise InputError(f"args[{index}] is {arg}, which is not an earlier array")
        return None if self.check else outputs.match_expected(expected, written)

    def __repr__(self) -> str:
        return f"<KernelWorkload {self.request.title}: {self.describe()}>"


class KernelTrial:
    """One variant on the device."""

    def __init__(
        self,
        workload: KernelWorkload,
        kernel: Kernel,
        sizes: tuple[Size, Size | None],
        args: Sequence[Any],
        answers: list[np.ndarray] | None,
    ) -> None:
        if len(args) != len(kernel.parameters):
            raise InputError(
                f"{kernel.signature} takes {len(kernel.parameters)} arguments, not {len(args)}"
            )
        self._workload, self._answers = workload, answers
        self._arrays: list[_DeviceArray] = []
        self._outputs: list[_DeviceArray] = []
        self._updated: list[_DeviceArray] = []
        self.found: list[np.ndarray] = []
        """The outputs of the last `run`, right or wrong."""
        self._marks = [arg for arg in args if isinstance(arg, Output)]
        bound: list[Any] = []
        for parameter, arg in zip(kernel.parameters, args, strict=True):
            shared = isinstance(arg, SameAs)
            bound.append(bound[arg.index] if shared else self._place(kernel, parameter, arg))
        self._launch = kernel.bind(*sizes, *bound)

    def run(self) -> None:
        self._launch().wait()
        self.found = [array.download() for array in self._outputs]

    def launch(self) -> list[Operation]:
        return [self._launch()]

    def reset(self) -> None:
        for array in self._updated:
            array.upload()

    def check_guards(self) -> None:
        """Raise `WrongResultError` if the kernel wrote past the end of an array."""
        for array in self._arrays:
            array.check_guard()

    def verify(self) -> Verified:
        self.check_guards()
        marks = {array.name: mark for array, mark in zip(self._outputs, self._marks, strict=True)}
        initial = [array.initial for array in self._outputs]
        return self._workload.judge(marks, initial, self.found, self._answers)

    def _place(self, kernel: Kernel, parameter: Parameter, arg: Any) -> Any:
        """The argument as the kernel takes it, with any array moved to the device."""
        if isinstance(arg, Local):
            return cl.LocalMemory(arg.nbytes)
        value = arg
        if isinstance(arg, Output):
            value = arg.initial(self._answers[len(self._outputs)] if self._answers else None)
        value = convert(kernel.name, parameter, value)
        if not isinstance(value, np.ndarray):
            return value
        array = _DeviceArray(
            kernel.program.rt, parameter, value, mark=0xA0 + len(self._arrays) % 16
        )
        self._arrays.append(array)
        if isinstance(arg, Output):
            self._outputs.append(array)
        if isinstance(arg, InOut):
            self._updated.append(array)
        return array.buffer


class _DeviceArray:
    """An array on the device, followed by a guard band that shows a write past its end."""

    def __init__(self, rt: Runtime, parameter: Parameter, array: np.ndarray, *, mark: int) -> None:
        self.name = parameter.name
        self.initial = np.ascontiguousarray(array)
        # Constant memory is scarce, and Oclgrind must see the true end of the buffer.
        guarded = parameter.space == "global" and rt.device.vendor != "oclgrind"
        self._guard = np.full(_GUARD_BYTES if guarded else 0, mark, np.uint8)
        self.buffer = rt.buffer(self.name, array.nbytes + self._guard.nbytes)
        self.upload()
        if guarded:
            with rt.trace.paused():
                self.buffer.upload(self._guard, offset=array.nbytes)

    def upload(self) -> None:
        self.buffer.upload(self.initial)

    def download(self) -> np.ndarray:
        found = np.empty_like(self.initial)
        self.buffer.download(found)
        return found

    def check_guard(self) -> None:
        found = np.empty_like(self._guard)
        if found.size:
            with self.buffer.rt.trace.paused():
                self.buffer.download(found, offset=self.initial.nbytes)
        if (damaged := found != self._guard).any():
            index = self.initial.size + damaged.argmax() // self.initial.itemsize
            raise WrongResultError(
                f"the kernel wrote past the end of `{self.name}`, at element {index:,} of "
                f"{self.initial.size:,}; spare work-items of the last work-group must do nothing"
            )


class _Values(dict[str, Any]):
    """What a function of the variant is given. The source is read only for a missing name."""

    def __init__(self, request: BuildRequest, variant: Variant) -> None:
        super().__init__({**request.all_defines, **variant})
        self._request = request

    def __missing__(self, name: str) -> Any:
        return discover(self._request).defines[name].default

    def resolve(self, value: Any, role: str) -> Any:
        try:
            return value(self) if callable(value) else value
        except Exception as error:
            raise InputError(f"the function for {role} raised {error!r}") from error


def _request(program: Any, source: str | None, kernel: str | None) -> BuildRequest:
    request = getattr(program, "request", program)
    if isinstance(request, BuildRequest):
        return request if source is None else request.replace(source=source)
    return BuildRequest(program, source=source, name=kernel if program is None else None)


def _launch_sizes(global_size: Size, local_size: Size | None) -> tuple[Size, Size | None]:
    if local_size is None:
        return global_size, None
    whole, group = np.atleast_1d(global_size), np.atleast_1d(local_size)
    if whole.shape != group.shape or group.dtype.kind not in "iu" or group.min() < 1:
        return global_size, local_size  # The launch itself says what is wrong with these.
    return (-(-whole // group) * group).tolist(), local_size


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    return "function" if callable(value) else str(value)
