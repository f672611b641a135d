"""A launch of somebody else's program as a workload, with its outputs as the right answer."""

from __future__ import annotations

import operator
import re
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from oclnb.emulator import Allowance, Texture
from oclnb.emulator.checks.lock_step import lock_step_needed
from oclnb.errors import InputError, UnsupportedError, warn
from oclnb.intercept.native.capturing import BufferCopy, CapturedLaunch, capture_launch
from oclnb.intercept.native.objects import ArgumentValue
from oclnb.intercept.native.programs import Offer
from oclnb.intercept.native.running import as_words
from oclnb.opencl import BuildError, BuildRequest, DryRunError, Runtime
from oclnb.opencl.hardware import drivers
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.programs import Parameter
from oclnb.opencl.programs.arguments import layout
from oclnb.opencl.programs.preprocessor.unit import Unit, assemble
from oclnb.opencl.programs.signatures import uniform_member_type
from oclnb.opencl.programs.sources import StrPath
from oclnb.workers.sizing import with_following_sizes
from oclnb.workloads.archive import MAX_WORKLOAD_BYTES
from oclnb.workloads.errors import KernelCrashError, KernelTimeoutError, WrongResultError
from oclnb.workloads.images import as_pixels
from oclnb.workloads.kernel_workload import KernelWorkload
from oclnb.workloads.outputs import Local, Observed, SameAs
from oclnb.workloads.virtual_trial import (
    VirtualTrial,
    as_a_driver_gives,
    as_on_a_device,
    virtual_program,
)

OFFSET_MACROS = ("get_global_offset(d)", "get_global_id(d)")
_EMULATION_LIMIT_S = 120.0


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
        device: the one device that the program gets. On "virtual-nvidia" or "virtual-amd" it
            launches what such a GPU would get. By default it picks its own.
        folder: the program's working folder.
        stop: another thread can set it to kill the program.

    Raises:
        UnsupportedError: the launch uses a 3D image, SVM, or a binary without source, or its
            buffers are over the limit of 1,000 MB.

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
    words, offer = offer_for_command(command, device)
    if not (isinstance(kernel, str) and re.fullmatch(r"\w+", kernel)):
        raise InputError(f"{kernel!r} cannot be the name of a kernel")
    if type(launch) is not int or launch < 1:
        raise InputError(f"launches are counted from 1, so there is no launch {launch!r}")
    if offer.device and offer.device.dry_run:
        raise DryRunError(
            "The dry-run device runs no kernel, so it has no outputs to keep as the right answer. "
            "Capture on `virtual-nvidia` or `virtual-amd`, or on a real device, such as `cpu`."
        )
    captured, names = capture_launch(
        words,
        kernel,
        launch=launch,
        offer=offer,
        folder=folder,
        limit=MAX_WORKLOAD_BYTES,
        stop=stop,
    )
    used = (each for each in real_devices() if each.name in names)
    chosen = offer.device or next(used, None) or select_device()
    with Runtime(chosen) as rt:
        if offer.pose:
            workload = _workload(captured, None).replace(
                lock_step=offer.pose.model.lanes, captured_on=offer.pose.selector
            )
        else:
            workload = _workload(captured, rt)
            if chosen.kind != "gpu":
                workload = _as_on_a_gpu(workload, captured, stop)
        return with_following_sizes(rt, workload, stop), chosen


def offer_for_command(
    command: Sequence[StrPath] | StrPath, device: DeviceLike
) -> tuple[list[str], Offer]:
    """The words that start a program or a script, and what it is given."""
    words, offer = as_words(command), Offer.of(device)
    if words[0].endswith(".py"):
        words.insert(0, sys.executable)
    # As under `diagnose`, a script that asks for a GPU gets what there is.
    if offer.device is None and words[0] == sys.executable and len(drivers.search().drivers) == 1:
        offer = Offer(select_device())
    return words, offer


def _as_on_a_gpu(
    workload: KernelWorkload, launch: CapturedLaunch, stop: threading.Event | None
) -> KernelWorkload:
    """A CPU's capture, with the virtual GPU's answer if the kernel relies on lock-step."""
    text = assemble(workload.request).text
    if not re.search(r"\b(_*local|volatile)\b", text):
        return workload
    allowance, need = Allowance(_EMULATION_LIMIT_S, stop), None
    try:
        trial = VirtualTrial(workload, {})
        dispatch = trial.launch.dispatch
        with as_on_a_device(workload.request):
            if (need := lock_step_needed(dispatch, allowance)) is None:
                return workload
            dispatch.run(need.lanes, allowance=allowance)
        trial.verify()
    except WrongResultError:
        assert need is not None
    except (InputError, BuildError, KernelCrashError, KernelTimeoutError) as error:
        if need is not None:
            raise UnsupportedError(
                f"`{launch.kernel}` cannot be captured on a CPU: it relies on lock-step at "
                f"{need.place}, and the virtual GPU could not give its answer. {error}"
            ) from None
        if "volatile" in text:
            warn(f"`{launch.kernel}` may rely on lock-step, which a CPU lacks. {error}")
        return workload
    else:
        return workload.replace(lock_step=need.lanes)
    if need.race:
        raise UnsupportedError(
            f"`{launch.kernel}` cannot be captured: its result depends on the order of its "
            f"work-items, which no barrier fixes at {need.race}, so it has no right answer"
        )
    warn(
        f"`{launch.kernel}` relies on {need.lanes} lanes in lock-step at {need.place}, so the "
        "program got a wrong result on this device. The answer is the virtual GPU's instead. For "
        "true inputs too, capture on virtual-nvidia or virtual-amd."
    )
    for index, copy in launch.buffers.items():
        arg = dispatch.args[index]
        if isinstance(array := arg.pixels if isinstance(arg, Texture) else arg, np.ndarray):
            copy.after[:] = array.reshape(-1).view(np.uint8)[: copy.after.size]
    return _workload(launch, None).replace(lock_step=need.lanes)


def _parameters(request: BuildRequest, kernel: str, rt: Runtime | None) -> Sequence[Parameter]:
    """Only a compiler knows their types. Without a runtime, that is the virtual GPU's."""
    if rt is not None:
        return request.build(rt).kernel(kernel).parameters
    return list(map(as_a_driver_gives, virtual_program(request).signature(kernel).parameters))


def _workload(launch: CapturedLaunch, rt: Runtime | None) -> KernelWorkload:
    refusal = f"`{launch.kernel}` cannot be captured"
    request = launch.program.request(f"{launch.kernel}.cl")
    request = request.with_defines(_offset_defines(launch.offset))
    try:
        parameters = _parameters(request, launch.kernel, rt)
    except BuildError as error:
        joined = "its parts, joined into one source, do" if launch.program.parts[1:] else "it does"
        raise UnsupportedError(
            f"{refusal}: {joined} not build outside the program.\n{error}"
        ) from None
    args: list[Any] = []
    expected, image_formats = [], {}
    for index, (parameter, argument) in enumerate(zip(parameters, launch.arguments, strict=True)):
        copy = launch.buffers.get(index)
        if copy is None or parameter.space == "value":
            args.append(_plain_argument(parameter, argument, refusal))
        elif (first := next(i for i, c in launch.buffers.items() if c is copy)) < index:
            args.append(SameAs(first))
        else:
            if argument.image_format and argument.memory:
                image_formats[index] = argument.image_format
                sides, padded = argument.memory.shape, False
                before, after = (as_pixels(data, sides, argument.image_format) for data in copy)
            else:
                before, after, padded = _arrays(copy, parameter, assemble(request))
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
        image_formats=image_formats,
        uneven_groups=any(map(operator.mod, launch.global_size, launch.local_size or ())),
    )


def _offset_defines(offset: Sequence[int]) -> dict[str, str]:
    """A workload starts at work-item 0, so macros add the launch's global offset."""
    if not any(offset):
        return {}
    choice = "".join(f"(d) == {axis} ? {start} : " for axis, start in enumerate(offset))
    bodies = f"((size_t)({choice}0))", "(get_global_id(d) + get_global_offset(d))"
    return dict(zip(OFFSET_MACROS, bodies, strict=True))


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
    if parameter.declared.endswith("sampler_t") and argument.sampler is not None:
        return argument.sampler
    is_untold = parameter.space == "unknown"
    what = "has a type that the driver does not tell" if is_untold else "was made by an extension"
    raise UnsupportedError(f"{refusal}: `{parameter}` {what}")


def _arrays(
    copy: BufferCopy, parameter: Parameter, unit: Unit
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A buffer before and after as the kernel sees it, and whether it holds vectors of 3.

    A struct of mixed types stays as bytes, which must then match exactly.
    """
    element = parameter.builtin or uniform_member_type(parameter.declared, unit) or "uchar"
    dtype, width = layout(element)
    row = 4 if width == 3 else width
    missing = -copy.before.size % (dtype.itemsize * row)
    before, after = (np.pad(data, (0, missing)).view(dtype) for data in copy)
    shape = (-1,) if row == 1 else (-1, row)
    return before.reshape(shape), after.reshape(shape), width == 3
