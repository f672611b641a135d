// PME's steps between atoms and grid (mesh.clh), for CPUs.
//
// An atom's points in one row are one short vector. In `spread` each work-item owns a slab of the
// grid, and takes the atoms that reach into it. So there are no atomics and no copies of the grid,
// and every sum runs in the order of the atoms, whatever the number of cores.

#ifndef PME_BATCH
#define PME_BATCH 256 // Atoms that a core sifts at once for its slab of PME's grid. [64, 256, 1024]
#endif

#define LANES 4 // The splines along a, b and c are worked out side by side, as x, y and z.
#include "pme/splines.clh"

#if PME_ORDER <= 4
#define SPAN 4
#elif PME_ORDER <= 8
#define SPAN 8
#else
#define SPAN 16
#endif
typedef PASTE(float, SPAN) Row; // The lanes past PME_ORDER have weights of zero.
typedef Row __attribute__((aligned(4))) RowAnywhere;

#define ONE_CORE __attribute__((reqd_work_group_size(1, 1, 1)))

// Where the share of work-item `item` starts, when `count` things are dealt out evenly.
INLINE uint share_start(const uint count, const uint item)
{
    return (ulong)count * item / get_global_size(0);
}

INLINE Row along_a(const real values[PME_ORDER])
{
    Row row = 0.0f;
#pragma unroll
    for (int i = 0; i < PME_ORDER; i++)
        row[i] = values[i].x;
    return row;
}

INLINE float sum_of(const Row row)
{
#if SPAN == 4
    const float4 four = row;
#elif SPAN == 8
    const float4 four = row.lo + row.hi;
#else
    const float4 four = (row.s0123 + row.s4567) + (row.s89ab + row.scdef);
#endif
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

INLINE uint4 position_of(__global const uint *positions, const uint atom, const uint shift)
{
    return (uint4)(positions[3 * atom] - shift, positions[3 * atom + 1], positions[3 * atom + 2], 0);
}

// The rows from `first` to `first + count` of every plane.
typedef struct {
    uint first, count;
} Slab;

INLINE void spread_atom(const Mesh mesh, const Slab slab, __global float *grid, const uint4 at,
                        const float charge)
{
    const Spline s = spline(at, (uint4)(mesh.a, mesh.b, mesh.c, 0));
    const Row shares = charge * along_a(s.weight);
    __global float *column = grid + first_point(at.x, mesh.a);
#pragma unroll
    for (uint j = 0; j < PME_ORDER; j++) {
        const uint row = wrapped(first_point(at.y, mesh.b) + j, mesh.b);
        if (row - slab.first >= slab.count)
            continue;
        const Row in_row = s.weight[j].y * shares;
#pragma unroll
        for (uint k = 0; k < PME_ORDER; k++) {
            const uint plane = wrapped(first_point(at.z, mesh.c) + k, mesh.c);
            *(__global RowAnywhere *)(column + row * mesh.row + plane * mesh.plane) +=
                s.weight[k].z * in_row;
        }
    }
}

__kernel ONE_CORE void spread(const uint atoms, const Mesh mesh, const uint shift,
                              __global const uint *restrict positions,
                              __global const float *restrict charges, __global float *restrict grid)
{
    const uint first_row = share_start(mesh.b, get_global_id(0));
    const Slab slab = {first_row, share_start(mesh.b, get_global_id(0) + 1) - first_row};
    for (uint plane = 0; plane < mesh.c; plane++) {
        __global float *rows = grid + plane * mesh.plane + slab.first * mesh.row;
        for (size_t point = 0; point < slab.count * mesh.row; point++)
            rows[point] = 0.0f;
    }

    for (uint start = 0; start < atoms; start += PME_BATCH) {
        // Sifting first, without a branch, keeps atoms in no special order from being mispredicted.
        uint mine[PME_BATCH], count = 0;
        for (uint atom = start; atom < min(start + PME_BATCH, atoms); atom++) {
            const uint last_row = first_point(positions[3 * atom + 1], mesh.b) + PME_ORDER - 1;
            const uint into_slab = wrapped(wrapped(last_row, mesh.b) + mesh.b - slab.first, mesh.b);
            mine[count] = atom;
            count += (into_slab < slab.count + PME_ORDER - 1) & (charges[atom] != 0.0f);
        }
        for (uint n = 0; n < count; n++)
            spread_atom(mesh, slab, grid, position_of(positions, mine[n], shift), charges[mine[n]]);
    }

    // What went past the end of a row belongs at its start.
    for (uint plane = 0; plane < mesh.c; plane++) {
        for (uint row = slab.first; row < slab.first + slab.count; row++) {
            __global float *points = grid + plane * mesh.plane + row * mesh.row;
            for (uint i = 0; i < PME_ORDER - 1; i++)
                points[i] += points[mesh.a + i];
        }
    }
}

INLINE float3 slope_at(const Mesh mesh, __global const float *grid, const uint4 at)
{
    const Spline s = spline(at, (uint4)(mesh.a, mesh.b, mesh.c, 0));
    __global const float *column = grid + first_point(at.x, mesh.a);
    Row value = 0.0f, along_b = 0.0f, along_c = 0.0f;
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        const uint plane = wrapped(first_point(at.z, mesh.c) + k, mesh.c);
        Row in_plane = 0.0f, slope_in_plane = 0.0f;
#pragma unroll
        for (uint j = 0; j < PME_ORDER; j++) {
            const uint row = wrapped(first_point(at.y, mesh.b) + j, mesh.b);
            const Row potential =
                *(__global const RowAnywhere *)(column + plane * mesh.plane + row * mesh.row);
            in_plane += s.weight[j].y * potential, slope_in_plane += s.slope[j].y * potential;
        }
        value += s.weight[k].z * in_plane;
        along_b += s.weight[k].z * slope_in_plane;
        along_c += s.slope[k].z * in_plane;
    }
    const Row weights = along_a(s.weight);
    return (float3)(sum_of(along_a(s.slope) * value), sum_of(weights * along_b),
                    sum_of(weights * along_c));
}

// Adds to `forces`.
__kernel ONE_CORE void gather_forces(const uint atoms, const Mesh mesh, const uint shift,
                                     const Box box, __global const uint *restrict positions,
                                     __global const float *restrict charges,
                                     __global const float *restrict grid,
                                     __global float *restrict forces)
{
    const Reciprocal reciprocal = reciprocal_of(box, 1.0f);
    const uint end = share_start(atoms, get_global_id(0) + 1);
    for (uint atom = share_start(atoms, get_global_id(0)); atom < end; atom++) {
        if (charges[atom] == 0.0f)
            continue;
        const float3 slope = slope_at(mesh, grid, position_of(positions, atom, shift));
        add_force(forces + 3 * atom, reciprocal, mesh, charges[atom] * slope);
    }
}
