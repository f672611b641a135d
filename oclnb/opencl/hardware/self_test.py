"""The child process that tries a device. It announces each step before it takes it."""

from __future__ import annotations

import io
import os
import pickle
import sys
import uuid
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pyopencl as cl

from oclnb.child_python import expect_crashes
from oclnb.errors import CheckError, Error
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.selection import select_device
from oclnb.opencl.hardware.simulation import simulate
from oclnb.opencl.hardware.variables import variables_set
from oclnb.opencl.runtime import Runtime

SOURCE = """
__kernel void hypotenuse(__global float *x) {
    size_t i = get_global_id(0);
    x[i] = sqrt(x[i] * x[i] + 1.0f);
}
"""


def try_device(device: Device, source: str = SOURCE) -> Runtime:
    """Build and launch as users do, so that a fault in oclnb's own path shows too."""
    _announce("creating a context")
    rt = Runtime(device, diagnostics=device.dry_run)

    _announce("building a kernel")
    program = rt.build(source=source)

    _announce("launching a kernel")
    values = np.arange(256, dtype=np.float32)
    buffer = rt.buffer("x", data=values)
    program.kernel("hypotenuse")(len(values), None, buffer)
    result = buffer.read(np.float32)

    _announce("checking the result")
    if device.dry_run and not any(hint.source == "driver" for hint in rt.hints):
        raise CheckError("The driver sent no hint.")
    if not device.dry_run and not np.allclose(result, np.hypot(values, 1), rtol=1e-5):
        raise CheckError("The kernel ran, but its results are wrong.")
    return rt


def _announce(step: str) -> None:
    print(f"step: {step}", flush=True)


def main(selector: str, library: str | None = None) -> None:
    """Try the device that `selector` names, or that model of Intel's driver in `library`."""
    expect_crashes()
    warnings.simplefilter("ignore")
    try:
        if library is None:
            try_device(select_device(selector))
        else:
            _announce("starting the simulation")
            handle = simulate(Path(library), selector)
            try_device(Device(handle, selector, registered=False, model=selector))
    except (Error, cl.Error) as error:
        sys.exit(str(error))


def main_with_errand(selector: str) -> None:
    """Try the device, and then run the errand that comes on standard input."""
    expect_crashes()
    errand = pickle.load(sys.stdin.buffer)
    # PoCL compiles on its threads, and pinned ones could share a core with another errand's.
    with variables_set({"POCL_AFFINITY": "0"}):
        device = select_device(selector)
    # The errand needs the caches on, so this kernel must be one that they have never seen.
    with redirect_stdout(io.StringIO()):
        rt = try_device(device, f"{SOURCE}typedef int unseen_{uuid.uuid4().hex};")
    errand(rt)
    sys.stdout.flush()
    os._exit(0)  # PoCL would take a fifth of a second to free its compiler.
