// Turns the forces into doubles, which a card does far sooner than the host.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#include "common/status.clh"

// `wide_forces` has one more element than `forces`. It is set if the host must have a closer look.
__kernel void widen(const uint count, __global const float *restrict forces,
                    __global double *restrict wide_forces)
{
    const uint i = get_global_id(0);
    if (i >= count)
        return;
    wide_forces[i] = forces[i];
    if (!isfinite(forces[i]))
        wide_forces[count] = 1.0;
}

// The same for the sum of all terms, so that only one array need go to the host. It runs after each
// further term, whose number from 1 is `term`, or once with 0 if there is none.
//
// `kept` gets what the host may ask for later: each atom's two energies, the short-range forces,
// and then the forces of each term. `term_forces` is left as zeros, for the next term.
__kernel void widen_sum(const uint count, const uint term, __global const float *restrict forces,
                        __global const float *restrict energies,
                        __global float *restrict term_forces, __global float *restrict kept,
                        __global const Status *restrict status,
                        __global const uint *restrict findings,
                        __global double *restrict wide_forces)
{
    const uint i = get_global_id(0), energy_count = count / 3 * 2;
    if (i >= count)
        return;
    if (term <= 1 && i < energy_count)
        kept[i] = energies[i];
    __global float *const parts = kept + energy_count + i;
    double sum = term <= 1 ? forces[i] : wide_forces[i];
    if (term == 1)
        parts[0] = forces[i];
    if (term >= 1) {
        sum += parts[(ulong)term * count] = term_forces[i];
        term_forces[i] = 0.0f;
    }
    wide_forces[i] = sum;
    // The search ran out of room, or a position was refused (pairlist/fractions.cl).
    if (!isfinite(sum) || (i == 0 && (status->expired || findings[1])))
        wide_forces[count] = 1.0;
}
