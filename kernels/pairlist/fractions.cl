// Turns positions in nm into fractions of the box (common/box.clh), as frame.py does on the host.
// Only a card that has doubles gets this kernel.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// What the kernel may find: new fractions, or a position that is not finite or too far out.
enum { MOVED = 0, FAILED = 1 };

// `per_x` holds the steps along each box vector for 1 nm along x. `shift` is added along the first.
// The coordinates are floats if `single`, and doubles otherwise.
// Unless `slots` is null, this also does the work of `place` in slots.cl.
__kernel void to_fractions(const uint atoms, const double3 per_x, const double3 per_y,
                           const double3 per_z, const uint shift, const uint single,
                           __global const double *restrict coordinates,
                           __global uint *restrict positions, __global uint *restrict findings,
                           __global const uint *restrict atom_slot, __global uint *restrict slots)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    const double3 nm = single ? convert_double3(vload3(atom, (__global const float *)coordinates))
                              : vload3(atom, coordinates);
    const double3 steps = nm.x * per_x + nm.y * per_y + nm.z * per_z;
    if (!all(fabs(steps) < 0x1p63)) {
        findings[FAILED] = 1;
        return;
    }
    uint3 fractions = convert_uint3(convert_long3(steps) & 0xffffffffL); // Whole boxes drop out.
    fractions.x += shift;
    if (any(fractions != vload3(atom, positions)))
        findings[MOVED] = 1;
    vstore3(fractions, atom, positions);
    if (slots) // The fourth word is the charge, which the search has left there.
        vstore3(fractions, 0, slots + 4 * atom_slot[atom]);
}
