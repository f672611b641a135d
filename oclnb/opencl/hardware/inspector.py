"""What a device offers, as plain data: limits, extensions and OpenCL C features."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import pyopencl as cl

from oclnb import display
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.glossary import GLOSSARY
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.opencl.runtime import Runtime

LIMITS, EXTENSIONS, FEATURES = "Limits", "Extensions", "OpenCL C 3.0 features"


def _memory(count: int) -> str:
    """Limits are mostly powers of two, and matter to the byte."""
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.4g} {unit}"
    return f"{count} B"


def _sides(sizes: list[int]) -> str:
    return " × ".join(map(str, sizes))


def _yes_no(value: object) -> str:
    return "yes" if value else "no"


def _svm(bits: int) -> str:
    names = ("coarse-grained", "fine-grained", "system", "atomics")
    return ", ".join(name for bit, name in enumerate(names) if bits >> bit & 1) or "no"


# The name of the query without CL_DEVICE_ -> how to show it, and what it means.
_LIMITS: dict[str, tuple[Callable[[Any], str], str]] = {
    "version": (str, "The OpenCL version of the host API."),
    "opencl_c_version": (str, "The newest kernel language that it has in full."),
    "max_compute_units": (str, "Cores or multiprocessors that work side by side."),
    "max_clock_frequency": ("{} MHz".format, "The highest clock rate."),
    "max_work_group_size": (str, "Work-items in a group; a compiled kernel may allow fewer."),
    "max_work_item_sizes": (_sides, "The largest local size in each dimension."),
    "max_num_sub_groups": (str, "Sub-groups in a work-group; 0 if there are none."),
    "native_vector_width_float": (str, "Floats in one instruction of one work-item."),
    "address_bits": (str, "The width of pointers and of size_t."),
    "global_mem_size": (_memory, "All of the device's memory."),
    "max_mem_alloc_size": (_memory, "The largest single buffer."),
    "local_mem_size": (_memory, "__local memory for one work-group."),
    "max_constant_buffer_size": (_memory, "The largest __constant argument."),
    "global_mem_cache_size": (_memory, "The cache in front of global memory."),
    "global_mem_cacheline_size": (_memory, "The unit in which that cache is filled."),
    "mem_base_addr_align": (lambda bits: _memory(bits // 8), "Alignment of a sub-buffer's start."),
    "max_parameter_size": (_memory, "All of a kernel's arguments together."),
    "host_unified_memory": (_yes_no, "Works in host memory, so a transfer need not copy."),
    "svm_capabilities": (_svm, "Shared virtual memory: the same pointers on both sides."),
    "image_support": (_yes_no, "Images and samplers."),
    "image2d_max_width": (str, "Pixels in a row of a 2D image."),
    "profiling_timer_resolution": ("{} ns".format, "The tick of event times."),
}


@dataclass(frozen=True)
class DeviceFacts:
    """What one device says about itself."""

    name: str
    limits: dict[str, Any]
    """Raw values by pyopencl's names. A query that the driver does not know is left out."""
    extensions: tuple[str, ...]
    features: tuple[str, ...]
    """Empty before OpenCL 3.0."""

    @property
    def ext_option(self) -> str:
        """The `-cl-ext=` option that gives an offline compiler exactly these extensions."""
        return ",".join(["-cl-ext=-all", *(f"+{name}" for name in self.extensions)])

    @property
    def feature_option(self) -> str:
        """The matching `-cl-feature=` option, or "" if the device lists no features."""
        names = ",".join(f"+{name}" for name in self.features)
        return f"-cl-feature={names}" if names else ""


@dataclass(frozen=True)
class Row:
    section: str
    name: str
    values: tuple[str, ...]
    """One for each device."""
    meaning: str

    @property
    def differs(self) -> bool:
        return len(set(self.values)) > 1


@dataclass(frozen=True, repr=False)
class Inspection:
    """One device, or several side by side. It shows as a table.

    Attributes:
        devices: what each device says about itself.
        rows: one for each limit, extension and feature, with a value for each device.
    """

    devices: tuple[DeviceFacts, ...]
    rows: tuple[Row, ...]

    def search(self, text: str) -> Inspection:
        """The rows that hold every word of `text`, in any case.

        Args:
            text: words with spaces between them, such as "local mem".
        """
        words = text.lower().split()

        def matches(row: Row) -> bool:
            content = " ".join([row.section, row.name, *row.values, row.meaning]).lower()
            return all(word in content for word in words)

        return replace(self, rows=tuple(filter(matches, self.rows)))

    def differences(self) -> Inspection:
        """The rows in which the devices differ."""
        return replace(self, rows=tuple(row for row in self.rows if row.differs))

    def _sections(self) -> Iterator[tuple[list[str], list[Row]]]:
        for section, rows in groupby(self.rows, lambda row: row.section):
            yield [section, *(facts.name for facts in self.devices)], list(rows)

    def __repr__(self) -> str:
        tables = [
            display.text_table(header, [(row.name, *row.values) for row in rows])
            for header, rows in self._sections()
        ]
        return "\n\n".join(tables) or "Nothing matches."

    def _repr_html_(self) -> str:
        tables = [
            display.html_table([*header, "Meaning"], map(_cells, rows))
            for header, rows in self._sections()
        ]
        return display.join(*tables) or display.note("Nothing matches.")


def _cells(row: Row) -> list[object]:
    tones: dict[str, display.Tone] = {"yes": "good", "no": "muted"}
    values = [
        display.badge(value, tones[value]) if value in tones else value for value in row.values
    ]
    return [row.name, *values, row.meaning]


def inspect_device(
    device: DeviceLike | Runtime = None, *others: DeviceLike | Runtime
) -> Inspection:
    """A device's limits, extensions and features, beside those of any others.

    Args:
        device: a `Runtime`, or anything that `select_device` takes.
        others: more of those, for further columns.

    Example:
        oclnb.inspect_device("cpu", "gpu").differences()
    """
    wishes = [wish.device if isinstance(wish, Runtime) else wish for wish in (device, *others)]
    facts = tuple(_facts(select_device(wish)) for wish in wishes)
    rows = [
        Row(
            LIMITS,
            f"CL_DEVICE_{query.upper()}",
            tuple(show(f.limits[query]) if query in f.limits else "not reported" for f in facts),
            meaning,
        )
        for query, (show, meaning) in _LIMITS.items()
    ]
    rows += _presence(EXTENSIONS, "cl_", [f.extensions for f in facts])
    rows += _presence(FEATURES, "__opencl_c_", [f.features for f in facts])
    return Inspection(facts, tuple(rows))


def _presence(section: str, prefix: str, lists: list[tuple[str, ...]]) -> list[Row]:
    """What any device has, then the common ones that none has: a search for those finds a "no"."""
    present = {name for had in lists for name in had}
    absent = {name for name in GLOSSARY if name.startswith(prefix)} - present
    return [
        Row(section, name, tuple(_yes_no(name in had) for had in lists), GLOSSARY.get(name, ""))
        for name in [*sorted(present), *sorted(absent)]
    ]


def _facts(device: Device) -> DeviceFacts:
    limits = {}
    for query in _LIMITS:
        with suppress(cl.Error, AttributeError):  # Too new for the driver, or for pyopencl's build.
            limits[query] = getattr(device.cl, query)
    features = set()
    with suppress(cl.Error, AttributeError):
        features = {feature.name for feature in device.cl.opencl_c_features}
    extensions = tuple(sorted(device.extensions))
    return DeviceFacts(device.name, limits, extensions, tuple(sorted(features)))
