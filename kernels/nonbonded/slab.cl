// Ewald's correction for a slab (Yeh and Berkowitz, 1999; with a net charge, Ballenegger and
// others, 2009). It takes out the attraction between the slab's dipole and its copies along z:
//
//   E = 2 pi / V * ((sum q z)^2 - (sum q) (sum q z^2) - (sum q)^2 L^2 / 12)
//
// As in GROMACS, each atom counts where it lies inside the box. Here z is measured from the middle
// of the box, in units of its height L.
#include "common/box.clh"

#define ITEMS 64

// One step is added, so that an atom exactly on the top face is at the bottom however it rounded.
static inline float height(__global const uint *positions, const uint atom)
{
    return (float)(int)(positions[3 * atom + 2] + 0x80000001u) / WHOLE_BOX;
}

// Each work-group leaves its part of the sums of q z and of q z^2.
__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void find_moments(const uint atoms, __global const uint *restrict positions,
                  __global const float *restrict charges, __global float2 *restrict moments)
{
    __local float2 parts[ITEMS];
    // Neighbours in the input are taken together, as their charges cancel.
    const uint each = (atoms - 1) / (uint)get_global_size(0) + 1, first = each * get_global_id(0);
    float2 sum = 0.0f;
    for (uint atom = first; atom < min(first + each, atoms); atom++) {
        const float z = height(positions, atom);
        sum += charges[atom] * (float2)(z, z * z);
    }
    parts[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint item = 1; item < ITEMS; item++)
            sum += parts[item];
        moments[get_group_id(0)] = sum;
    }
}

__kernel void slab_forces(const uint atoms, const uint moment_count, const Box box,
                          const float net_charge, __global const uint *restrict positions,
                          __global const float *restrict charges,
                          __global const float2 *restrict moments, __global float *restrict forces)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    float dipole = 0.0f;
    for (uint part = 0; part < moment_count; part++)
        dipole += moments[part].x;
    const float area = (WHOLE_BOX * box.ax) * (WHOLE_BOX * box.by);
    const float field = 4.0f * M_PI_F / area * (net_charge * height(positions, atom) - dipole);
    forces[3 * atom + 2] += charges[atom] * field;
}
