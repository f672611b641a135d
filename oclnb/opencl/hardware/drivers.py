"""Finds OpenCL drivers: those the loader lists, and those installed but not registered with it."""

from __future__ import annotations

import codecs
import ctypes
import functools
import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

from oclnb.opencl.errors import DeviceError
from oclnb.opencl.folders import in_ascii, provide_user_cache, without_spaces

SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")
_INTEL_CPU_DLL = "intelocl64.dll"
_NVIDIA_LIBRARY = "libnvidia-opencl.so.1"
_NVIDIA_FOLDERS = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/run/opengl-driver/lib")
# A driver that starts its dispatch table with this tag leaves dispatch to the loader, and so
# cannot be used without being registered (cl_khr_icd 2.0).
_LOADER_DISPATCH_TAG = int.from_bytes(b"OPENCL31", "big")

_DRIVERS_BY_SYSTEM = {
    "win32": """\
  x86-64 CPU   pip install ".[cpu]" in the oclnb checkout (Intel's runtime; it runs on AMD too)
  any GPU      the newest display driver from NVIDIA, Intel or AMD, which includes OpenCL""",
    "darwin": """\
  any CPU      conda install -c conda-forge pocl
  any GPU      part of macOS; with conda, conda install -c conda-forge ocl_icd_wrapper_apple""",
    "linux": """\
  any CPU      conda install -c conda-forge pocl, or apt install pocl-opencl-icd
  x86-64 CPU   pip install ".[cpu]" in the oclnb checkout (Intel's runtime; it runs on AMD too)
  NVIDIA GPU   NVIDIA's display or data-centre driver, which includes OpenCL
  Intel GPU    apt install intel-opencl-icd; Debian 13 lacks it, so there use mesa-opencl-icd
               with RUSTICL_ENABLE=iris, or the packages of github.com/intel/compute-runtime
  AMD GPU      ROCm's OpenCL runtime, or apt install mesa-opencl-icd
               with RUSTICL_ENABLE=radeonsi""",
}
INSTALL_ADVICE = f"""\
Install a driver for your hardware:
{_DRIVERS_BY_SYSTEM.get(sys.platform, _DRIVERS_BY_SYSTEM["linux"])}
Then restart Python and run `oclnb doctor`."""


@dataclass(frozen=True)
class Driver:
    platform: cl.Platform
    registered: bool
    """Whether the loader lists it, so that plain pyopencl sees it too."""


@dataclass(frozen=True)
class Search:
    drivers: tuple[Driver, ...]
    findings: tuple[tuple[str, str], ...]
    """Each place that was searched, and what was there."""

    def report(self) -> str:
        return "\n".join(["Looked in:", *(f"  {where}: {what}" for where, what in self.findings)])


@functools.cache
def search() -> Search:
    """Load every driver, once per process. Registered ones come first, in pyopencl's order."""
    drivers = [Driver(platform, registered=True) for platform in _registered_platforms()]
    findings = [("the OpenCL loader", _names([driver.platform for driver in drivers]))]
    if chosen := os.environ.get("OCL_ICD_VENDORS"):
        findings.append((chosen, "named in OCL_ICD_VENDORS, so oclnb looked no further"))
    else:
        for place, libraries in _unregistered_candidates():
            outcomes = [_try_library(library, drivers) for library in libraries]
            findings.append((place, "; ".join(outcomes) or "nothing"))
    return Search(tuple(drivers), tuple(findings))


def load_platforms(library: str) -> list[cl.Platform]:
    """The platforms of one driver library, obtained as the loader would but without it."""
    try:
        look_up = ctypes.CDLL(library).clGetExtensionFunctionAddress
    except OSError as error:
        raise DeviceError(f"cannot be loaded ({error})") from None
    except AttributeError:
        raise DeviceError("is not an OpenCL driver") from None
    look_up.argtypes, look_up.restype = [ctypes.c_char_p], ctypes.c_void_p
    address = look_up(b"clIcdGetPlatformIDsKHR")
    if not address:
        raise DeviceError("is not an OpenCL driver")
    signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p)
    handles, count = (ctypes.c_void_p * 16)(), ctypes.c_uint32()
    if signature(address)(len(handles), handles, ctypes.byref(count)) != 0:
        return []
    found = [handle for handle in handles[: count.value] if handle]
    listed = {platform.int_ptr for platform in _registered_platforms()}
    if any(handle not in listed and _needs_loader(handle) for handle in found):
        raise DeviceError(f"works only when registered: put its .icd file in {vendor_folders()[0]}")
    return [cl.Platform.from_int_ptr(handle) for handle in found]


def vendor_folders() -> list[Path]:
    """Where .icd files lie. Any one loader reads only some of these."""
    return list(dict.fromkeys([Path(sys.prefix, "etc/OpenCL/vendors"), SYSTEM_VENDORS]))


def libraries_in(folder: Path) -> list[str]:
    """The libraries that a folder's .icd files name."""
    libraries = []
    for file in sorted(folder.glob("*.icd")):
        try:
            text = os.fsdecode(file.read_bytes().removeprefix(codecs.BOM_UTF8))
        except OSError:
            continue
        libraries += [line.strip() for line in text.strip().splitlines()[:1]]
    return libraries


@functools.cache
def _registered_platforms() -> list[cl.Platform]:
    provide_user_cache()  # Drivers look for it as they load.
    try:
        return list(cl.get_platforms())
    except cl.Error:
        return []


def _needs_loader(handle: int) -> bool:
    table = ctypes.c_size_t.from_address(handle).value
    return ctypes.c_uint64.from_address(table).value == _LOADER_DISPATCH_TAG


def _unregistered_candidates() -> Iterator[tuple[str, list[str]]]:
    """Places to search, each with the driver libraries that it holds."""
    if sys.platform == "linux":  # Elsewhere a GPU's driver always registers itself.
        for folder in vendor_folders():
            yield str(folder), libraries_in(folder)
        if named := os.environ.get("OCL_ICD_FILENAMES"):
            yield "OCL_ICD_FILENAMES", [name for name in named.split(os.pathsep) if name]
        yield f"NVIDIA's {_NVIDIA_LIBRARY}", _nvidia_libraries()
    if sys.platform != "darwin":
        yield "Intel's CPU runtime from pip", _intel_cpu_libraries()


def _intel_cpu_libraries() -> list[str]:
    # pip puts this library in place, but makes no registry entry, and its .icd file names a path
    # on Intel's build machine.
    for prefix in (sys.prefix, site.getuserbase()):
        with suppress(OSError):
            if (library := Path(prefix, "Library/bin", _INTEL_CPU_DLL)).exists():
                return [str(in_ascii(library))]
            if (library := Path(prefix, "lib/libintelocl.so")).exists():
                return [str(without_spaces(library))]
    return []


def _nvidia_libraries() -> list[str]:
    for folder in ("", *_NVIDIA_FOLDERS):
        library = os.path.join(folder, _NVIDIA_LIBRARY)
        try:
            ctypes.CDLL(library)
        except OSError:
            continue
        return [library]
    return []


def _try_library(library: str, drivers: list[Driver]) -> str:
    """Add the library's platforms to `drivers` if they are new, and say what happened."""
    name = os.path.basename(library)
    if os.path.isabs(library) and not os.path.exists(library):
        return f"{name} (named, but not there)"
    if "oclgrind" in name:
        return f"{name} left alone, as it aborts a process that has another compiler"
    if name == _INTEL_CPU_DLL and not library.isascii():
        return f"{name} needs a path in plain ASCII: make the environment in one, such as C:\\oclnb"
    if "pocl" in name and any("Portable Computing" in d.platform.name for d in drivers):
        return f"{name} (PoCL is listed already)"  # A second copy would bring a second LLVM.
    try:
        platforms = load_platforms(library)
    except DeviceError as error:
        return f"{name} {error}"
    known = {(driver.platform.name, driver.platform.version) for driver in drivers}
    drivers += [Driver(p, registered=False) for p in platforms if (p.name, p.version) not in known]
    return f"{name} ({_names(platforms) if platforms else 'found no hardware'})"


def _names(platforms: list[cl.Platform]) -> str:
    return ", ".join(platform.name for platform in platforms) or "no drivers"
