"""Does a device really work? A child process builds, runs and checks a kernel on it.

Listing a device proves little: an old compiler may not know the processor, and a driver that
fails to link takes its process down.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.self_test_process import TIME_LIMIT, Health, run_self_test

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


def _check_unless_known_to_work(device: Device) -> Health:
    identity = fingerprint(sys.prefix, device.name, device.cl.platform.version, device.driver)
    marker = cache_folder("working-devices") / identity
    if os.path.exists(marker):
        return Health()
    health = check_device(device)
    if health.ok:
        with suppress(OSError):  # Without a cache, each process checks for itself.
            marker.touch()
    return health
