"""Does a device really work? A child process builds, runs and checks a kernel on it.

Listing a device proves little: an old compiler may not know the processor, and a driver that
fails to link takes its process down.
"""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oclnb.opencl.errors import driver_fault
from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.opencl.hardware.devices import Device

TIME_LIMIT = 120.0
# A cached binary would hide a compiler or linker that no longer works.
_NO_CACHES = {"PYOPENCL_NO_CACHE": "1", "POCL_KERNEL_CACHE": "0"}
_GENERAL_REMEDY = "Update or reinstall this driver, or choose another device."


@dataclass(frozen=True)
class Health:
    """The outcome of one check."""

    fault: str = ""
    remedy: str = ""
    output: str = ""
    """What the driver printed."""

    @property
    def ok(self) -> bool:
        return not self.fault


def check_device(device: Device, *, time_limit: float = TIME_LIMIT) -> Health:
    """Try the device in a child process. The dry-run device must send a hint instead."""
    # The child must import this very oclnb, however the parent came by it.
    start = "import sys; sys.path.append(sys.argv[1]); "
    start += "from oclnb.opencl.hardware import trial; trial.main()"
    command = [sys.executable, "-P", "-c", start, str(Path(__file__).parents[3]), device.selector]
    try:
        child = subprocess.run(
            command,
            env={**os.environ, **_NO_CACHES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=time_limit,
        )
    except subprocess.TimeoutExpired:
        return Health(f"A small kernel did not finish in {time_limit:g} s.", _GENERAL_REMEDY)
    return diagnose(child.returncode, child.stdout, child.stderr)


def diagnose(status: int, stdout: str, stderr: str) -> Health:
    """Read the trial's exit status, the steps it announced, and what the driver printed."""
    if status == 0:
        return Health(output=stderr.strip())
    steps = [line.removeprefix("step: ") for line in stdout.splitlines() if line[:6] == "step: "]
    step = steps[-1] if steps else "loading the drivers"
    if not 0 < status < 256:  # A signal, or an exception code of Windows.
        reason = signal.strsignal(-status) if status < 0 else f"0x{status:X}"
        fault = f"The driver killed its process ({reason}) while {step}."
    else:
        fault = f"The driver failed while {step}."
    return Health(fault, driver_fault(stderr + stdout) or _GENERAL_REMEDY, stderr.strip())


@functools.cache
def remembered_check(device: Device) -> Health:
    """`check_device`, once per installation. A failure is tried again in the next process."""
    identity = fingerprint(sys.prefix, device.name, device.cl.platform.version, device.driver)
    marker = cache_folder() / "working-devices" / identity
    if os.path.exists(marker):
        return Health()
    health = check_device(device)
    if health.ok:
        with suppress(OSError):  # Without a cache, each process checks for itself.
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    return health
