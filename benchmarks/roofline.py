"""The arithmetic that an evaluation takes, and the most that the device can do."""

from __future__ import annotations

import numpy as np

from oclnb.nonbonded import Nonbonded
from oclnb.nonbonded.programs import device_defines
from oclnb.opencl import Runtime

# Per computed pair, counted in kernels/nonbonded; a multiply-add is two, a root or quotient one.
# Separation 3, its square 6, 1/r and 1/r² 2, charges 2, and the force on both atoms 12.
COMMON_FLOPS = 25
COULOMB_FLOPS = {"reaction-field": 2, "ewald": 20}
LJ_FLOPS = 13

_CHAINS, _TURNS = 12, 20_000
_PEAK = f"""
#include "common/lanes.clh"
__kernel void peak(__global float *out, const float a)
{{
    real x[{_CHAINS}], sum = 0.0f;
#pragma unroll
    for (int n = 0; n < {_CHAINS}; n++)
        x[n] = a * (n + get_global_id(0)) + to_real(LANE_NUMBERS);
#pragma unroll 8
    for (int turn = 0; turn < {_TURNS}; turn++)
#pragma unroll
        for (int n = 0; n < {_CHAINS}; n++)
            x[n] = x[n] * a + a;
#pragma unroll
    for (int n = 0; n < {_CHAINS}; n++)
        sum += x[n];
    store_lanes(sum, out + LANES * get_global_id(0));
}}
"""


def peak_flops(rt: Runtime) -> float:
    """Per second, from independent chains of multiply-adds."""
    lanes = device_defines(rt.device).get("NATIVE_LANES", 1)
    group, groups = (1, 64) if lanes > 1 else (256, 16)
    items = group * groups * rt.device.cl.max_compute_units
    kernel = rt.build(source=_PEAK, defines={"LANES": lanes}).kernel()
    launch = kernel.bind(items, group, rt.buffer("sums", 4 * lanes * items), 0.5)
    fastest = min(launch().ms or np.inf for _ in range(5))
    return 2 * _CHAINS * _TURNS * lanes * items / (fastest / 1e3)


def flops(nonbonded: Nonbonded) -> int:
    """Of one evaluation, over all pairs that are computed, within the cut-off or not."""
    listed, system = nonbonded.pair_list(), nonbonded.system
    has_lj = system.c12.any(axis=1)[system.types]
    with_lj = listed.clusters.shape[1] * int(has_lj[np.concatenate(listed.partners)].sum())
    per_pair = COMMON_FLOPS + COULOMB_FLOPS[nonbonded.settings.coulombtype]
    return per_pair * listed.computed + LJ_FLOPS * with_lj
