// PME's steps between atoms and grid (mesh.clh), for GPUs.
//
// An atom has PME_ORDER work-items, one for each of its points along a, so that neighbouring
// work-items touch neighbouring memory. Charges are added up as integers. That needs only the
// atomics of OpenCL 1.2, and gives the same bits in whatever order the atoms arrive.

#ifndef PME_ATOMS
#define PME_ATOMS 16 // Atoms in a work-group of PME's spread and gather. [8, 16, 32, 64]
#endif

#define LANES 1
#include "pme/fixed_point.clh"
#include "pme/splines.clh"

#define WHOLE_ATOMS __attribute__((reqd_work_group_size(PME_ATOMS * PME_ORDER, 1, 1)))

// values[k], without an index into registers, which would send the array to memory.
INLINE float pick(const float values[PME_ORDER], const uint k)
{
    float value = values[0];
#pragma unroll
    for (uint other = 1; other < PME_ORDER; other++)
        value = k == other ? values[other] : value;
    return value;
}

// `counts` starts as zeros: the transform that reads it clears it again.
__kernel WHOLE_ATOMS void spread(const uint atoms, const Mesh mesh, const uint shift,
                                 const float counts_per_charge,
                                 __global const uint *restrict positions,
                                 __global const float *restrict charges, __global int *counts,
                                 __global int *remainders)
{
    const uint atom = get_global_id(0) / PME_ORDER, i = get_global_id(0) % PME_ORDER;
    if (atom >= atoms)
        return;
    const uint3 at = vload3(atom, positions) - (uint3)(shift, 0, 0);
    const Spline a = spline(at.x, mesh.a), b = spline(at.y, mesh.b), c = spline(at.z, mesh.c);
    const uint column = wrapped(first_point(at.x, mesh.a) + i, mesh.a);
    // With IN_PAIRS, the work-item of an even column also does the work of the next one.
    const bool has_next = i + 1 < PME_ORDER && column + 1 < mesh.a;
    if (charges[atom] == 0.0f || (IN_PAIRS && column % 2 && i > 0))
        return;
    const float2 shares = counts_per_charge * charges[atom] *
                          (float2)(pick(a.weight, i), has_next ? pick(a.weight, i + 1) : 0.0f);
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        const uint plane = wrapped(first_point(at.z, mesh.c) + k, mesh.c);
#pragma unroll
        for (uint j = 0; j < PME_ORDER; j++) {
            const uint row = wrapped(first_point(at.y, mesh.b) + j, mesh.b);
            add_counts(counts, remainders, plane * mesh.plane + row * mesh.row + column,
                       shares * c.weight[k] * b.weight[j]);
        }
    }
}

// One work-item's part of the slope of the potential at an atom.
INLINE float3 slope_in_column(const Mesh mesh, __global const float *restrict grid, const uint3 at,
                              const uint i)
{
    const Spline a = spline(at.x, mesh.a), b = spline(at.y, mesh.b), c = spline(at.z, mesh.c);
    const uint column = wrapped(first_point(at.x, mesh.a) + i, mesh.a);
    float value = 0.0f, along_b = 0.0f, along_c = 0.0f;
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        const uint plane = wrapped(first_point(at.z, mesh.c) + k, mesh.c);
        float in_plane = 0.0f, slope_in_plane = 0.0f;
#pragma unroll
        for (uint j = 0; j < PME_ORDER; j++) {
            const uint row = wrapped(first_point(at.y, mesh.b) + j, mesh.b);
            const float potential = grid[plane * mesh.plane + row * mesh.row + column];
            in_plane += b.weight[j] * potential, slope_in_plane += b.slope[j] * potential;
        }
        value += c.weight[k] * in_plane;
        along_b += c.weight[k] * slope_in_plane;
        along_c += c.slope[k] * in_plane;
    }
    const float weight = pick(a.weight, i);
    return (float3)(pick(a.slope, i) * value, weight * along_b, weight * along_c);
}

// Adds to `forces`.
__kernel WHOLE_ATOMS void gather_forces(const uint atoms, const Mesh mesh, const uint shift,
                                        const Box box, __global const uint *restrict positions,
                                        __global const float *restrict charges,
                                        __global const float *restrict grid,
                                        __global float *restrict forces)
{
    __local float3 parts[PME_ATOMS * PME_ORDER];
    const uint item = get_local_id(0), first_atom = get_group_id(0) * PME_ATOMS;
    const uint atom = min(first_atom + item / PME_ORDER, atoms - 1);
    const uint3 at = vload3(atom, positions) - (uint3)(shift, 0, 0);
    const float charge = charges[atom];
    float3 part = 0.0f;
    if (charge != 0.0f)
        part = charge * slope_in_column(mesh, grid, at, item % PME_ORDER);
    parts[item] = part;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < PME_ATOMS && first_atom + item < atoms) {
        float3 slope = 0.0f;
        for (uint i = 0; i < PME_ORDER; i++)
            slope += parts[item * PME_ORDER + i];
        add_force(forces + 3 * (first_atom + item), reciprocal_of(box, 1.0f), mesh, slope);
    }
}
