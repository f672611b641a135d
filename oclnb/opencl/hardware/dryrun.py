"""Intel's GPU driver, started without an Intel GPU.

In its simulation mode the driver compiles kernels and sends its real performance hints, but runs
nothing. Intel does not support that mode, and some releases crash in it. So each model is tried in
a child process before it is started here, and the outcome is kept until the driver changes.
"""

from __future__ import annotations

import dataclasses
import os
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from oclnb import storage
from oclnb.errors import InputError, require_type
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.folders import cache_folder, fingerprint
from oclnb.opencl.hardware import drivers, private_driver, simulation
from oclnb.opencl.hardware.self_test_process import Health, run_self_test

DRY_RUN = "intel-dry-run"
DEFAULT_MODEL = "tgllp"
DRY_RUN_MODELS = {
    name: f"{model.product}, {'integrated' if model.integrated else 'discrete'}"
    for name, model in simulation.MODELS.items()
}
# Each alias stands for the first of its models that the driver has.
MODEL_ALIASES = {
    alias: tuple(name for name, text in DRY_RUN_MODELS.items() if text.endswith(alias))
    for alias in ("integrated", "discrete")
}

_LIBRARIES = ("libigdrcl.so", "libigdrcl_legacy1.so")
_FOLDERS = (
    "/usr/lib/x86_64-linux-gnu/intel-opencl",
    "/usr/lib64/intel-opencl",
    "/usr/lib/intel-opencl",
    "/usr/local/lib/intel-opencl",
)
_TRIAL_KEYS = "fault", "remedy", "output"
_TRIAL_FORMAT, _TRIAL_VERSION = "dry-run-trial", 1

_lock = threading.Lock()
_started: dict[str, cl.Device] = {}
_trials: dict[Path, Health] = {}  # By the file in the cache folder that stands for each.


def device_id(model: str) -> str:
    return DRY_RUN if model == DEFAULT_MODEL else f"{DRY_RUN}:{model}"


def device_name(model: str) -> str:
    return f"Intel dry run ({DRY_RUN_MODELS[model]})"


def system_is_supported() -> bool:
    """Whether Intel builds its GPU driver, with the simulation mode, for this kind of system."""
    return sys.platform == "linux" and platform.machine() == "x86_64"


def can_install() -> bool:
    """Whether the driver is missing, on a system where `install_intel_driver` may get it."""
    return system_is_supported() and not find_libraries()


def advice() -> str:
    """What to tell someone who has no driver."""
    if not system_is_supported():
        return (
            "The dry-run device needs Intel's GPU driver for x86-64 Linux, so it cannot run here."
        )
    return (
        "The dry-run device needs Intel's GPU driver, but no Intel hardware. "
        "`oclnb install-intel-driver` fetches it, with no root."
    )


def find_libraries() -> list[Path]:
    """Intel's GPU driver, then its legacy branch for older GPUs, as far as they are installed.

    The system's come before oclnb's own copy.
    OCLNB_INTEL_DRIVER names other copies, separated by colons, or none if it is empty.
    """
    if sys.platform != "linux":
        return []
    if (override := os.environ.get("OCLNB_INTEL_DRIVER")) is not None:
        candidates = override.split(os.pathsep)
    else:
        named = [name for f in drivers.vendor_folders() for name in drivers.libraries_in(f)]
        named += [f"{folder}/{library}" for folder in _FOLDERS for library in _LIBRARIES]
        named += [str(d) for f in private_driver.folders() for d in private_driver.drivers_in(f)]
        candidates = [name for library in _LIBRARIES for name in named if name.endswith(library)]
    return list(dict.fromkeys(Path(name).resolve() for name in candidates if os.path.isfile(name)))


def find_library() -> Path | None:
    """The first of `find_libraries`."""
    return next(iter(find_libraries()), None)


def available_models() -> dict[str, str]:
    """The part of `DRY_RUN_MODELS` that works with the installed driver. Starts none of them."""
    with ThreadPoolExecutor() as pool:
        libraries = dict(zip(DRY_RUN_MODELS, pool.map(library_for, DRY_RUN_MODELS), strict=True))
    return {model: text for model, text in DRY_RUN_MODELS.items() if libraries[model]}


def why_unavailable() -> str:
    """What to tell someone for whom `available_models` is empty."""
    if not find_libraries():
        return advice()
    return "Intel's driver is installed, but its dry run does not work; `oclnb doctor` says why."


def resolve(wish: str) -> str:
    """The model that a name or an alias stands for. Raises `DeviceError` unless it works."""
    if wish not in DRY_RUN_MODELS and wish not in MODEL_ALIASES:
        known = ", ".join([*(available_models() or DRY_RUN_MODELS), *MODEL_ALIASES])
        raise DeviceError(f"The dry-run device has no model {wish!r}. Choose from: {known}.")
    if not find_libraries():
        raise DeviceError(advice())
    for model in MODEL_ALIASES.get(wish, (wish,)):
        if library_for(model):
            return model
        if fault := _fault_of(model):
            raise DeviceError(fault)
    raise DeviceError(
        f"The installed release of Intel's driver has no model {wish!r}. "
        f"It has: {', '.join(available_models()) or 'none that oclnb knows'}."
    )


def start(model: str) -> cl.Device:
    """The device of a model that `resolve` gave. Several models can live in one process."""
    with _lock:
        if model not in _started:
            if (library := library_for(model)) is None:
                raise DeviceError(_fault_of(model) or simulation.MODEL_MISSING)
            _started[model] = simulation.simulate(library, model)
    return _started[model]


def model_of(device: cl.Device) -> str | None:
    """The model that `device` simulates, or None for a real device."""
    return next((model for model, started in _started.items() if started == device), None)


def forget_trials() -> None:
    """Have each model tried afresh."""
    _trials.clear()
    for library in find_libraries():
        for model in DRY_RUN_MODELS:
            with suppress(OSError):
                _trial_file(library, model).unlink()


def library_for(model: str) -> Path | None:
    return next((library for library in find_libraries() if trial(library, model).ok), None)


def _fault_of(model: str) -> str:
    """What went wrong with a driver that may have the model; empty if they all merely lack it."""
    for library in find_libraries():
        health = trial(library, model)
        if simulation.MODEL_MISSING not in health.output:
            lines = [f"The dry run does not work with {library}.", health.fault]
            lines += [*health.output.splitlines()[-3:], health.remedy]
            return "\n".join([*lines, "`oclnb doctor` tries it again."])
    return ""


def trial(library: Path, model: str) -> Health:
    """How that driver fared as that model in a child process, now or earlier."""
    file = _trial_file(library, model)
    if file not in _trials:
        try:
            saved = storage.load_json(file, _TRIAL_FORMAT, _TRIAL_VERSION)
            fault, remedy, output = (require_type(saved[key], str) for key in _TRIAL_KEYS)
            _trials[file] = Health(fault, remedy, output)
        except (InputError, KeyError):
            _trials[file] = health = run_self_test(model, str(library))
            if not health.inconclusive:
                with suppress(OSError, InputError):  # Without a cache, each process tries itself.
                    content = dataclasses.asdict(health)
                    data = storage.json_bytes(_TRIAL_FORMAT, _TRIAL_VERSION, content)
                    storage.write_atomically(file, data)
    return _trials[file]


def _trial_file(library: Path, model: str) -> Path:
    """Its name changes with the driver, with its compiler's libraries, and with how they load."""
    files = [library, *library.parent.parent.glob("libig[cd]*.so*")]
    stamps = sorted((f, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists())
    loading = sys.prefix, os.environ.get("LD_LIBRARY_PATH"), simulation.SETTINGS
    return cache_folder("dry-run") / f"{model}-{fingerprint(stamps, loading)}.json"
