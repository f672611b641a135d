"""Runs a program under the layer, with its own input, output and signals."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from oclnb.errors import InputError, UnsupportedError
from oclnb.intercept.native.building import layer_library
from oclnb.intercept.native.output import output_file
from oclnb.intercept.native.records import RecordFolder, RecordTaker
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import dryrun, private_driver, simulation
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.loader import library_at, loader_path
from oclnb.opencl.programs.sources import StrPath

NO_CACHES = {
    "PYOPENCL_NO_CACHE": "1",
    "GMX_OCL_NOGENCACHE": "1",
    "OPENCV_OPENCL_CACHE_ENABLE": "0",
}
"""For libraries that would otherwise load a binary, which has no source, from a cache."""
_FORWARDED = ("SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")
# The statuses of shells, `env` and the dynamic linker.
_NEVER_STARTED = {
    126: "a program that it was to start is not executable",
    127: "a program that it was to start, or a library, was not found",
}


class Ending(NamedTuple):
    """`status` is negative after a signal. `left_running` are processes that outlived the first."""

    status: int
    interrupted: bool
    left_running: Sequence[int]

    def describe(self) -> str:
        if self.status >= 0:
            return f"exited with status {self.status}"
        with suppress(ValueError):
            return f"was killed by {signal.Signals(-self.status).name}"
        return f"was killed by signal {-self.status}"


def as_words(command: Sequence[StrPath] | StrPath) -> list[str]:
    """A program and its arguments. A lone path is a program that takes none."""
    parts = [command] if isinstance(command, str | os.PathLike) else command
    if not isinstance(parts, Sequence) or not parts:
        raise InputError(f"a command is a list of a program and its arguments, not {command!r}")
    return [os.fsdecode(part) if isinstance(part, os.PathLike) else str(part) for part in parts]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """The layer's folder. It writes records there only while the pipe `reader` is held open."""
    if sys.platform != "linux":
        raise UnsupportedError("watching a native program, or capturing a launch, needs Linux")
    with tempfile.TemporaryDirectory(prefix="oclnb-", ignore_cleanup_errors=True) as folder:
        os.mkfifo(pipe := Path(folder, "reader"))
        with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"):
            yield Path(folder)


def run_under_layer(
    words: Sequence[str],
    new_taker: Callable[..., RecordTaker],
    scratch: Path,
    *,
    device: Device | None,
    folder: StrPath | None = None,
    variables: Mapping[str, str] | None = None,
    poll_s: float = 0.05,
    stop: threading.Event | None = None,
) -> Ending:
    """Run a program to its end, and pass on its records. Without a `device`, it picks its own."""
    program = _find_program(words[0], folder)
    environment = {**os.environ, **(variables or {}), "OCLNB_LAYER_FOLDER": str(scratch)}
    layers = [environment.get("OPENCL_LAYERS"), str(layer_library(scratch))]
    environment["OPENCL_LAYERS"] = os.pathsep.join(filter(None, layers))
    environment["OCLNB_LAYER_LIST"] = environment["OPENCL_LAYERS"]
    if device is not None:
        _offer_only(device, environment, scratch)
    _check_loader(program, environment)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
    records = RecordFolder(scratch, new_taker)
    # On a terminal the program shares our process group, so that it can read the keyboard.
    own_group = threading.current_thread() is threading.main_thread() and not _has_terminal()
    with output_file() as output:
        try:
            process = subprocess.Popen(
                words,
                env=environment,
                cwd=folder,
                stdout=output,
                stderr=output,
                close_fds=False,
                process_group=0 if own_group else -1,
            )
        except OSError as error:
            raise InputError(f"cannot be run: {error.strerror}", words[0]) from None
        with process, _forwarding_signals(process.pid, own_group) as received:
            while process.returncode is None:
                records.read()
                if stop is not None and stop.is_set():
                    process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(poll_s)
    interrupted = not received.isdisjoint({signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    return Ending(process.returncode, interrupted, records.read())


def no_layer_error(words: Sequence[str], ending: Ending) -> UnsupportedError:
    """For a program in which the layer never started."""
    start = f"{words[0]} {ending.describe()}"
    if cause := _NEVER_STARTED.get(ending.status):
        return UnsupportedError(f"{start} before any OpenCL call. That status means that {cause}.")
    none = "it failed before its first (see its own output)" if ending.status else "it made none"
    return UnsupportedError(
        f"{start}, and no OpenCL call of it reached oclnb's layer. Either {none}, "
        "or it found no driver (--device gives it one), or it clears its "
        f"environment, or its OpenCL loader has no support for layers. {_loader_advice()}"
    )


def _loader_advice() -> str:
    advice = (
        "Layers need ocl-icd 2.3 or later (`apt install ocl-icd-libopencl1`, or "
        "`conda install -c conda-forge ocl-icd`), or Khronos's loader from 2021 on."
    )
    # The CUDA toolkit puts a loader without layers in front of the system's own.
    for loader in (
        loader_path(),
        *glob("/usr/lib*/libOpenCL.so.1"),
        *glob("/usr/lib/*/libOpenCL.so.1"),
    ):
        if os.path.basename(loader).startswith("libOpenCL.so") and _supports_layers(loader):
            return f"{advice} This machine has one: to use it, set LD_PRELOAD={loader}"
    return advice


def _find_program(name: str, folder: StrPath | None) -> str:
    path = os.path.join(folder or "", name)
    if found := shutil.which(path if os.sep in name else name):
        return found
    if os.path.isfile(path):
        fault = "is not executable" if os.sep in name else f"is not on the path; write ./{name}"
    else:
        fault = "is a folder, not a program" if os.path.isdir(path) else "there is no such program"
    raise InputError(fault, name)


def _supports_layers(loader: str) -> bool:
    with suppress(OSError):
        return b"clInitLayer" in Path(loader).read_bytes()
    return True  # The run itself will tell.


def _check_loader(program: str, environment: Mapping[str, str]) -> None:
    """Refuse at once a program that is linked to an old loader, rather than after a long run."""
    with suppress(OSError):
        libraries = subprocess.run(
            ["ldd", program], env=environment, stdin=subprocess.DEVNULL, capture_output=True
        ).stdout
        found = re.search(rb"libOpenCL\S* => (.+) \(0x", libraries)
        if found and not _supports_layers(loader := os.fsdecode(found[1])):
            raise UnsupportedError(
                f"{program} uses the OpenCL loader {loader}, which has no support for layers, so "
                f"its calls cannot be seen. {_loader_advice()}"
            )


def _offer_only(device: Device, environment: dict[str, str], scratch: Path) -> None:
    """The loader gets just the device's driver, and the layer hands out just the device."""
    library: Path | str | None
    if device.model is not None:
        library, number = dryrun.library_for(device.model), "0:0"
        environment |= {**simulation.SETTINGS, "ProductFamilyOverride": device.model}
        if library and private_driver.link_libraries(library, links := scratch / "libraries"):
            search_path = [environment.get("LD_LIBRARY_PATH", ""), str(links)]
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, search_path))
        environment["OCLNB_LAYER_UNTIMED"] = "1"
        environment.setdefault("GMX_GPU_DISABLE_COMPATIBILITY_CHECK", "1")
    else:
        library = _library_of(device.cl.platform)
        siblings = [each for each in cl.get_platforms() if _library_of(each) == library]
        place = siblings.index(device.cl.platform) if device.cl.platform in siblings else 0
        number = f"{place}:{device.id.partition(':')[2]}"
    if library is None:
        raise DeviceError(f"The library of the driver for {device.name} was not found.")
    (vendors := scratch / "vendors").mkdir()
    (vendors / "chosen.icd").write_bytes(os.fsencode(f"{library}\n"))
    for name in ("OCL_ICD_FILENAMES", "OCL_ICD_DEFAULT_PLATFORM", "OCLNB_DEVICE"):
        environment.pop(name, None)
    environment["OCL_ICD_VENDORS"] = f"{vendors}{os.sep}"
    environment |= {"OCLNB_LAYER_DEVICE": number, "PYOPENCL_CTX": "0"}


def _library_of(platform: cl.Platform) -> Path | str | None:
    """A platform starts with the address of its driver's table of functions."""
    table = ctypes.c_size_t.from_address(platform.int_ptr).value
    return library_at((ctypes.c_size_t * 2).from_address(table)[1])


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


@contextmanager
def _forwarding_signals(pid: int, own_group: bool) -> Iterator[set[int]]:
    """The program gets each of our signals once, and decides for itself whether to end."""
    received: set[int] = set()

    def forward(number: int, frame: Any) -> None:
        received.add(number)
        with suppress(ProcessLookupError):
            if own_group and signal.Signals(number).name in _FROM_THE_KEYBOARD:
                os.killpg(pid, number)
            elif signal.Signals(number).name not in _FROM_THE_KEYBOARD:
                os.kill(pid, number)

    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in (getattr(signal, name) for name in _FORWARDED):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                before[number] = signal.signal(number, forward)
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
