"""Runs other people's pyopencl code unchanged, and collects its hints."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import pyopencl as cl

from oclnb.errors import InputError
from oclnb.hints.diagnosis import Diagnosis, Outcome
from oclnb.intercept.callers import Callers
from oclnb.intercept.interception import Interception
from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware.devices import Device, dry_run_device, real_devices
from oclnb.opencl.hardware.dryrun import available_models, device_id
from oclnb.opencl.hardware.selection import DeviceLike, select_device
from oclnb.storage import read_bytes

MAX_SCRIPT_BYTES = 20_000_000

# Faults that wrong numbers do not explain.
_BUGS = (cl.Error, NameError, ImportError, AttributeError, TypeError, OSError, SyntaxError)
_DOUBLES = re.compile(r"\b(double\d*|float64|complex128|cl_khr_fp64)\b")
_MODELS_WITH_DOUBLES = ("skl", "mtl", "lnl")
_OTHER_LIMITS = "The simulated GPU's limits may be the cause; `--device cpu` runs on a real device."
DRY_RUN_REMARK = (
    "This is Intel's real driver, but it runs no kernel: outputs and times mean nothing."
)
_OUTSIDE = (
    "Calls on a context that was made earlier get estimates only. For the driver's hints, create "
    "the context in the code that is diagnosed."
)


def diagnose(
    script: str | os.PathLike[str], args: Sequence[str] = (), *, device: DeviceLike = None
) -> Diagnosis:
    """Run a pyopencl script in this process, as `python script *args` would, and collect hints.

    What the script raises is in the result's `outcome`.

    Args:
        script: the Python file.
        args: its command-line arguments.
        device: the device that it gets, whichever it asks for. By default that is an Intel GPU, or
            else the dry-run device, or else the best that works.

    Example:
        oclnb.diagnose("saxpy.py", ["1000"]).by_line()
    """
    path = Path(script)
    source = read_bytes(path, MAX_SCRIPT_BYTES)
    if path.suffix == ".ipynb":
        raise InputError("is a notebook; put %%hints at the top of a cell instead", path)
    code = _compile(source, path)
    chosen = hinting_device(device, source.decode(errors="replace"))
    module = types.ModuleType("__main__")
    module.__file__ = code.co_filename
    namespace = vars(module)

    def run() -> None:
        with _as_main(module, [os.fspath(script), *args]):
            exec(code, namespace)

    return diagnose_call(run, chosen, Callers(code.co_filename, f"{path.name}:", namespace))[0]


def hinting_device(wish: DeviceLike = None, source: str = "") -> Device:
    """The device that `wish` names, or else the one with the most to say about `source`."""
    if wish is None and not os.environ.get("OCLNB_DEVICE"):
        for device in real_devices():
            if device.supports_diagnostics:
                return device
        with suppress(DeviceError):
            model = _model_with_doubles() if _DOUBLES.search(source) else None
            return dry_run_device(model or "integrated")
    return select_device(wish)


def _model_with_doubles() -> str | None:
    return next((model for model in available_models() if model in _MODELS_WITH_DOUBLES), None)


def diagnose_call(
    run: Callable[[], object], device: Device, callers: Callers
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
    recording = interception.finish()
    remarks = [_OUTSIDE] if interception.outside else []
    dry = device.dry_run and interception.used
    if dry:
        remarks.append(DRY_RUN_REMARK)
    elif recording.groups and not recording.levels and not remarks:
        remarks.append(f"These are oclnb's estimates: {recording.driver} sends no hints.")
    done = {total.kind for total in recording.totals}
    # A write returns no data, but its device time is zero too.
    timed = "write" in done and isinstance(error, ZeroDivisionError)
    outcome = _outcome(error, zeros=dry and (timed or bool(done & {"launch", "read", "map"})))
    reason = "" if error is None else _reason(error, callers)
    if dry and outcome == "failed":
        if _DOUBLES.search(str(error)) and "cl_khr_fp64" not in device.extensions:
            model = _model_with_doubles()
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
def _as_main(module: Any, argv: list[str]) -> Iterator[None]:
    """What the interpreter does around a script, undone afterwards."""
    before = sys.modules["__main__"], sys.argv, sys.path[:], os.getcwd()
    threads = set(threading.enumerate())
    sys.modules["__main__"], sys.argv = module, argv
    sys.path.insert(0, os.path.dirname(os.path.realpath(module.__file__)))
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
