"""Turns a user's wish ("gpu", "0:1", part of a name, nothing at all) into a device."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import drivers, dryrun, health
from oclnb.opencl.hardware.devices import (
    Device,
    devices,
    dry_run_device,
    no_device_message,
    real_devices,
)

DeviceLike = Device | cl.Device | str | None
VIRTUAL_DEVICES = ("virtual-nvidia", "virtual-amd")
"""What `oclnb.intercept` can offer to a whole program. They are no `Device`."""


def select_device(wish: DeviceLike = None) -> Device:
    """The device that `wish` names. Where several match, the best one that works.

    Args:
        wish: "gpu", "cpu", an id such as "0:1", part of a name, "intel-dry-run[:model]", a `Device`
            or a `pyopencl.Device`. None stands for the OCLNB_DEVICE variable, and without it for
            any device that runs kernels.
    """
    named = _named_by(wish)
    return named if isinstance(named, Device) else best_working(named)


def device_to_check(wish: DeviceLike) -> Device | None:
    """The device that `select_device` would begin by checking, if it has never been checked."""
    named = _named_by(wish)
    if isinstance(named, Device) or health.is_checked(ranked(named)[0]):
        return None
    return ranked(named)[0]


def _named_by(wish: DeviceLike) -> Device | list[Device]:
    """The one device that `wish` names, or else those to choose from."""
    if isinstance(wish, Device):
        return wish
    if isinstance(wish, cl.Device):
        return _adopt(wish)
    origin = ""
    if wish is None:
        wish, origin = os.environ.get("OCLNB_DEVICE", ""), " (from OCLNB_DEVICE)"
    if not isinstance(wish, str):
        raise InputError(
            'device must be None, "gpu", "cpu", an id such as "0:1", part of a name, '
            f'"{dryrun.DRY_RUN}" or a pyopencl.Device, not {wish!r}'
        )
    text = wish.strip().lower()
    name, _, model = text.partition(":")
    if name == dryrun.DRY_RUN:
        return dry_run_device(model or "integrated")
    if name in VIRTUAL_DEVICES:
        raise DeviceError(
            f"{name}{origin} serves only whole scripts and programs, as in `oclnb hints` and "
            "`oclnb capture`. To run one kernel on the virtual GPU, use oclnb.emulate."
        )
    if not real_devices():
        raise DeviceError(no_device_message())
    matches = [device for device in real_devices() if _matches(device, text)]
    if not matches:
        choices = "\n".join(f"  {device.id}  {device.name} ({device.kind})" for device in devices())
        raise DeviceError(f"No device matches {wish!r}{origin}. There are:\n{choices}")
    return matches[0] if text and len(matches) == 1 else matches


def best_working(candidates: Sequence[Device]) -> Device:
    """The most promising candidate that builds and runs a kernel."""
    faults, inconclusive = [], False
    for device in ranked(candidates):
        verdict = health.remembered_check(device)
        if verdict.ok:
            return device
        inconclusive |= verdict.inconclusive
        faults.append(f"{device.id} {device.name}: {verdict.fault} {verdict.remedy}")
    if inconclusive:
        advice = "A device that is chosen by its id is opened without this check."
        raise DeviceError("\n".join(["No OpenCL device could be checked.", *faults, advice]))
    raise DeviceError("\n".join(["No OpenCL device works.", *faults, drivers.INSTALL_ADVICE]))


def ranked(candidates: Sequence[Device]) -> list[Device]:
    """The most promising first. Equals keep their order."""
    return sorted(candidates, key=_preference, reverse=True)


def _matches(device: Device, text: str) -> bool:
    if text in ("gpu", "cpu", "accelerator"):
        return device.kind == text
    if re.fullmatch(r"\d+:\d+", text):
        return device.id == text
    if re.fullmatch(r"\d", text):
        return device.id.startswith(f"{text}:")
    return any(text in name.lower() for name in (device.name, device.platform, device.vendor))


def _preference(device: Device) -> tuple[bool, ...]:
    """GPUs before CPUs and discrete before integrated; then PoCL, unless it is pip's old one."""
    gpu = device.kind == "gpu"
    pocl = device.vendor == "pocl"
    outdated = pocl and re.match(r"[0-3]\.", device.driver) is not None
    pocl_where_it_is_best = not pocl if gpu else pocl  # A GPU is better served by its own driver.
    discrete = gpu and not device.unified_memory
    return gpu, discrete, device.kind == "cpu", not outdated, pocl_where_it_is_best


def _adopt(handle: cl.Device) -> Device:
    for device in real_devices():
        if device.cl == handle:
            return device
    if (model := dryrun.model_of(handle)) is not None:
        return dry_run_device(model)
    # A sub-device. Another process can only find the device that it is a part of.
    parent = _adopt(handle.parent_device)
    return Device(handle, parent.id, parent.registered)
