// Turns positions in nm into fractions of the box (common/box.clh), as frame.py does on the host.
// Only a card that has doubles gets this kernel.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// `per_x` holds the steps along each box vector for 1 nm along x. `shift` is added along the first.
__kernel void to_fractions(const uint atoms, const double3 per_x, const double3 per_y,
                           const double3 per_z, const uint shift,
                           __global const double *restrict coordinates,
                           __global uint *restrict positions)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    const double3 nm = vload3(atom, coordinates);
    const long3 steps = convert_long3(nm.x * per_x + nm.y * per_y + nm.z * per_z);
    const uint3 fractions = convert_uint3(steps & 0xffffffffL); // Whole boxes drop out.
    vstore3(fractions + (uint3)(shift, 0, 0), atom, positions);
}
