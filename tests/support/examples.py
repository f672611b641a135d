"""The kernels of kernels/examples as small workloads, and any source on three arrays."""

import numpy as np

from oclnb.workloads import InOut, KernelWorkload, Output


def _tile(variant):
    return variant["TILE"], variant["TILE"]


def _matrix(n):
    return np.random.default_rng(0).random((n, n), np.float32)


def transpose(n=64, **defines):
    a = _matrix(n)
    sizes = {"global_size": (n, n), "local_size": _tile}
    args = [n, a, Output(a.shape)]
    return KernelWorkload(
        "examples/transpose.cl", defines=defines, args=args, expected=a.T, **sizes
    )


def matmul(n=64, **defines):
    a = _matrix(n)
    sizes = {"global_size": (n, n), "local_size": _tile}
    args = [n, a, a, Output(a.shape)]
    return KernelWorkload("examples/matmul.cl", defines=defines, args=args, expected=a @ a, **sizes)


def reduction(values_for_each_item):
    x = _matrix(128).ravel()
    sums = x.reshape(values_for_each_item, -1, 64).sum(axis=(0, 2))
    sizes = {"global_size": 64 * len(sums), "local_size": 64}
    args = [len(x), x, Output(len(sums))]
    return KernelWorkload("examples/reduce.cl", args=args, expected=sums, **sizes)


def on_three_arrays(file=None, *, global_size=4096, local_size=128, **options):
    """A kernel of `a`, `b` and `index`, with the data of the hardware's counters."""
    numbers = np.arange(65536, dtype=np.uint32)
    index = ((numbers * np.uint32(2654435761) >> 7) % 4096).astype(np.int32)
    args = [(numbers % 97).astype(np.float32), InOut(np.ones(65536, np.float32)), index]
    sizes = {"global_size": global_size, "local_size": local_size}
    return KernelWorkload(file, args=args, check=lambda b: np.isfinite(b).all(), **sizes, **options)


def with_body(body, before="", **options):
    """The same for a kernel's body, which starts on line 3 and may use `i` and `t`."""
    source = (
        f"{before} __kernel void k(__global const float *a, __global float *b, "
        "__global const int *index) {\n"
        f"const int i = get_global_id(0), t = get_local_id(0);\n{body}\n}}"
    )
    return on_three_arrays(source=source, **options)
