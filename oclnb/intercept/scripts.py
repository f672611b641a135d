"""Runs other people's pyopencl code unchanged, and collects its hints."""

from __future__ import annotations

import ctypes
import os
import runpy
import sys
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.hints.diagnosis import Command, Diagnosis, Outcome
from oclnb.intercept.c_libraries import callers_of_opencl, loaded_libraries, needs_the_layer
from oclnb.intercept.callers import Callers
from oclnb.intercept.interception import Interception
from oclnb.intercept.native.programs import diagnose_program, named_device
from oclnb.intercept.second_opinion import DOUBLES, DRY_RUN_REMARK, conclude, model_with_doubles
from oclnb.intercept.virtual.poses import pose_named
from oclnb.opencl.hardware.devices import Device, real_devices
from oclnb.opencl.hardware.dryrun import device_id
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.storage import read_bytes

MAX_SCRIPT_BYTES = 20_000_000

# Faults that wrong numbers do not explain.
_BUGS = (cl.Error, NameError, ImportError, AttributeError, TypeError, OSError, SyntaxError)
_OTHER_LIMITS = "The simulated GPU's limits may be the cause; `--device cpu` runs on a real device."
_FROM_C = (
    "Only pyopencl's calls are seen in a script. For a library that calls OpenCL from C, such as "
    "{}, run it as a program:\noclnb hints -- python SCRIPT.py"
)
_OUTSIDE = (
    "Calls on a context that was made earlier get estimates only. For the driver's hints, create "
    "the context in the code that is diagnosed."
)


def diagnose(
    script: str | os.PathLike[str],
    args: Sequence[str] = (),
    *,
    device: DeviceLike = None,
    module: bool = False,
    second_opinion: bool | None = None,
) -> Diagnosis:
    """Run a pyopencl script in this process, as `python script *args` would, and collect hints.

    What the script raises is in the result's `outcome`. For any other program, and for a script
    whose child processes matter, there is `diagnose_program`. A script whose OpenCL calls come from
    a library such as OpenCV or OpenMM is handed to that.

    Args:
        script: the Python file.
        args: its command-line arguments.
        device: the device that it gets, whichever it asks for. By default that is an Intel GPU, or
            else the best that works. It runs on the dry run only if that is named. On
            "virtual-nvidia" and "virtual-amd" it runs as a program, in a process of its own.
        module: `script` is the name of a module, which is run as by `python -m`.
        second_opinion: where the device's driver sends no hints, replay the calls on the dry run
            for Intel's. By default this is done unless a real device is named.

    Example:
        print(oclnb.diagnose("saxpy.py", ["1000"]).report())
    """
    name = os.fspath(script)
    run, callers = _module_runner(name, args) if module else _script_runner(name, args)
    words = (sys.executable, *(["-m"] if module else []), name, *map(str, args))
    if pose_named(device):
        return diagnose_program(words, device=device, second_opinion=second_opinion)
    chosen, consult = device_for_script(device, second_opinion)
    if not module and needs_the_layer(read_bytes(name, MAX_SCRIPT_BYTES)):
        return diagnose_program(words, device=chosen, second_opinion=consult)
    real = None if device is None or chosen.dry_run else chosen.selector
    command = Command(words, os.getcwd(), real)
    earlier = loaded_libraries()
    diagnosis, _ = diagnose_call(run, chosen, callers, second_opinion=consult)
    remarks = diagnosis.remarks
    unseen = " and ".join(callers_of_opencl(loaded_libraries() - earlier))
    if unseen or not diagnosis.recording.totals:
        remarks = (*remarks, _FROM_C.format(unseen or "OpenCV or OpenMM"))
    return replace(diagnosis, command=command, remarks=remarks)


def _script_runner(script: str, args: Sequence[str]) -> tuple[Callable[[], None], Callers]:
    path = Path(script)
    source = read_bytes(path, MAX_SCRIPT_BYTES)
    if path.suffix == ".ipynb":
        raise InputError("is a notebook; put %%hints at the top of a cell instead", path)
    code = _compile(source, path)
    main = types.ModuleType("__main__")
    main.__file__ = code.co_filename

    def run() -> None:
        with _as_main(main, [script, *args], os.path.dirname(os.path.realpath(code.co_filename))):
            exec(code, vars(main))

    callers = Callers(code.co_filename, f"{path.name}:", vars(main))
    return run, callers


def _module_runner(name: str, args: Sequence[str]) -> tuple[Callable[[], None], Callers]:
    """Nothing is imported before the run, since importing a package may already use OpenCL."""
    spec, places = None, None
    with patch.object(sys, "path", [os.getcwd(), *sys.path]):
        for depth, part in enumerate(name.split(".")):
            spec = PathFinder.find_spec(part, places) if depth else part and find_spec(part)
            if not spec:
                raise InputError(f"there is no module named {name!r}")
            places = list(spec.submodule_search_locations or ())
            if not depth:
                package = places[0] if places else spec.origin or ""
    if places and not (spec := PathFinder.find_spec("__main__", places)):
        raise InputError(f"the package {name!r} has no __main__.py, so it cannot be run")

    def run() -> None:
        with _as_main(types.ModuleType("__main__"), [name, *args], os.getcwd()):
            runpy.run_module(name, run_name="__main__", alter_sys=True)

    return run, Callers("", "", {}, package)


def device_for_script(wish: DeviceLike, second_opinion: bool | None) -> tuple[Device, bool]:
    """The device that Python code gets, and whether a second opinion follows its run.

    Unless one is named, the device is a real one: the code's arrays and files must hold results.
    """
    named = named_device(wish)
    hinting = (device for device in real_devices() if device.supports_diagnostics)
    consult = named is None if second_opinion is None else second_opinion
    return named or next(hinting, None) or select_device(), consult


def diagnose_call(
    run: Callable[[], object], device: Device, callers: Callers, *, second_opinion: bool = False
) -> tuple[Diagnosis, BaseException | None]:
    """The diagnosis of `run()`, and what it raised."""
    interception = Interception(device, callers)
    error: BaseException | None = None
    with interception.active(callers.namespace):
        try:
            run()
        except SystemExit as leaving:
            error = None if leaving.code in (None, 0) else leaving
        except BaseException as raised:
            error = raised
    origin, ledger = interception.finish(wait=error is None), interception.ledger
    recording, remarks = conclude(ledger, ledger.close(), origin, second_opinion=second_opinion)
    dry = device.dry_run and interception.used
    if interception.outside and not recording.hints_from:
        remarks = [_OUTSIDE]
    if dry:
        remarks.append(DRY_RUN_REMARK)
    if len(names := interception.device_names) > 1:
        remarks.append(f"The work of several devices is added up: {', '.join(names)}.")
    done = {total.kind for total in recording.totals}
    # A write returns no data, but its device time is zero too.
    timed = "write" in done and isinstance(error, ZeroDivisionError)
    outcome = _outcome(error, zeros=dry and (timed or bool(done & {"launch", "read", "map"})))
    reason = "" if error is None else _reason(error, callers)
    if dry and outcome == "failed":
        if DOUBLES.search(str(error)) and "cl_khr_fp64" not in device.extensions:
            model = model_with_doubles()
            other = device_id(model) if model else "cpu"
            reason += f"\nThis model has no double precision; `--device {other}` has."
        elif isinstance(error, cl.Error):
            reason += f"\n{_OTHER_LIMITS}"
    return Diagnosis(recording, callers.code, outcome, reason, tuple(remarks)), error


def _outcome(error: BaseException | None, *, zeros: bool) -> Outcome:
    if error is None:
        return "finished"
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    return "stopped" if zeros and not isinstance(error, _BUGS) else "failed"


def _reason(error: BaseException, callers: Callers) -> str:
    text = str(error).strip()
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        text = f"status {error.code}"
    elif not isinstance(error, cl.Error):  # A build log is worth having in full.
        text = text.partition("\n")[0]
    where = callers.origin(error)
    line = callers.code.get(where or "", "")
    return ": ".join(filter(None, [where, type(error).__name__, text or line]))


def _compile(source: bytes, path: Path) -> types.CodeType:
    try:
        return compile(source, str(path.absolute()), "exec", dont_inherit=True)
    except SyntaxError as error:
        raise InputError(f"is not valid Python: {error.msg}", path, error.lineno) from None


@contextmanager
def _as_main(module: Any, argv: list[str], home: str) -> Iterator[None]:
    """What the interpreter does around a script, undone afterwards."""
    before = sys.modules["__main__"], sys.argv, sys.path[:], os.getcwd()
    threads = set(threading.enumerate())
    sys.modules["__main__"], sys.argv = module, argv
    sys.path.insert(0, home)
    try:
        with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):
            yield
            for thread in set(threading.enumerate()) - threads:
                # A pool's idle workers end only when the interpreter does.
                if not thread.daemon and not thread.name.startswith("ThreadPoolExecutor"):
                    thread.join()
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:], folder = before
        os.chdir(folder)
        with suppress(OSError, TypeError):  # Windows has no such handle.
            ctypes.CDLL(None).fflush(None)  # What kernels printed comes before the report.
