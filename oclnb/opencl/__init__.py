"""Drivers, devices, contexts, builds and traced memory."""

from oclnb.opencl.alignment import aligned_empty
from oclnb.opencl.build import BuildError, BuildOptions, BuildRequest, Kernel, Launch, Program
from oclnb.opencl.devices import Device, DeviceList, devices
from oclnb.opencl.dryrun import DRY_RUN, DRY_RUN_MODELS
from oclnb.opencl.errors import DeviceError, DryRunError, OpenCLError
from oclnb.opencl.health import Health, check_device
from oclnb.opencl.images import Image
from oclnb.opencl.inspector import Inspection, inspect_device
from oclnb.opencl.limits import LimitError
from oclnb.opencl.memory import Buffer
from oclnb.opencl.runtime import Runtime
from oclnb.opencl.scripts import diagnose
from oclnb.opencl.selection import select_device
from oclnb.opencl.svm import SharedArray
from oclnb.opencl.trace import Operation, Trace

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
    "diagnose",
    "inspect_device",
    "select_device",
]
