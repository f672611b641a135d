"""Drivers, devices, contexts, builds and traced memory."""

from oclnb.opencl.errors import DeviceError, DryRunError, OpenCLError
from oclnb.opencl.hardware.devices import Device, DeviceList, devices
from oclnb.opencl.hardware.dryrun import DRY_RUN, DRY_RUN_MODELS
from oclnb.opencl.hardware.health import Health, check_device
from oclnb.opencl.hardware.inspector import Inspection, inspect_device
from oclnb.opencl.hardware.installing import install_intel_driver
from oclnb.opencl.hardware.limits import LimitError
from oclnb.opencl.hardware.selection import select_device
from oclnb.opencl.memory.alignment import aligned_empty
from oclnb.opencl.memory.buffers import Buffer
from oclnb.opencl.memory.images import Image
from oclnb.opencl.memory.svm import SharedArray
from oclnb.opencl.programs import BuildError, BuildOptions, BuildRequest, Kernel, Launch, Program
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.trace.operation import Operation
from oclnb.opencl.trace.recorder import Trace

__all__ = [
    "DRY_RUN",
    "DRY_RUN_MODELS",
    "Buffer",
    "BuildError",
    "BuildOptions",
    "BuildRequest",
    "Device",
    "DeviceError",
    "DeviceList",
    "DryRunError",
    "Health",
    "Image",
    "Inspection",
    "Kernel",
    "Launch",
    "LimitError",
    "OpenCLError",
    "Operation",
    "Program",
    "Runtime",
    "SharedArray",
    "Trace",
    "aligned_empty",
    "check_device",
    "devices",
    "inspect_device",
    "install_intel_driver",
    "select_device",
]
