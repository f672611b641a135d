"""Intel's GPU driver, started without an Intel GPU.

In its simulation mode the driver compiles kernels and sends its real performance hints, but runs
nothing. Each model gets a private copy of the library, so plain pyopencl never sees a device that
returns zeros.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyopencl as cl

from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import drivers

DRY_RUN = "intel-dry-run"
DEFAULT_MODEL = "tgllp"
DRY_RUN_MODELS = {
    "tgllp": "Tiger Lake, integrated",
    "skl": "Skylake, integrated",
    "dg1": "Iris Xe MAX, discrete",
}
MODEL_ALIASES = {"integrated": "tgllp", "discrete": "dg1"}
DRY_RUN_ADVICE = (
    "The dry-run device needs Intel's GPU driver for x86-64 Linux, but no Intel hardware: "
    "`apt install intel-opencl-icd`, then restart Python."
)

_LIBRARY = "libigdrcl.so"
_FOLDERS = (
    "/usr/lib/x86_64-linux-gnu/intel-opencl",
    "/usr/lib64/intel-opencl",
    "/usr/lib/intel-opencl",
    "/usr/local/lib/intel-opencl",
)

_lock = threading.Lock()
_started: dict[str, cl.Device | str] = {}  # A model's device, or why it did not start.


def device_id(model: str) -> str:
    return DRY_RUN if model == DEFAULT_MODEL else f"{DRY_RUN}:{model}"


def device_name(model: str) -> str:
    return f"Intel dry run ({DRY_RUN_MODELS[model]})"


def find_library() -> Path | None:
    """Intel's GPU driver. OCLNB_INTEL_DRIVER names another copy, or none if it is empty."""
    if sys.platform != "linux":
        return None
    if (override := os.environ.get("OCLNB_INTEL_DRIVER")) is not None:
        candidates = [override]
    else:
        named = [name for f in drivers.vendor_folders() for name in drivers.libraries_in(f)]
        candidates = [name for name in named if name.endswith(_LIBRARY)]
        candidates += [f"{folder}/{_LIBRARY}" for folder in _FOLDERS]
    return next((Path(name) for name in candidates if os.path.isfile(name)), None)


def start(model: str) -> cl.Device:
    """The simulated device of one model. Several models can live in one process."""
    with _lock:
        if model not in _started:
            try:
                _started[model] = _start(model)
            except (DeviceError, OSError) as error:
                _started[model] = str(error)
    outcome = _started[model]
    if isinstance(outcome, str):
        raise DeviceError(outcome)
    return outcome


def model_of(device: cl.Device) -> str | None:
    """The model that `device` simulates, or None for a real device."""
    return next((model for model, started in _started.items() if started == device), None)


def _start(model: str) -> cl.Device:
    library = find_library()
    if library is None:
        raise DeviceError(DRY_RUN_ADVICE)
    # This also starts the loader, which must not open its own copy under the settings below.
    if drivers.under_oclgrind():
        raise DeviceError("The dry-run device cannot share a process with Oclgrind.")
    settings = {
        "NEOReadDebugKeys": "1",
        "SetCommandStreamReceiver": "1",
        "ProductFamilyOverride": model,
        "AUBDumpCaptureFileName": os.devnull,
    }
    try:
        with _environment(settings):
            platforms = drivers.load_platforms(_private_copy(library))
    except DeviceError as error:
        raise DeviceError(f"{library} {error}") from None
    found = [device for platform in platforms for device in platform.get_devices()]
    if not found:
        raise DeviceError(f"This release of {library} cannot simulate the model {model!r}.")
    return found[0]


def _private_copy(library: Path) -> str:
    """A path to a copy in memory. It stays open: a reused path would give the same library."""
    close_on_exec = 1
    # Through libc, since conda's Python is built without os.memfd_create.
    descriptor = ctypes.CDLL(None).memfd_create(_LIBRARY.encode(), close_on_exec)
    if descriptor < 0:
        raise DeviceError("cannot be copied: this system does not allow memfd_create")
    with library.open("rb") as source, open(descriptor, "wb", closefd=False) as copy:
        shutil.copyfileobj(source, copy)
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
