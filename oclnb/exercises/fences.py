"""Shows a read past the end of an array, by ending each array where forbidden memory begins."""

from __future__ import annotations

import ctypes
import mmap
import os

import numpy as np

from oclnb.opencl import BuildError, Runtime
from oclnb.opencl.programs.sources import clean_text
from oclnb.workers.child import Session
from oclnb.workloads import KernelWorkload, Output

_FENCE_BYTES = 16 * mmap.PAGESIZE
_NO_ACCESS = 0
# A compiler moves a stray read behind the test that it should have followed, unless it is volatile.
# PoCL does so even with the optimiser off.
_KEEP_READS = """#define __global volatile __global
#define global volatile global
#undef vload4
#define vload4(i, p) ((float4)((p)[4 * (i)], (p)[4 * (i) + 1], (p)[4 * (i) + 2], (p)[4 * (i) + 3]))
"""


def can_fence(rt: Runtime) -> bool:
    """Only a CPU works on the host's own pages, and only POSIX has `mprotect`."""
    return rt.device.kind == "cpu" and os.name == "posix"


def run_fenced(session: Session, workload: KernelWorkload) -> None:
    """In the worker, which dies if the kernel touches anything past the end of an array."""
    rt, request = session.rt, workload.request
    session.stage("building")
    try:
        program = request.replace(source=_KEEP_READS + clean_text(request.source or "")).build(rt)
    except BuildError:  # Some built-in functions take no volatile pointer.
        program = request.build(rt)
    kernel = program.kernel(workload.kernel)
    values = [arg.initial(None) if isinstance(arg, Output) else arg for arg in workload.args]
    args = [
        rt.buffer(parameter.name, host=_fenced(value)) if isinstance(value, np.ndarray) else value
        for parameter, value in zip(kernel.parameters, values, strict=True)
    ]
    session.stage("running")
    kernel(workload.global_size, workload.local_size, *args)  # type: ignore[arg-type]
    rt.finish()


def _fenced(array: np.ndarray) -> np.ndarray:
    """A copy whose last byte is the last one before the fence."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + _FENCE_BYTES), np.uint8)
    fence, libc = ctypes.c_void_p(pages.ctypes.data + room), ctypes.CDLL(None, use_errno=True)
    if libc.mprotect(fence, ctypes.c_size_t(_FENCE_BYTES), _NO_ACCESS):
        raise OSError(ctypes.get_errno(), "mprotect failed")
    copy = pages[room - array.nbytes : room].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
