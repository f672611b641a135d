"""A small kernel that can be made to misbehave in every way, chosen by a define."""

import numpy as np

from oclnb.workloads import KernelWorkload, Output

RIGHT, NOTHING, ZEROS, NANS, CRASH, ENDLESS, SYNTAX, UNGUARDED, PRINTING = range(9)

SOURCE = """\
#ifndef FAULT
#define FAULT 0
#endif
#ifndef WASTE
#define WASTE 0 // Needless rounds of work. [0, 2000]
#endif
__kernel void twice(__global const float *x, __global volatile float *y, int n) {
    int i = get_global_id(0);
    if (i >= n && FAULT != 7) return;
    for (int k = 0; k < WASTE; k++) y[i] = k;
    if (FAULT == 4) y[i + ((long)n << 35)] = 1;
    while (FAULT == 5) y[i] = 1;
    if (FAULT == 8 && i == 0) printf("n is %d\\n", n);
    if (FAULT != 1) y[i] = FAULT == 2 ? 0 : FAULT == 3 ? NAN : 2 * x[i];
#if FAULT == 6
    oops;
#endif
}
"""


def twice(n=1000, *, source=SOURCE, **options):
    x = np.linspace(1, 2, n, dtype=np.float32)
    defaults = {"args": [x, Output(n), n], "global_size": n, "local_size": 8}
    if "check" not in options:
        defaults["expected"] = 2 * x
    return KernelWorkload(source=source, kernel="twice", **defaults | options)
