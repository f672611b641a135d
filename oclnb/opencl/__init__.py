"""Drivers, devices, contexts, builds and traced memory."""

from oclnb.opencl.devices import Device, DeviceList, devices
from oclnb.opencl.dryrun import DRY_RUN, DRY_RUN_MODELS
from oclnb.opencl.errors import DeviceError, DryRunError, OpenCLError
from oclnb.opencl.health import Health, check_device
from oclnb.opencl.limits import LimitError
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.selection import select_device

__all__ = [
    "DRY_RUN",
    "DRY_RUN_MODELS",
    "Device",
    "DeviceError",
    "DeviceList",
    "DryRunError",
    "Health",
    "LimitError",
    "OpenCLError",
    "Runtime",
    "check_device",
    "devices",
    "select_device",
]
