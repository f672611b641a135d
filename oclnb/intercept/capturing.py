"""A launch of somebody else's program as a workload, with its outputs as the right answer."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.intercept.native.capturing import BufferCopy, CapturedLaunch, capture_launch
from oclnb.intercept.native.objects import ArgumentValue
from oclnb.intercept.native.programs import named_device
from oclnb.intercept.native.running import as_words
from oclnb.opencl import BuildError, DryRunError, Runtime
from oclnb.opencl.hardware import drivers
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.programs import Parameter, Program
from oclnb.opencl.programs.arguments import layout
from oclnb.opencl.programs.signatures import uniform_member_type
from oclnb.opencl.programs.sources import StrPath
from oclnb.workers.sizing import with_following_sizes
from oclnb.workloads.archive import MAX_WORKLOAD_BYTES
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.outputs import Local, Observed, SameAs


def capture(
    command: Sequence[StrPath] | StrPath,
    kernel: str,
    *,
    launch: int = 1,
    device: DeviceLike = None,
    folder: StrPath | None = None,
    stop: threading.Event | None = None,
) -> KernelWorkload:
    """Run a program unchanged, and take one launch out of it as a workload. This needs Linux.

    The workload has the source with its includes, options and defines, the arguments and the
    sizes. The buffers that the launch changed are its outputs, and their contents the right answer.

    Args:
        command: a program or a Python script, and its arguments, as a list.
        kernel: the kernel's name.
        launch: which launch of that kernel, counted from 1.
        device: the one device that the program gets. By default it picks its own.
        folder: the program's working folder.
        stop: another thread can set it to kill the program.

    Raises:
        UnsupportedError: the launch uses an image, SVM, or a binary without source, or its buffers
            are over the limit of 1,000 MB.

    Example:
        workload = oclnb.capture(["./blur", "photo.png"], "blur_rows")
        workload.save("blur.oclnb")
    """
    return capture_with_device(
        command, kernel, launch=launch, device=device, folder=folder, stop=stop
    )[0]


def capture_with_device(
    command: Sequence[StrPath] | StrPath,
    kernel: str,
    *,
    launch: int,
    device: DeviceLike,
    folder: StrPath | None = None,
    stop: threading.Event | None = None,
) -> tuple[KernelWorkload, Device]:
    """`capture`, and the device that the program used, or else the best that oclnb has."""
    words, chosen = as_words(command), named_device(device)
    if not (isinstance(kernel, str) and re.fullmatch(r"\w+", kernel)):
        raise InputError(f"{kernel!r} cannot be the name of a kernel")
    if type(launch) is not int or launch < 1:
        raise InputError(f"launches are counted from 1, so there is no launch {launch!r}")
    if chosen and chosen.dry_run:
        raise DryRunError(
            "The dry-run device runs no kernel, so it has no outputs to keep as the right answer. "
            "Capture on a real device, such as `cpu`."
        )
    if words[0].endswith(".py"):
        words.insert(0, sys.executable)
    # As under `diagnose`, a script that asks for a GPU gets what there is.
    if chosen is None and words[0] == sys.executable and len(drivers.search().drivers) == 1:
        chosen = select_device()
    captured, names = capture_launch(
        words,
        kernel,
        launch=launch,
        device=chosen,
        folder=folder,
        limit=MAX_WORKLOAD_BYTES,
        stop=stop,
    )
    chosen = chosen or next((d for d in real_devices() if d.name in names), None) or select_device()
    with Runtime(chosen) as rt:
        return with_following_sizes(rt, _workload(captured, rt)), chosen


def _workload(launch: CapturedLaunch, rt: Runtime) -> KernelWorkload:
    """The kernel is built here, as only a compiler knows the types of its parameters."""
    refusal = f"`{launch.kernel}` cannot be captured"
    request = launch.program.request(f"{launch.kernel}.cl")
    request = request.with_defines(_offset_defines(launch.offset))
    try:
        program = request.build(rt)
    except BuildError as error:
        joined = "its parts, joined into one source, do" if launch.program.parts[1:] else "it does"
        raise UnsupportedError(
            f"{refusal}: {joined} not build outside the program.\n{error}"
        ) from None
    parameters = program.kernel(launch.kernel).parameters
    args: list[Any] = []
    expected = []
    for index, (parameter, argument) in enumerate(zip(parameters, launch.arguments, strict=True)):
        copy = launch.buffers.get(index)
        if copy is None or parameter.space == "value":
            args.append(_plain_argument(parameter, argument, refusal))
        elif (first := next(i for i, c in launch.buffers.items() if c is copy)) < index:
            args.append(SameAs(first))
        else:
            before, after, padded = _arrays(copy, parameter, program)
            changed = not np.array_equal(copy.before, copy.after)
            args.append(Observed(before, padded=padded) if changed else before)
            if changed:
                expected.append(after)
    if not expected:
        raise UnsupportedError(
            f"{refusal}: this launch changed none of its buffers, so nothing could show that an "
            "edit is wrong. Choose another launch, with --launch N"
        )
    return KernelWorkload(
        request,
        kernel=launch.kernel,
        args=args,
        global_size=launch.global_size,
        local_size=launch.local_size,
        expected=expected[0] if len(expected) == 1 else expected,
    )


def _offset_defines(offset: Sequence[int]) -> dict[str, str]:
    """A workload starts at work-item 0, so macros add the launch's global offset."""
    if not any(offset):
        return {}
    choice = "".join(f"(d) == {axis} ? {start} : " for axis, start in enumerate(offset))
    return {
        "get_global_offset(d)": f"((size_t)({choice}0))",
        "get_global_id(d)": "(get_global_id(d) + get_global_offset(d))",
    }


def _plain_argument(parameter: Parameter, argument: ArgumentValue, refusal: str) -> Any:
    if parameter.space == "local":
        return Local(argument.size)
    if parameter.space == "value" and parameter.builtin is None:
        return np.void(argument.data)
    if parameter.space == "value" and parameter.builtin:
        dtype, width = layout(parameter.builtin)
        numbers = np.frombuffer(argument.data.ljust(dtype.itemsize * width, b"\0"), dtype, width)
        return numbers[0] if width == 1 else numbers
    if parameter.space in ("global", "constant") and not argument.handle:
        return None
    what = {
        "object": "is an image or a sampler, and a workload holds only buffers",
        "unknown": "has a type that the driver does not tell",
    }.get(parameter.space, "is memory that an extension made")
    raise UnsupportedError(f"{refusal}: `{parameter}` {what}")


def _arrays(
    copy: BufferCopy, parameter: Parameter, program: Program
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A buffer before and after as the kernel sees it, and whether it holds vectors of 3.

    A struct of mixed types stays as bytes, which must then match exactly.
    """
    element = parameter.builtin or uniform_member_type(parameter.declared, program.unit) or "uchar"
    dtype, width = layout(element)
    row = 4 if width == 3 else width
    missing = -copy.before.size % (dtype.itemsize * row)
    before, after = (np.pad(data, (0, missing)).view(dtype) for data in copy)
    shape = (-1,) if row == 1 else (-1, row)
    return before.reshape(shape), after.reshape(shape), width == 3
