"""One variant of a kernel workload on the virtual GPU, which needs no device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclnb.emulator import (
    Allowance,
    CompilerError,
    Dispatch,
    HaltedError,
    KernelFaultError,
    LocalSpace,
    OutOfTimeError,
    Texture,
    VirtualProgram,
)
from oclnb.emulator.clang import clang_version
from oclnb.emulator.program import KernelParameter
from oclnb.errors import InputError
from oclnb.opencl import BuildError, BuildRequest
from oclnb.opencl.programs.arguments import convert
from oclnb.opencl.programs.messages import Message, read_log
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.signatures import BUILTIN_TYPE, Parameter
from oclnb.workloads.errors import KernelCrashError, KernelTimeoutError, StoppedError
from oclnb.workloads.images import texture_of
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.outputs import Local, Output, SameAs
from oclnb.workloads.space import Variant
from oclnb.workloads.workload import Verified, name_build, varied

_UNEDITED_LIMIT_S = 60.0


@dataclass(frozen=True)
class VirtualLaunch:
    """A `dispatch`, with the `request` that its program was built from."""

    dispatch: Dispatch
    request: BuildRequest

    @property
    def sources(self) -> dict[str, str]:
        """The text of each file."""
        return dict(assemble(self.request).files)


@contextmanager
def compiling(request: BuildRequest, device: str) -> Iterator[tuple[str, list[str]]]:
    """Gives a request's whole text and flags, and makes a `BuildError` of clang's complaints."""

    def failure(log: str, messages: Sequence[Message]) -> BuildError:
        summary = f"{request.title} failed to build with {clang_version()} for {device}:"
        command = request.command("clang")
        return BuildError(summary, device, request.all_defines, command, log, messages)

    unit = assemble(request)
    if unit.problems:
        raise failure("\n".join(map(str, unit.problems)), unit.problems)
    try:
        yield unit.text, request.options.with_environment().flags("clang")
    except CompilerError as error:
        raise failure(*read_log(str(error), unit)) from None


def virtual_program(request: BuildRequest) -> VirtualProgram:
    with compiling(request, "the virtual GPU") as (text, flags):
        return VirtualProgram(text, flags)


@contextmanager
def as_on_a_device(request: BuildRequest) -> Iterator[None]:
    """Raises the errors that `run_isolated` does, for a launch that ends early."""
    kinds = {
        KernelFaultError: KernelCrashError,
        OutOfTimeError: KernelTimeoutError,
        HaltedError: StoppedError,
    }
    try:
        yield
    except (KernelFaultError, OutOfTimeError, HaltedError) as error:
        kind = next(ours for theirs, ours in kinds.items() if isinstance(error, theirs))
        raise kind(f"{name_build(request)} did not finish. {error}") from error


class VirtualTrial:
    """One variant of a `KernelWorkload`, on arrays of its own. It needs no device.

    Attributes:
        launch: running it fills `outputs`.
        lanes: the width of a warp, with which the unedited kernel runs if it gives the answer.
        outputs: each `Output` and `InOut`, by its parameter's name.
        answers: what they should hold, if the workload says.
        unset: the positions of the arguments that hold nothing until the kernel writes them.
    """

    def __init__(self, workload: KernelWorkload, variant: Variant, lanes: int = 32) -> None:
        self.lanes, self._variant = lanes, variant
        request = varied(workload.request, variant)
        program = virtual_program(request)
        if workload.kernel is None and len(program.signatures) != 1:
            known = ", ".join(program.signatures) or "none"
            raise InputError(f"say which kernel of {request.title} to run; it has {known}")
        name = workload.kernel or next(iter(program.signatures))
        parameters = program.signature(name).parameters
        (whole, group), args, self.answers = workload.resolve(variant)
        if len(args) != len(parameters):
            signature = ", ".join(str(as_a_driver_gives(each)) for each in parameters)
            raise InputError(
                f"{name}({signature}) takes {len(parameters)} arguments, not {len(args)}"
            )
        self._workload, self._args = workload, args
        self.outputs: dict[str, np.ndarray] = {}
        self._marks: dict[str, Output] = {}
        self._initial: list[np.ndarray] = []
        self.unset = [index for index, arg in enumerate(args) if type(arg) is Output]
        bound: list[Any] = []
        formats = workload.image_formats
        for parameter, arg in zip(parameters, args, strict=True):
            shared = isinstance(arg, SameAs)
            bound.append(
                bound[arg.index]
                if shared
                else self._place(name, parameter, arg, formats.get(len(bound)))
            )
        sizes = _listed(whole), None if group is None else _listed(group)
        self.launch = VirtualLaunch(Dispatch(program, name, *sizes, bound), request)

    def take_results(self, finished: Dispatch) -> None:
        """Fill the outputs from a copy of the launch that has run."""
        for own, theirs in zip(self.launch.dispatch.args, finished.args, strict=True):
            if isinstance(own, Texture):
                own.pixels[...] = theirs.pixels
            elif isinstance(own, np.ndarray):
                own[...] = theirs

    def verify(self) -> Verified:
        """Judge the outputs. Raises `WrongResultError` unless they are right."""
        if self.answers is None:
            engine = "virtual", self.lanes
            self.answers = self._workload.unedited_outputs(self._variant, engine, self._outputs_of)
        found = list(self.outputs.values())
        return self._workload.judge(self._marks, self._initial, found, self.answers, self._args)

    def _outputs_of(self, workload: KernelWorkload) -> list[np.ndarray]:
        trial = VirtualTrial(workload, {}, self.lanes)
        with as_on_a_device(workload.request):
            trial.launch.dispatch.run(self.lanes, allowance=Allowance(_UNEDITED_LIMIT_S, None))
        return list(trial.outputs.values())

    def _place(
        self, kernel: str, parameter: KernelParameter, arg: Any, image_format: Sequence[int] | None
    ) -> Any:
        if isinstance(arg, Local):
            return LocalSpace(int(arg.nbytes))
        value = arg
        if isinstance(arg, Output):
            value = arg.initial(self.answers[len(self.outputs)] if self.answers else None)
            self._initial.append(value)
        if parameter.space in ("global", "constant", "value"):
            value = convert(kernel, as_a_driver_gives(parameter), value)
        if isinstance(value, np.ndarray):
            value = np.array(value, order="C")
        if isinstance(arg, Output):
            self.outputs[parameter.name], self._marks[parameter.name] = value, arg
        is_image = parameter.space == "image" and isinstance(value, np.ndarray)
        return texture_of(value, image_format) if is_image else value


def _listed(size: Any) -> Any:
    return size if np.ndim(size) else [size]


def as_a_driver_gives(parameter: KernelParameter) -> Parameter:
    base = "int" if parameter.base.startswith("enum ") else parameter.base.removesuffix("*")
    builtin = base if BUILTIN_TYPE.fullmatch(base) else None
    const = "const" in parameter.qualifiers and parameter.space == "global"
    return Parameter(parameter.name, parameter.declared, parameter.space, builtin, const)
