"""The OpenCL library that pyopencl calls, for the few calls that pyopencl cannot make."""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

_DEVICE_IP_VERSION_INTEL = 0x4250
# A preloaded library, such as a tracer, serves pyopencl too. This is asked just after pyopencl's
# own symbols were looked up, so that a driver which is loaded later is not mistaken for one.
_PRELOADED = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "clCreateContext")


@functools.cache
def loader() -> ctypes.CDLL:
    """The library itself. pyopencl's wheels bring one that is not the system's."""
    if sys.platform == "win32":
        return ctypes.CDLL(_windows_loader())
    # A search in pyopencl's module goes on to the libraries that it is linked to.
    return ctypes.CDLL(None if _PRELOADED else cl._cl.__file__)


def loader_path() -> str:
    """The library's file."""
    if sys.platform == "win32":
        return _windows_loader()
    library = library_at(ctypes.cast(loader().clCreateContext, ctypes.c_void_p).value or 0)
    return os.path.realpath(library) if library else "unknown"


def library_at(address: int) -> str | None:
    """The file of the loaded library that holds an address."""
    info = (ctypes.c_char_p * 4)()  # A Dl_info, whose first member is the file's name.
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), info)
    return os.fsdecode(info[0]) if info[0] else None


def query(function: str, about: Sequence[Any], name: int, result_type: Any) -> int | None:
    """A number from a `clGet...Info` call about pyopencl objects, or None if the driver refuses.

    This is for the vendors' own queries, since pyopencl refuses those that it does not know.
    """
    handles, result = [ctypes.c_void_p(each.int_ptr) for each in about], result_type()
    size = ctypes.c_size_t(ctypes.sizeof(result))
    status = getattr(loader(), function)(*handles, name, size, ctypes.byref(result), None)
    return result.value if status == 0 else None


def intel_ip_version(device: cl.Device) -> tuple[int, int]:
    """An Intel GPU's architecture, such as (12, 70) for Meteor Lake, or (0, 0) if it is unknown."""
    packed = query("clGetDeviceInfo", [device], _DEVICE_IP_VERSION_INTEL, ctypes.c_uint32)
    return unpack_ip_version(packed or 0)


def unpack_ip_version(packed: int) -> tuple[int, int]:
    if packed < 1 << 22:  # Release 22.43 gives each part a byte.
        return packed >> 16, packed >> 8 & 0xFF
    return packed >> 22, packed >> 14 & 0xFF


def _windows_loader() -> str:
    bundled = Path(cl.__file__).parents[1].glob("pyopencl.libs/*.dll")
    own = [str(file) for file in bundled if file.name.lower().startswith("opencl")]
    return own[0] if own else ctypes.util.find_library("OpenCL") or "OpenCL.dll"
