"""What a compiled kernel uses of its device, as far as the driver tells."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyopencl as cl

from oclnb import display
from oclnb.opencl.hardware.loader import query
from oclnb.opencl.programs.signatures import source_name

if TYPE_CHECKING:
    from oclnb.opencl.hardware.devices import Device

_KERNEL_SPILL_MEM_SIZE_INTEL = 0x4109


@dataclass(frozen=True)
class KernelInfo:
    """What a compiled kernel uses of its device. None stands where the driver does not tell.

    Attributes:
        name: the kernel's name.
        work_group_limit: the most work-items in a group.
        preferred_multiple: what the size of a group should be a multiple of.
        required_size: its `reqd_work_group_size`, if it has one.
        local_memory: bytes for each work-group, without `__local` arguments.
        private_memory: bytes for each work-item.
        registers: registers for each work-item.
        spills: bytes that did not fit in registers.
    """

    name: str
    work_group_limit: int
    preferred_multiple: int
    required_size: tuple[int, ...] | None
    local_memory: int
    private_memory: int
    registers: int | None
    spills: int | None

    def _repr_html_(self) -> str:
        return info_table([self])


def kernel_info(device: Device, kernel: cl.Kernel, log: str) -> KernelInfo:
    info, name = cl.kernel_work_group_info, source_name(kernel.function_name)
    required = tuple(kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device.cl))
    registers, spills = ptxas_usage(log, name)
    return KernelInfo(
        name,
        work_group_limit=kernel.get_work_group_info(info.WORK_GROUP_SIZE, device.cl),
        preferred_multiple=kernel.get_work_group_info(
            info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device.cl
        ),
        required_size=required if any(required) else None,
        local_memory=kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device.cl),
        private_memory=kernel.get_work_group_info(info.PRIVATE_MEM_SIZE, device.cl),
        registers=registers,
        spills=_intel_spills(device, kernel) if device.vendor == "intel" else spills,
    )


def ptxas_usage(log: str, kernel: str) -> tuple[int | None, int | None]:
    """Registers and bytes of spill stores, from what NVIDIA logs under `-cl-nv-verbose`."""
    sections = re.split(r"Compiling entry function '(\w+)'", log)
    section = dict(zip(sections[1::2], sections[2::2], strict=True)).get(kernel, "")
    registers = re.search(r"Used (\d+) registers", section)
    spills = re.search(r"(\d+) bytes spill stores", section)
    return int(registers[1]) if registers else None, int(spills[1]) if spills else None


def _intel_spills(device: Device, kernel: cl.Kernel) -> int | None:
    about = kernel, device.cl
    return query("clGetKernelWorkGroupInfo", about, _KERNEL_SPILL_MEM_SIZE_INTEL, ctypes.c_uint64)


def info_table(infos: Iterable[KernelInfo]) -> display.Html:
    """A column on which the driver is silent for every kernel is left out."""
    header = ("Kernel", "Group limit", "Multiple", "Local", "Private", "Registers", "Spills")
    rows = [
        (
            info.name,
            "×".join(map(str, info.required_size)) + " only"
            if info.required_size
            else info.work_group_limit,
            info.preferred_multiple,
            display.format_bytes(info.local_memory),
            display.format_bytes(info.private_memory),
            info.registers,
            None if info.spills is None else display.format_bytes(info.spills),
        )
        for info in infos
    ]
    told = [n for n in range(len(header)) if any(row[n] is not None for row in rows)]
    return display.html_table(
        [header[n] for n in told],
        [["not told" if row[n] is None else row[n] for n in told] for row in rows],
        numeric=range(1, len(told)),
    )
