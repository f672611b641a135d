"""A small sum in local memory, to step through."""

import numpy as np

from oclnb import KernelWorkload, Output

SOURCE = """\
float doubled(float value) {
    return 2 * value;
}
__kernel void sum(__global const float *x, __global float *sums) {
    __local float tile[8];
    const int me = get_local_id(0);
    tile[me] = doubled(x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int half_way = 4; half_way > 0; half_way /= 2) {
        if (me < half_way)
            tile[me] += tile[me + half_way];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        sums[get_group_id(0)] = tile[0];
}
"""
X = np.arange(16, dtype=np.float32)
NO_BARRIER = ("        barrier(CLK_LOCAL_MEM_FENCE);\n", "\n")


def line_of(text):
    return 1 + next(n for n, line in enumerate(SOURCE.splitlines()) if text in line)


def summing(source_edit=("", "")):
    return KernelWorkload(
        source=SOURCE.replace(*source_edit),
        kernel="sum",
        args=[X, Output(2)],
        global_size=16,
        local_size=8,
        expected=2 * X.reshape(2, 8).sum(axis=1),
    )
