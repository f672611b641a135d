"""Starts Intel's GPU driver in its simulation mode, in this process, whatever may come of that.

Each model gets a private copy of the library, so plain pyopencl never sees a device that returns
zeros. Use `dryrun.start`, which tries all this in a child process first.
"""

from __future__ import annotations

import ctypes
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pyopencl as cl

from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import drivers, private_driver
from oclnb.opencl.hardware.loader import intel_ip_version
from oclnb.opencl.hardware.variables import variables_set


class Model(NamedTuple):
    """A GPU that the driver may be able to simulate, and the versions that it then reports."""

    product: str
    integrated: bool
    ip_versions: tuple[tuple[int, int], ...]


MODELS = {
    "tgllp": Model("Tiger Lake", True, ((12, 0),)),
    "skl": Model("Skylake", True, ((9, 0),)),
    "dg1": Model("Iris Xe MAX", False, ((12, 10), (12, 0))),
    "mtl": Model("Meteor Lake", True, ((12, 70), (12, 71))),
    "lnl": Model("Lunar Lake", True, ((20, 4),)),
}
SETTINGS = {
    "NEOReadDebugKeys": "1",
    "SetCommandStreamReceiver": "1",
    "AUBDumpCaptureFileName": os.devnull,  # Or else it leaves .aub files in the working folder.
    # Releases since 25.22 crash without these two.
    "UseAubStream": "0",
    "Force32BitDriverSupport": "0",
}
MODEL_MISSING = "This release of the driver does not have the model."


def simulate(library: Path, model: str) -> cl.Device:
    """The device that a fresh copy of `library` offers when it is told to be `model`."""
    drivers.search()  # No other copy of the driver may be loaded under the settings below.
    try:
        with variables_set({**SETTINGS, "ProductFamilyOverride": model}):
            private_driver.load_parts(library)
            platforms = drivers.load_platforms(_private_copy(library))
    except (DeviceError, OSError) as error:
        raise DeviceError(f"{library} {error}") from None
    wanted = MODELS[model]
    # Asked for a model that they lack, older releases simulate another one without a word.
    for device in (device for platform in platforms for device in platform.get_devices()):
        integrated = bool(device.host_unified_memory)
        if intel_ip_version(device) in wanted.ip_versions and integrated == wanted.integrated:
            return device
    raise DeviceError(MODEL_MISSING)


def _private_copy(library: Path) -> str:
    """A path to a copy in memory. It stays open: a reused path would give the same library."""
    close_on_exec = 1
    # Through libc, since conda's Python is built without os.memfd_create.
    descriptor = ctypes.CDLL(None).memfd_create(os.fsencode(library.name), close_on_exec)
    if descriptor < 0:
        raise DeviceError("cannot be copied: this system does not allow memfd_create")
    with library.open("rb") as source, open(descriptor, "wb", closefd=False) as copy:
        shutil.copyfileobj(source, copy)
    return f"/proc/self/fd/{descriptor}"
