"""Runs `self_test` in a child process, and says what became of it."""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from oclnb.child_python import python_command
from oclnb.opencl.errors import driver_fault

Errand = Callable[[Any], object]
"""A function of a `Runtime` that can be pickled."""

TIME_LIMIT = 120.0
# A cached binary would hide a compiler or linker that no longer works.
_NO_CACHES = {"OCLNB_CACHE_MB": "0", "POCL_KERNEL_CACHE": "0", "NEO_CACHE_PERSISTENT": "0"}
# These say how to build the user's kernels. A mistake in them is no fault of the device.
_BUILD_VARIABLES = ("GMX_OCL_", "OCLNB_KERNEL_PATH")
_GENERAL_REMEDY = "Update or reinstall this driver, or choose another device."
_BUSY_REMEDY = (
    "The machine may be busy, or short of memory or disk space, so this says nothing about the "
    "driver. Try again when it has less to do."
)
_SHORTAGE = re.compile(
    "No space left on device|Disk quota exceeded|Cannot allocate memory|MemoryError"
    "|Resource temporarily unavailable|Too many open files"
)
_SENT_FROM_OUTSIDE = (-2, -9, -15)  # SIGINT, SIGKILL (as when memory runs out) and SIGTERM.


@dataclass(frozen=True)
class Health:
    """The outcome of trying a device.

    Attributes:
        fault: what went wrong; empty if nothing did.
        remedy: what to do about it.
        output: what the driver printed.
        inconclusive: the trial ran out of time or resources, so the driver may well be sound.
    """

    fault: str = ""
    remedy: str = ""
    output: str = ""
    inconclusive: bool = False

    @property
    def ok(self) -> bool:
        """Whether the device passed."""
        return not self.fault


class Printed(NamedTuple):
    """The output of an errand."""

    stdout: str
    stderr: str


def run_self_test(*arguments: str, time_limit: float = TIME_LIMIT) -> Health:
    """Run `self_test.main(*arguments)` in a child process, for at most `time_limit` seconds."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(_BUILD_VARIABLES)}
    try:
        child = subprocess.run(
            python_command("oclnb.opencl.hardware.self_test", "main", *arguments),
            env=variables | _NO_CACHES,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=time_limit,
        )
    except subprocess.TimeoutExpired:
        return _inconclusive(f"A small kernel did not finish in {time_limit:g} s.")
    except OSError as error:
        return _inconclusive(f"No process could be started for the check: {error.strerror}.")
    return read_outcome(child.returncode, child.stdout, child.stderr)


def run_errand(selector: str, errand: Errand) -> Printed | None:
    """Test a device in a child process, which then runs `errand` on it. None if either fails."""
    try:
        child = subprocess.run(
            python_command("oclnb.opencl.hardware.self_test", "main_with_errand", selector),
            env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
            input=pickle.dumps(errand),
            capture_output=True,
            timeout=TIME_LIMIT,
            check=True,
        )
    except (subprocess.SubprocessError, OSError):
        return None
    streams = child.stdout, child.stderr
    return Printed(*(each.decode(errors="replace").replace(os.linesep, "\n") for each in streams))


def read_outcome(status: int, stdout: str, stderr: str) -> Health:
    """Read the trial's exit status, the steps it announced, and what the driver printed."""
    output = stderr.strip()
    if status == 0:
        return Health(output=output)
    step = ["loading the drivers", *re.findall(r"^step: (.*)", stdout, re.MULTILINE)][-1]
    if shortage := _SHORTAGE.search(output):
        return _inconclusive(f"The check failed while {step}: {shortage[0]}.", output)
    if status in _SENT_FROM_OUTSIDE:
        return _inconclusive(f"The check was stopped from outside while {step}.", output)
    if not 0 < status < 256:  # A signal, or an exception code of Windows.
        reason = signal.strsignal(-status) if status < 0 else f"0x{status:X}"
        fault = f"The driver killed its process ({reason}) while {step}."
    else:
        fault = f"The driver failed while {step}."
    return Health(fault, driver_fault(stderr + stdout) or _GENERAL_REMEDY, output)


def _inconclusive(fault: str, output: str = "") -> Health:
    return Health(fault, _BUSY_REMEDY, output, inconclusive=True)
