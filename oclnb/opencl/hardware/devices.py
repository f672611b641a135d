"""The devices of every driver that was found."""

from __future__ import annotations

import functools
from contextlib import suppress
from dataclasses import dataclass, field

import pyopencl

from oclnb import display
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import drivers, dryrun
from oclnb.opencl.hardware.variables import pinning, variables_set

DIAGNOSTICS_EXTENSION = "cl_intel_driver_diagnostics"

# A word in the platform's name or vendor -> who wrote the driver, and so which options it takes.
_VENDORS = {
    "portable computing": "pocl",
    "nvidia": "nvidia",
    "intel": "intel",
    "advanced micro": "amd",
    "apple": "apple",
    "mesa": "mesa",
}
_KINDS = {
    # A simulator may claim every type, and is no GPU.
    "cpu": pyopencl.device_type.CPU,
    "gpu": pyopencl.device_type.GPU,
    "accelerator": pyopencl.device_type.ACCELERATOR,
}


@dataclass(frozen=True, repr=False)
class Device:
    """One OpenCL device, with the facts that oclnb acts on. Get one from `oclnb.devices()`.

    Attributes:
        cl: the `pyopencl.Device`.
        id: "platform:device", numbered as pyopencl does, or "intel-dry-run[:model]".
        registered: whether plain pyopencl lists it too.
        model: the Intel GPU that a dry-run device stands for.
    """

    cl: pyopencl.Device
    id: str = field(compare=False)
    """Either "platform:device", numbered as pyopencl does, or "intel-dry-run[:model]"."""
    registered: bool = field(default=True, compare=False)
    """Whether plain pyopencl lists it too."""
    model: str | None = field(default=None, compare=False)
    """The Intel GPU that a dry-run device stands for."""

    @property
    def dry_run(self) -> bool:
        """Whether it is Intel's driver without a GPU, which runs no kernel."""
        return self.model is not None

    @property
    def selector(self) -> str:
        """Text that picks this device in another process."""
        return self.id

    @functools.cached_property
    def name(self) -> str:
        """The name that the driver gives it, or that of the dry run's model."""
        if self.model is not None:
            return dryrun.device_name(self.model)
        return self.cl.name.strip()

    @functools.cached_property
    def platform(self) -> str:
        """The name of its driver's platform."""
        return self.cl.platform.name.strip()

    @functools.cached_property
    def vendor(self) -> str:
        """The driver's maker: "nvidia", "amd", "intel", "apple", "pocl", "mesa"... or "other"."""
        text = f"{self.platform} {self.cl.platform.vendor}".lower()
        return next((vendor for word, vendor in _VENDORS.items() if word in text), "other")

    @functools.cached_property
    def kind(self) -> str:
        """One of "gpu", "cpu", "accelerator" and "other"."""
        return next((kind for kind, bit in _KINDS.items() if self.cl.type & bit), "other")

    @functools.cached_property
    def driver(self) -> str:
        """The driver's version."""
        return self.cl.driver_version.strip()

    @functools.cached_property
    def extensions(self) -> frozenset[str]:
        """The names of its OpenCL extensions."""
        return frozenset(self.cl.extensions.split())

    @functools.cached_property
    def unified_memory(self) -> bool:
        """Whether the device works in the host's memory, so that a transfer need not copy."""
        try:
            return bool(self.cl.host_unified_memory)
        except pyopencl.Error:  # The query is deprecated since OpenCL 2.0.
            return self.kind == "cpu"

    @property
    def supports_diagnostics(self) -> bool:
        """Whether its driver can send Intel's performance hints."""
        return DIAGNOSTICS_EXTENSION in self.extensions

    def __repr__(self) -> str:
        return f"<Device {self.id}: {self.name}>"

    def _repr_html_(self) -> str:
        return DeviceList([self])._repr_html_()


class DeviceList(tuple[Device, ...]):
    """A tuple of devices that shows as a table."""

    _HEADER = ("Id", "Device", "Kind", "Driver", "Memory", "Hints", "Note")

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                device.id,
                device.name,
                device.kind,
                f"{device.platform} {device.driver}",
                "" if device.dry_run else display.format_bytes(device.cl.global_mem_size),
                "driver" if device.supports_diagnostics else "estimates",
                _remark(device),
            )
            for device in self
        ]

    def _warning(self) -> str:
        return "" if real_devices() else no_device_message()

    def __repr__(self) -> str:
        table = display.text_table(self._HEADER, self._rows()) if self else ""
        return "\n\n".join(filter(None, [table, self._warning()]))

    def _repr_html_(self) -> str:
        table = display.html_table(self._HEADER, self._rows(), numeric=[4]) if self else ""
        warning = self._warning()
        return display.join(table, display.code_block(warning, "warning") if warning else "")


def _remark(device: Device) -> str:
    if device.dry_run:
        return "runs no kernel"
    return "" if device.registered else "not registered; loaded by oclnb"


def devices() -> DeviceList:
    """Every device, including those of unregistered drivers, and last the dry-run device."""
    found = list(real_devices())
    with suppress(DeviceError):
        found.append(dry_run_device())
    return DeviceList(found)


@functools.cache
def real_devices() -> tuple[Device, ...]:
    """The devices that run kernels."""
    found = []
    for number, driver in enumerate(drivers.search().drivers):
        # Some drivers fail where others list nothing. PoCL starts its threads here.
        with suppress(pyopencl.Error), variables_set(pinning()):
            found += [
                Device(device, f"{number}:{index}", driver.registered)
                for index, device in enumerate(driver.platform.get_devices())
            ]
    return tuple(dict.fromkeys(found))  # A driver with two .icd files is listed twice.


def dry_run_device(model: str = "integrated") -> Device:
    """The dry-run device for one of `DRY_RUN_MODELS`, or for "integrated" or "discrete"."""
    model = dryrun.resolve(model)
    return Device(dryrun.start(model), dryrun.device_id(model), registered=False, model=model)


def no_device_message() -> str:
    """Where oclnb looked for drivers, and what to install."""
    report = drivers.search().report()
    return f"No OpenCL device that runs kernels was found.\n{report}\n{drivers.INSTALL_ADVICE}"
