"""Does a device really work? A child process builds, runs and checks a kernel on it.

Listing a device proves little: an old compiler may not know the processor, and a driver that
fails to link takes its process down.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.self_test_process import (
    TIME_LIMIT,
    Errand,
    Health,
    Printed,
    run_errand,
    run_self_test,
)

_checked: dict[Device, Health] = {}


def check_device(device: Device, *, time_limit: float = TIME_LIMIT) -> Health:
    """Build, run and check a small kernel in a child process, where a crash does no harm.

    Args:
        device: the device to try. The dry-run device must send a hint in place of a result.
        time_limit: in seconds. A check that takes longer is inconclusive.
    """
    return run_self_test(device.selector, time_limit=time_limit)


def remembered_check(device: Device) -> Health:
    """`check_device`, once per installation.

    A failure is tried again in the next process, and an inconclusive check at the next call.
    """
    if device not in _checked or _checked[device].inconclusive:
        _checked[device] = _check_unless_known_to_work(device)
    return _checked[device]


def is_checked(device: Device) -> bool:
    """Whether this process has checked `device`, or an earlier one has found that it works."""
    return device in _checked or os.path.exists(_marker(device))


def check_with_errands(device: Device, errands: Sequence[Errand]) -> list[Printed] | None:
    """Let one child for each errand check `device`, side by side, and give what each printed.

    Most of a check goes to loading the compiler, which the errands then put to use. None stands for
    any failure, of a check or of an errand, and `remembered_check` will find out which it was.
    """
    with ThreadPoolExecutor(len(errands)) as pool:
        printed = list(pool.map(functools.partial(run_errand, device.selector), errands))
    if None in printed:
        return None
    _checked[device] = _remember(device, Health())
    return list(filter(None, printed))


def _check_unless_known_to_work(device: Device) -> Health:
    return Health() if os.path.exists(_marker(device)) else _remember(device, check_device(device))


def _remember(device: Device, health: Health) -> Health:
    if health.ok:
        with suppress(OSError):  # Without a cache, each process checks for itself.
            _marker(device).touch()
    return health


def _marker(device: Device) -> Path:
    identity = fingerprint(sys.prefix, device.name, device.cl.platform.version, device.driver)
    return cache_folder("working-devices") / identity
