"""The child process that tries a device. It announces each step before it takes it."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path

import numpy as np
import pyopencl as cl

from oclnb.errors import CheckError, Error
from oclnb.opencl.context import ALL_LEVELS, create_context
from oclnb.opencl.hardware.devices import Device
from oclnb.opencl.hardware.selection import select_device
from oclnb.opencl.hardware.simulation import simulate

SOURCE = """
__kernel void hypotenuse(__global float *x) {
    size_t i = get_global_id(0);
    x[i] = sqrt(x[i] * x[i] + 1.0f);
}
"""


class _Inbox:
    received = False

    def on_message(self, text: str, level: int | None) -> None:
        self.received = True


def try_device(device: Device) -> None:
    inbox = _Inbox()
    _announce("creating a context")
    context = create_context(device, inbox, ALL_LEVELS if device.dry_run else ())
    queue = cl.CommandQueue(context)

    _announce("building a kernel")
    program = cl.Program(context, SOURCE).build()

    _announce("launching a kernel")
    values = np.arange(256, dtype=np.float32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    cl.Kernel(program, "hypotenuse")(queue, values.shape, None, buffer)
    result = np.empty_like(values)
    cl.enqueue_copy(queue, result, buffer)

    _announce("checking the result")
    if device.dry_run and not inbox.received:
        raise CheckError("The driver sent no hint.")
    if not device.dry_run and not np.allclose(result, np.hypot(values, 1), rtol=1e-5):
        raise CheckError("The kernel ran, but its results are wrong.")


def _announce(step: str) -> None:
    print(f"step: {step}", flush=True)


def main(selector: str, library: str | None = None) -> None:
    """Try the device that `selector` names, or that model of Intel's driver in `library`."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash leaves no core file.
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
