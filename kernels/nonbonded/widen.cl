// Turns the forces into doubles, which a card does far sooner than the host.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// `wide_forces` has one more element than `forces`. It is set if any force is not finite.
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
