"""Messages in the driver's wording, and a small run that copies and shares."""

import ctypes

import numpy as np

import oclnb
from oclnb.opencl import context

READ_COPIES = "CL_ENQUEUE_READ_BUFFER_REQUIRES_COPY_DATA"
WRITE_COPIES = "CL_ENQUEUE_WRITE_BUFFER_REQUIRES_COPY_DATA"
MAP_SHARES = "CL_ENQUEUE_MAP_BUFFER_DOESNT_REQUIRE_COPY_DATA"
MISALIGNED = "CL_BUFFER_DOESNT_MEET_ALIGNMENT_RESTRICTIONS"

SCALE = "__kernel void scale(__global float *x, float a) { x[get_global_id(0)] *= a; }"
SPILL = """
__kernel void spill(__global float16 *x) {
    float16 v[8];
    #pragma unroll
    for (int k = 0; k < 8; k++) v[k] = x[get_global_id(0) + k];
    for (int i = 0; i < (int)x[0].s0; i++) {
        #pragma unroll
        for (int k = 0; k < 8; k++) v[k] = v[k] * v[(k + 1) % 8].s123456789abcdef0 + 1;
    }
    #pragma unroll
    for (int k = 0; k < 8; k++) x[get_global_id(0) + k] = v[k];
}
"""

VALUES = {
    "pointer": 0x7F00AB001040,
    "handle": 0x55AA00112200,
    "size": 4000,
    "size_alignment": 64,
    "alignment": 128,
    "argument": 3,
    "kernel": "pair_forces",
    "given": (2, 4, 1),
    "suggested": (256, 1, 1),
}


def message(name, **values):
    """A message of the named kind, made from its pattern."""
    text = oclnb.hints.catalogue.kind_named(name).pattern.replace("...", " and so on ")
    for field, value in (VALUES | values).items():
        spelt = hex(value) if field in ("pointer", "handle") else str(value).strip("()")
        text = text.replace(f"<{field}>", spelt)
    return f"Performance hint: {text} etc."


def send(rt, text, level=None):
    """Call the context's C callback, as a driver does."""
    token = next(key for key, listener in context._listeners.items() if listener is rt.trace)
    info = ctypes.c_uint32(level or 0)
    context._callback(text.encode(), ctypes.addressof(info) if level else None, 4, token)


def copy_and_share(rt, name="forces", reads=3):
    """Reads of 4,096 bytes that copy, and one map that need not."""
    buffer = rt.buffer(name, 4096)
    for _ in range(reads):
        buffer.read(np.float32)
    with buffer.mapped(np.float32):
        pass
    rt.finish()
    return buffer
