"""The defines that a sweep chose for a device, kept in the user's cache."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from oclnb.errors import InputError, warn
from oclnb.opencl import Device
from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.storage import json_bytes, load_json, write_atomically

_KIND, _VERSION = "device-defaults", 1


def file_for(device: Device, kernel: str) -> Path:
    """Another driver brings another compiler, for which the choice no longer counts."""
    name = fingerprint(device.name, device.platform, device.driver, kernel)
    return cache_folder("defaults") / f"{name}.json"


def remember(device: Device, kernel: str, defines: Mapping[str, int]) -> Path:
    about = {"device": device.name, "driver": f"{device.platform} {device.driver}"}
    content = {**about, "kernel": kernel, "defines": dict(defines)}
    return write_atomically(file_for(device, kernel), json_bytes(_KIND, _VERSION, content))


def remembered(device: Device, kernel: str) -> dict[str, int]:
    """A file that cannot be used costs only speed, so it gives a warning and no defines."""
    path = file_for(device, kernel)
    if not path.exists():
        return {}
    try:
        defines = load_json(path, _KIND, _VERSION).get("defines")
        if not isinstance(defines, dict) or any(type(v) is not int for v in defines.values()):
            raise InputError("has no table of defines with whole numbers", path)
    except InputError as error:
        warn(f"{error}. It is ignored; tune_device() writes a new one.", stacklevel=2)
        return {}
    return defines
