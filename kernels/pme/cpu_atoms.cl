// PME's steps between atoms and grid (mesh.clh), for CPUs.
//
// Splines are worked out for LANES atoms at once. Then the atoms take turns, and an atom's points
// in one row are one short vector. In `spread` each work-item owns a slab of the grid, and takes
// the atoms that reach into it. So there are no atomics and no copies of the grid, and every sum
// runs in the order of the atoms, whatever the number of cores.

#ifndef PME_BATCH
#define PME_BATCH 256 // Atoms that a core picks its share of PME's work from. [64, 256, 1024]
#endif
#ifndef LANES
#define LANES 8 // The host passes the width of the device's vectors.
#endif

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

// The rows from `first` to `first + count` of every plane.
typedef struct {
    uint first, count;
} Slab;

typedef struct {
    uint count, atoms[PME_BATCH];
} Picked;

// The charged atoms that reach into a slab, out of a batch. There is no branch on the atom, as it
// would often be mispredicted.
INLINE void pick_atoms(Picked *picked, const Mesh mesh, const Slab slab, const uint start,
                       const uint end, __global const uint *positions,
                       __global const float *charges)
{
    uint count = 0;
    for (uint atom = start; atom < min(start + PME_BATCH, end); atom++) {
        const uint row = first_point(positions[3 * atom + 1], mesh.b);
        const uint into_slab = wrapped(row + mesh.b - slab.first, mesh.b);
        const bool reaches = (into_slab < slab.count) | (into_slab + PME_ORDER > mesh.b);
        picked->atoms[count] = atom;
        count += reaches & (charges[atom] != 0.0f);
    }
    picked->count = count;
}

// Where LANES atoms meet the grid.
typedef struct {
    Spline a, b, c;
    word rows[PME_ORDER], planes[PME_ORDER]; // Offsets into the grid; `planes` has the column too.
} Stencils;

INLINE void find_stencils(Stencils *s, const Mesh mesh, const uint shift,
                          __global const uint *positions, const Picked *picked, const uint first)
{
    word a, b, c;
#pragma unroll
    for (uint lane = 0; lane < LANES; lane++) {
        const uint atom = picked->atoms[min(first + lane, picked->count - 1)];
        __global const uint *at = positions + 3 * atom;
        a[lane] = at[0] - shift, b[lane] = at[1], c[lane] = at[2];
    }
    s->a = spline(a, mesh.a), s->b = spline(b, mesh.b), s->c = spline(c, mesh.c);
    const word column = first_points(a, mesh.a);
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        const word row = first_points(b, mesh.b) + k, plane = first_points(c, mesh.c) + k;
        s->rows[k] = (row < mesh.b ? row : row - mesh.b) * mesh.row;
        s->planes[k] = (plane < mesh.c ? plane : plane - mesh.c) * mesh.plane + column;
    }
}

// One atom's part of a vector in memory.
#define OF_LANE(vector, type) (((const type *)&(vector))[lane])

INLINE Row as_row(const real *values, const size_t lane)
{
    Row row = 0.0f;
#pragma unroll
    for (int i = 0; i < PME_ORDER; i++)
        row[i] = OF_LANE(values[i], float);
    return row;
}

INLINE void spread_atom(const Mesh mesh, const Slab slab, __global float *restrict grid,
                        const Stencils *restrict s, const size_t lane, const float charge)
{
    const Row shares = charge * as_row(s->a.weight, lane);
    Row in_plane[PME_ORDER];
    __global float *planes[PME_ORDER];
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        in_plane[k] = OF_LANE(s->c.weight[k], float) * shares;
        planes[k] = grid + OF_LANE(s->planes[k], uint);
    }
#pragma unroll
    for (uint j = 0; j < PME_ORDER; j++) {
        const uint row = OF_LANE(s->rows[j], uint);
        if (row - slab.first * mesh.row >= slab.count * mesh.row)
            continue;
        const float weight = OF_LANE(s->b.weight[j], float);
#pragma unroll
        for (uint k = 0; k < PME_ORDER; k++)
            *(__global RowAnywhere *)(planes[k] + row) += weight * in_plane[k];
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
        for (size_t point = 0; point < slab.count * mesh.row; point += LANES)
            *(__global real *)(rows + point) = 0.0f;
    }

    Picked picked;
    Stencils stencils;
    for (uint start = 0; start < atoms; start += PME_BATCH) {
        pick_atoms(&picked, mesh, slab, start, atoms, positions, charges);
        for (uint first = 0; first < picked.count; first += LANES) {
            find_stencils(&stencils, mesh, shift, positions, &picked, first);
            for (size_t lane = 0; lane < min((uint)LANES, picked.count - first); lane++)
                spread_atom(mesh, slab, grid, &stencils, lane, charges[picked.atoms[first + lane]]);
        }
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

INLINE float3 slope_at(__global const float *grid, const Stencils *s, const size_t lane)
{
    Row value = 0.0f, along_b = 0.0f, along_c = 0.0f;
#pragma unroll
    for (uint k = 0; k < PME_ORDER; k++) {
        __global const float *plane = grid + OF_LANE(s->planes[k], uint);
        Row in_plane = 0.0f, slope_in_plane = 0.0f;
#pragma unroll
        for (uint j = 0; j < PME_ORDER; j++) {
            const uint row = OF_LANE(s->rows[j], uint);
            const Row potential = *(__global const RowAnywhere *)(plane + row);
            in_plane += OF_LANE(s->b.weight[j], float) * potential;
            slope_in_plane += OF_LANE(s->b.slope[j], float) * potential;
        }
        value += OF_LANE(s->c.weight[k], float) * in_plane;
        along_b += OF_LANE(s->c.weight[k], float) * slope_in_plane;
        along_c += OF_LANE(s->c.slope[k], float) * in_plane;
    }
    const Row weights = as_row(s->a.weight, lane);
    return (float3)(sum_of(as_row(s->a.slope, lane) * value), sum_of(weights * along_b),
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
    Picked picked;
    Stencils stencils;
    for (uint start = share_start(atoms, get_global_id(0)); start < end; start += PME_BATCH) {
        pick_atoms(&picked, mesh, (Slab){0, mesh.b}, start, end, positions, charges);
        for (uint first = 0; first < picked.count; first += LANES) {
            find_stencils(&stencils, mesh, shift, positions, &picked, first);
            for (size_t lane = 0; lane < min((uint)LANES, picked.count - first); lane++) {
                const uint atom = picked.atoms[first + lane];
                add_force(forces + 3 * atom, reciprocal, mesh,
                          charges[atom] * slope_at(grid, &stencils, lane));
            }
        }
    }
}
