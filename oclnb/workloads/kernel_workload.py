"""Any kernel as a workload: its arguments, its sizes, and what it must compute."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl import Runtime
from oclnb.opencl.hardware.limits import allows_uneven_groups
from oclnb.opencl.hardware.selection import VIRTUAL_DEVICES
from oclnb.opencl.programs import BuildError, BuildRequest, Define
from oclnb.opencl.programs.messages import warn_of_slips
from oclnb.opencl.programs.preprocessor.discovery import discover
from oclnb.opencl.programs.sources import StrPath, clean_text
from oclnb.workloads import outputs
from oclnb.workloads.archive import load_workload, save_workload
from oclnb.workloads.errors import WrongResultError
from oclnb.workloads.expressions import size_from
from oclnb.workloads.kernel_trial import KernelTrial
from oclnb.workloads.outputs import InOut, Local, Observed, Output, OutputRule, SameAs
from oclnb.workloads.space import LOCAL_SIZE, Variant
from oclnb.workloads.workload import Verified, fingerprint, snapshot, varied

Size = int | Sequence[int]

_NO_ANSWER = "No answer was given, so the output is held against that of the unedited kernel."
_IS_THE_REFERENCE = "No answer was given, so this output is unchecked. Edits are held against it."
_NO_REFERENCE = (
    "Nothing checks this output: no answer was given, and the unedited kernel does not build or "
    "does not fit the arguments. Take an edit that works as the reference."
)


class KernelWorkload:
    """A kernel, its input, and its right answer.

    The sizes, `expected` and each argument may be a function of the variant: a dict with every
    define, the source's defaults included, and "local_size". A size may also be text with
    arithmetic on those names, which can be saved. With neither `expected` nor `check`, edits and
    variants are held against the output of the kernel as it is now.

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
        tolerance: the relative error that `expected` allows. By default it is 1e-4, and smaller
            errors fail too if their pattern is that of a slip, such as an index off by one.
        compare: for some outputs, by their parameters' names, a tolerance of their own,
            "fixed-point", "unordered" or "ignored"; or several of these, with commas.
        small: the same kernel on a small input, for `check_memory`.
        lock_step: 32 or 64, if the kernel may rely on so many lanes running together. Where a
            device then fails, `run_isolated` uses the virtual GPU.
        image_formats: OpenCL's channel order and type for some images, by their positions in
            `args`. The others have the plain format of their arrays.
        uneven_groups: the global size is not rounded up, so the last work-group may be smaller.
            That needs OpenCL C 2.0 or later, and a device with non-uniform work-groups.
        captured_on: "virtual-nvidia" or "virtual-amd", if it was captured there. `replace_kernel`
            then gives the program that device again.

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
        global_size: Size | str | Callable[[Variant], Size],
        local_size: Size | str | Callable[[Variant], Size | None] | None = None,
        expected: Any = None,
        check: Callable[..., object] | None = None,
        tolerance: float | None = None,
        compare: Mapping[str, str | float] | None = None,
        small: KernelWorkload | None = None,
        lock_step: int | None = None,
        image_formats: Mapping[int, Sequence[int]] | None = None,
        uneven_groups: bool = False,
        captured_on: str | None = None,
    ) -> None:
        if expected is not None and check is not None:
            raise InputError("give either expected= or check=, not both")
        if compare and check is not None:
            raise InputError("compare= has no effect on check=, which gets the outputs as they are")
        if not isinstance(args, list | tuple):
            raise InputError("args= must be a list of the kernel's arguments, in order")
        outputs.check_tolerance(0 if tolerance is None else tolerance)
        if lock_step not in (None, 32, 64):
            raise InputError(f"lock_step is the 32 or 64 lanes of a warp, not {lock_step!r}")
        if captured_on not in (None, *VIRTUAL_DEVICES):
            raise InputError(f"captured_on is {' or '.join(VIRTUAL_DEVICES)}, not {captured_on!r}")
        self.captured_on = captured_on
        self.request = _request(program, source, kernel).with_defines(defines or {})
        if source is not None:
            warn_of_slips(self.request.title, clean_text(source), stacklevel=2)
        self.kernel = kernel
        self.args = tuple(Local(a.size) if isinstance(a, cl.LocalMemory) else a for a in args)
        self.global_size = global_size
        self.local_size = local_size
        self.uneven_groups = bool(uneven_groups)
        self.expected = expected
        self.check = check
        self.tolerance = tolerance
        self.compare = dict(compare or {})
        self._rules = {name: OutputRule.read(text) for name, text in self.compare.items()}
        self._small = small
        self.image_formats = {n: tuple(map(int, pair)) for n, pair in (image_formats or {}).items()}
        self.lock_step = lock_step and int(lock_step)
        self.unedited: KernelWorkload | None = None
        """With neither `expected` nor `check`, the workload whose output stands in for them."""
        self._unedited_outputs: dict[object, list[np.ndarray]] = {}
        if expected is None and check is None:
            self.unedited = snapshot(self)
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

    def replace(self, **changes: Any) -> KernelWorkload:
        """A copy with some parts changed, such as `compare={"forces": "fixed-point"}`.

        Args:
            changes: new values, by the names of the class's arguments. If they leave it with no
                `expected` and no `check`, its source as it is now counts as the unedited one.
        """
        names = "kernel args global_size local_size expected check tolerance compare lock_step"
        names += " image_formats uneven_groups captured_on"
        parts: dict[str, Any] = {name: getattr(self, name) for name in names.split()}
        parts["small"] = self._small
        changed = KernelWorkload(self.request, **parts | changes)
        if self.unedited and changed.unedited and "expected" not in changes:
            changed.unedited = changed.unedited.with_request(self.unedited.request)
        return changed

    def with_defines(self, defines: Variant) -> Self:
        """A copy with `defines`, a mapping of names to values, added or changed."""
        return self.with_request(self.request.with_defines(defines))

    def tunable(self) -> Mapping[str, Define]:
        """The defines that the source has, by name. A sweep may set any of them."""
        found = discover(self.request)
        return {**found.defines, **found.constants}

    def describe(self) -> str:
        """The kernel's name, its arguments' types and shapes, its sizes and its tolerance."""
        arguments = ", ".join(map(_describe, self.args))
        sizes = f"global {_describe(self.global_size)}, local {_describe(self.local_size)}"
        rules = "".join(f", {name}: {rule}" for name, rule in self.compare.items())
        rules += f", warps of {self.lock_step}" if self.lock_step else ""
        tolerance = outputs.DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance
        return f"{self.kernel or 'kernel'}({arguments}), {sizes}, tolerance {tolerance:g}{rules}"

    @property
    def caveat(self) -> str:
        """What a verdict must add if the workload has no answer of its own, and otherwise ""."""
        return _NO_ANSWER if self.unedited else ""

    def why_unchecked(self) -> str:
        """What a verdict must add in place of `caveat`, if the output was held against nothing."""
        return _IS_THE_REFERENCE if self._is_unedited() else _NO_REFERENCE

    def _is_unedited(self) -> bool:
        return self.unedited is not None and fingerprint(self) == fingerprint(self.unedited)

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
        return KernelTrial(self, kernel, variant)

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
        if values[LOCAL_SIZE] is None:  # The driver chooses, so sizes in text keep the usual one.
            values.usual_local_size = lambda: values.resolve(self.local_size, "local_size")
        sizes = values.resolve(self.global_size, "global_size"), values[LOCAL_SIZE]
        if not self.uneven_groups:
            sizes = _launch_sizes(*sizes)
        elif not allows_uneven_groups(self.request.options.flags("clang")):
            raise InputError("uneven_groups needs a kernel that is built as OpenCL C 2.0 or 3.0")
        args = [values.argument(arg, f"args[{index}]") for index, arg in enumerate(self.args)]
        return sizes, args, self._answers(args, values.resolve(self.expected, "expected"))

    def unedited_outputs(
        self, variant: Variant, engine: object, run: Callable[[KernelWorkload], list[np.ndarray]]
    ) -> list[np.ndarray] | None:
        """What a variant is held against when no answer was given.

        None if there is an answer, if this is the unedited kernel, or if that does not build.

        Args:
            variant: values for defines, and optionally for "local_size".
            engine: names what runs it. Each one runs it once.
            run: gives the outputs of a workload.
        """
        if not self.unedited or (not variant and self._is_unedited()):
            return None
        if engine not in self._unedited_outputs:
            try:
                self._unedited_outputs[engine] = run(self.unedited)
            except (BuildError, InputError) as error:  # A new file has no kernel to run.
                if not variant:
                    return None
                raise InputError(
                    "There is nothing to hold the variants against: no answer was given, and the "
                    "unedited kernel does not build. Take the edit in its place with "
                    f"workload.replace(expected=None).\n{error}"
                ) from None
        return self._unedited_outputs[engine]

    def judge(
        self,
        marks: Mapping[str, Output],
        initial: Sequence[np.ndarray],
        found: Sequence[np.ndarray],
        answers: Sequence[np.ndarray] | None,
        args: Sequence[Any] = (),
    ) -> Verified:
        """Raise `WrongResultError` unless a launch's outputs are right.

        Args:
            marks: each `Output` and `InOut`, by its parameter's name.
            initial, found: their contents before and after the launch.
            answers: as `resolve` or else `unedited_outputs` gives them.
            args: as `resolve` gives them.
        """
        names = list(marks)
        outputs.require_written(names, found, initial)
        if unknown := self._rules.keys() - marks.keys():
            raise InputError(
                f"compare= names {min(unknown)}, but the outputs are {', '.join(names)}"
            )
        error = None
        if answers is not None:
            given = (arg.array if isinstance(arg, InOut) else arg for arg in args)
            inputs = [each for each in given if isinstance(each, np.ndarray)]
            error_of = functools.partial(self._error_of, inputs)
            try:
                error = max(map(error_of, names, marks.values(), initial, found, answers))
            except WrongResultError as wrong:
                raise WrongResultError(
                    f"{wrong}. {self.caveat}".removesuffix(". "), wrong.error, wrong.first
                ) from None
        elif self.check is not None:
            outputs.require_numbers(names, found)
            outputs.apply_check(self.check, found)
        return Verified(found[0] if len(found) == 1 else tuple(found), error)

    def _error_of(
        self,
        inputs: Sequence[np.ndarray],
        name: str,
        mark: Output,
        initial: np.ndarray,
        found: np.ndarray,
        answer: np.ndarray,
    ) -> float:
        rule = self._rules.get(name, OutputRule())
        if rule.ignored:
            return 0.0
        if found.shape != answer.shape:
            raise WrongResultError(f"`{name}` has the shape {found.shape}, not {answer.shape}")
        if np.array_equal(found, answer):  # As in most replays, and far quicker to see.
            return 0.0
        if self.unedited and not isinstance(mark, Observed):
            mark = Observed(initial)  # What that kernel leaves alone is no fault of an edit.
        if isinstance(mark, Observed):
            found, answer = mark.comparable(found, answer)
        outputs.require_numbers([name], [found])
        if rule.fixed_point:
            answer = answer.astype(found.dtype)
        tolerance = self.tolerance if rule.tolerance is None else rule.tolerance
        try:
            pair = rule.comparable(found), rule.comparable(answer)
            if tolerance is not None:
                return outputs.relative_error(name, *pair, tolerance)
            error = outputs.relative_error(name, *pair, outputs.DEFAULT_TOLERANCE)
            if found.dtype.kind == "f" and answer.dtype.kind != "c":
                outputs.require_no_slip(name, *pair, inputs, error)
            return error
        except WrongResultError as wrong:
            wrong.first = None if rule.unordered else wrong.first  # It counts sorted rows.
            raise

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
        return None if expected is None else outputs.match_expected(expected, written)

    def __repr__(self) -> str:
        return f"<KernelWorkload {self.request.title}: {self.describe()}>"


class _Values(dict[str, Any]):
    """What a function of the variant is given. The source is read only for a missing name."""

    def __init__(self, request: BuildRequest, variant: Variant) -> None:
        super().__init__({**request.all_defines, **variant})
        self._request = request
        self.usual_local_size: Callable[[], Any] = lambda: None

    def __missing__(self, name: str) -> Any:
        found = discover(self._request)
        return {**found.defines, **found.constants}[name].default

    def argument(self, arg: Any, role: str) -> Any:
        arg = self.resolve(arg, role) if callable(arg) else arg
        return Local(self.resolve(arg.nbytes, role)) if isinstance(arg, Local) else arg

    def _number_of(self, name: str) -> Any:
        value = self[name]
        if name == LOCAL_SIZE and value is None:
            value = self.usual_local_size()
        if value is None or isinstance(value, str):
            raise KeyError(name)
        return np.atleast_1d(value) if name == LOCAL_SIZE else value

    def resolve(self, value: Any, role: str) -> Any:
        if isinstance(value, str) and role != "expected":
            return size_from(value, self._number_of)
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
    if isinstance(value, np.void):
        return f"struct of {value.nbytes} bytes"
    return "function" if callable(value) else str(value)
