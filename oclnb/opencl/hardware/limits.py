"""Checks sizes against a device's limits, before a driver fails obscurely or silently wraps."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pyopencl as cl

from oclnb.display import format_bytes
from oclnb.errors import InputError, UnsupportedError
from oclnb.opencl.hardware.devices import Device


class LimitError(UnsupportedError):
    """A buffer or a launch is larger than the device, or the compiled kernel, allows."""


class UnevenGroupsError(LimitError):
    """A launch has a smaller last work-group, which its language allows and the device does not."""


def check_allocation(device: Device, nbytes: int, name: str) -> None:
    if nbytes <= 0:
        raise InputError(f"{name!r} would hold {nbytes} bytes; OpenCL needs at least one")
    largest = min(device.cl.max_mem_alloc_size, 2**device.cl.address_bits - 1)
    if nbytes > largest:
        raise LimitError(
            f"{name!r} needs {format_bytes(nbytes)}, but the largest allocation on {device.name} "
            f"is {format_bytes(largest)} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)"
        )


def check_launch(
    device: Device,
    kernel: cl.Kernel,
    global_size: Sequence[int],
    local_size: Sequence[int] | None,
    flags: Sequence[str] = (),
) -> None:
    """Call it after the arguments are set, so that `__local` arguments count.

    `flags` are those that the kernel was built with.
    """
    problem = _shape_problem(global_size, local_size, uneven=allows_uneven_groups(flags))
    if problem:
        raise InputError(f"cannot launch {kernel.function_name}: {problem}")
    problem = _shape_problem(global_size, local_size, uneven=False)
    if problem and not _has_uneven_groups(device):
        raise UnevenGroupsError(
            f"cannot launch {kernel.function_name} on {device.name}, which has no non-uniform "
            f"work-groups: {problem}"
        )
    problem = _resource_problem(device, kernel, global_size)
    if not problem and local_size is not None:
        problem = _group_problem(device, kernel, tuple(local_size))
    if problem:
        raise LimitError(f"cannot launch {kernel.function_name} on {device.name}: {problem}")


def work_group_limit(device: Device, kernel: cl.Kernel) -> int:
    """The most work-items that a group of this compiled kernel may have."""
    if device.vendor == "nvidia":  # Its figure per kernel is lower than what it will launch.
        return device.cl.max_work_group_size
    return kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.cl)


def allows_uneven_groups(flags: Sequence[str]) -> bool:
    """From OpenCL C 2.0 on, a device may let the last work-group be smaller."""
    is_recent = not {"-cl-std=CL2.0", "-cl-std=CL3.0"}.isdisjoint(flags)
    return is_recent and "-cl-uniform-work-group-size" not in flags


def _has_uneven_groups(device: Device) -> bool:
    try:
        return bool(device.cl.non_uniform_work_group_support)
    except (cl.Error, AttributeError):  # The query came with OpenCL 3.0, which made it optional.
        return device.cl.version.startswith("OpenCL 2.")


def _shape_problem(
    global_size: Sequence[int], local_size: Sequence[int] | None, *, uneven: bool
) -> str:
    whole = tuple(global_size)
    if not 1 <= len(whole) <= 3 or min(whole) < 1:
        return f"the global size {whole} must be one to three positive numbers"
    if local_size is None:
        return ""
    group = tuple(local_size)
    if len(group) != len(whole) or min(group) < 1:
        return f"the local size {group} must have one positive number for each of {whole}"
    if not uneven and any(size % part for size, part in zip(whole, group, strict=True)):
        rounded = tuple(-(-size // part) * part for size, part in zip(whole, group, strict=True))
        return (
            f"the local size {group} does not divide the global size {whole}; "
            f"round that up to {rounded}, and let the spare work-items do nothing"
        )
    return ""


def _resource_problem(device: Device, kernel: cl.Kernel, global_size: Sequence[int]) -> str:
    bits = device.cl.address_bits
    if math.prod(map(int, global_size)) >= 2**bits:
        return f"the global size {tuple(global_size)} does not fit its {bits} address bits"
    needed = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.cl)
    if needed > device.cl.local_mem_size:
        return (
            f"it needs {needed} bytes of local memory, "
            f"and the device has {device.cl.local_mem_size}"
        )
    return ""


def _group_problem(device: Device, kernel: cl.Kernel, group: tuple[int, ...]) -> str:
    query = cl.kernel_work_group_info
    required = tuple(kernel.get_work_group_info(query.COMPILE_WORK_GROUP_SIZE, device.cl))
    if any(required) and (*group, 1, 1)[:3] != required:
        return f"the local size {group} differs from its reqd_work_group_size{required}"
    limit = work_group_limit(device, kernel)
    if math.prod(group) > limit:
        return (
            f"the local size {group} has {math.prod(group)} work-items, "
            f"and this kernel's work-group limit is {limit}"
        )
    sides = tuple(device.cl.max_work_item_sizes)
    if any(size > side for size, side in zip(group, sides, strict=False)):
        return f"the local size {group} exceeds the limit per dimension, {sides}"
    return ""
