// Turns positions in nm into fractions of the box (common/box.clh), as frame.py does on the host.
// Only a card that has doubles gets this kernel.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// `per_x` holds the steps along each box vector for 1 nm along x. `shift` is added along the first.
// `failed` is set if a position is not finite, or too far out.
__kernel void to_fractions(const uint atoms, const double3 per_x, const double3 per_y,
                           const double3 per_z, const uint shift,
                           __global const double *restrict coordinates,
                           __global uint *restrict positions, __global uint *restrict failed)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    const double3 nm = vload3(atom, coordinates);
    double3 steps = nm.x * per_x + nm.y * per_y + nm.z * per_z;
    if (!all(fabs(steps) < 0x1p63)) {
        *failed = 1;
        // A search runs before the host looks, and would be slow with all atoms in one place.
        steps = atom * (double3)(3518319155.0, 2882110345.0, 2360945575.0);
    }
    // Whole boxes drop out.
    const uint3 fractions = convert_uint3(convert_long3(steps) & 0xffffffffL);
    vstore3(fractions + (uint3)(shift, 0, 0), atom, positions);
}
