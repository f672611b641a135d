// PME's steps between atoms and grid (mesh.clh), for GPUs.
//
// Charges are added up as integers. That needs only the atomics of OpenCL 1.2, and gives the same
// bits in whatever order they arrive. Those atomics are what `spread` waits for. So it first adds
// up each run of atoms that follow one another and lie close together, as those of a molecule do.

#ifndef PME_ATOMS
#define PME_ATOMS 32 // Atoms in a work-group of PME's spread and gather. [16, 32, 64]
#endif

#define LANES 1
#include "pme/fixed_point.clh"
#include "pme/splines.clh"

#define ITEMS_PER_ATOM 4
#define GROUP_ITEMS (PME_ATOMS * ITEMS_PER_ATOM)
#define WHOLE_ATOMS __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1)))

// A run's atoms start at most one point away from its first atom, so they touch this many points.
#define WINDOW (PME_ORDER + 2)

typedef struct {
    int first[3];                    // Its first point along a, b and c.
    float weights[3][PME_ORDER + 4]; // With two zeros at each end. Those along a have the charge.
} Stencil;

INLINE void find_stencil(__local Stencil *stencil, const uint axis, const uint position,
                         const uint points, const float scale)
{
    const Spline s = spline(position, points);
    stencil->first[axis] = first_point(position, points);
#pragma unroll
    for (int k = -2; k < PME_ORDER + 2; k++)
        stencil->weights[axis][k + 2] = 0 <= k && k < PME_ORDER ? scale * s.weight[k] : 0.0f;
}

INLINE int3 first_of(__local const Stencil *stencil)
{
    return (int3)(stencil->first[0], stencil->first[1], stencil->first[2]);
}

// Where a run would end that starts with this atom.
INLINE uint end_of_run(__local const Stencil *stencils, const uint start, const uint count)
{
    uint end = start + 1;
    for (; end < count; end++) {
        const int3 apart = first_of(stencils + end) - first_of(stencils + start);
        if (abs(apart.x) > 1 || abs(apart.y) > 1 || abs(apart.z) > 1)
            break;
    }
    return end;
}

INLINE uint point_in_window(const int first, const int k, const int points)
{
    const int point = first - 1 + k;
    return point < 0 ? point + points : point < points ? point : point - points;
}

// Adds one line along c of a run's window to the grid: that through column i and row j.
INLINE void spread_line(const Mesh mesh, __local const Stencil *run, const uint length, const int i,
                        const int j, __global int *counts, __global int *remainders)
{
    const int3 first = first_of(run);
    float sums[WINDOW] = {0.0f};
    for (__local const Stencil *atom = run; atom < run + length; atom++) {
        const int3 skip = first + 1 - first_of(atom);
        const float share = atom->weights[0][skip.x + i] * atom->weights[1][skip.y + j];
#pragma unroll
        for (int k = 0; k < WINDOW; k++)
            sums[k] += share * atom->weights[2][skip.z + k];
    }
    const uint line =
        point_in_window(first.y, j, mesh.b) * mesh.row + point_in_window(first.x, i, mesh.a);
#pragma unroll
    for (int k = 0; k < WINDOW; k++) {
        const uint plane = point_in_window(first.z, k, mesh.c);
        if (sums[k] != 0.0f)
            add_counts(counts, remainders, plane * mesh.plane + line, sums[k]);
    }
}

// `counts` starts as zeros: the transform that reads it clears it again.
// Each work-group takes one batch of atoms, counted from `first_batch`.
__kernel WHOLE_ATOMS void spread(const uint first_batch, const uint atoms, const Mesh mesh,
                                 const uint shift, const float counts_per_charge,
                                 __global const uint *restrict positions,
                                 __global const float *restrict charges, __global int *counts,
                                 __global int *remainders)
{
    __local Stencil stencils[PME_ATOMS];
    __local uint ends[PME_ATOMS], run_starts[PME_ATOMS + 1], runs;
    const uint item = get_local_id(0), first_atom = (first_batch + get_group_id(0)) * PME_ATOMS;
    const uint count = min((uint)PME_ATOMS, atoms - first_atom);

    if (item < 3 * count) {
        const uint atom = first_atom + item / 3, axis = item % 3;
        const uint position = positions[3 * atom + axis] - (axis == 0 ? shift : 0);
        const uint points = axis == 0 ? mesh.a : axis == 1 ? mesh.b : mesh.c;
        const float scale = axis == 0 ? counts_per_charge * charges[atom] : 1.0f;
        find_stencil(stencils + item / 3, axis, position, points, scale);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < count)
        ends[item] = end_of_run(stencils, item, count);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        uint found = 0;
        for (uint start = 0; start < count; start = ends[start])
            run_starts[found++] = start;
        run_starts[found] = count, runs = found;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Neighbouring work-items take neighbouring columns, so their atomics travel together.
    for (uint line = item; line < runs * WINDOW * WINDOW; line += GROUP_ITEMS) {
        const uint run = line / (WINDOW * WINDOW), start = run_starts[run];
        spread_line(mesh, stencils + start, run_starts[run + 1] - start, line % WINDOW,
                    line / WINDOW % WINDOW, counts, remainders);
    }
}

// values[k], without an index into registers, which would send the array to memory.
INLINE float value_at(const float *values, const uint k)
{
    float value = values[0];
#pragma unroll
    for (uint other = 1; other < PME_ORDER; other++)
        value = k == other ? values[other] : value;
    return value;
}

// What the points of an atom's column i add to the slope of the potential at that atom.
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
    const float weight = value_at(a.weight, i);
    return (float3)(value_at(a.slope, i) * value, weight * along_b, weight * along_c);
}

// Adds to `forces`. An atom's work-items take neighbouring columns, so their loads travel together.
__kernel WHOLE_ATOMS void gather_forces(const uint first_batch, const uint atoms, const Mesh mesh,
                                        const uint shift, const Box box,
                                        __global const uint *restrict positions,
                                        __global const float *restrict charges,
                                        __global const float *restrict grid,
                                        __global float *restrict forces)
{
    __local float3 parts[ITEMS_PER_ATOM][PME_ATOMS];
    const uint item = get_local_id(0), first_atom = (first_batch + get_group_id(0)) * PME_ATOMS;
    const uint atom = min(first_atom + item / ITEMS_PER_ATOM, atoms - 1);
    const uint3 at = vload3(atom, positions) - (uint3)(shift, 0, 0);
    float3 part = 0.0f;
    for (uint i = item % ITEMS_PER_ATOM; i < PME_ORDER; i += ITEMS_PER_ATOM)
        part += slope_in_column(mesh, grid, at, i);
    parts[item % ITEMS_PER_ATOM][item / ITEMS_PER_ATOM] = charges[atom] * part;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < PME_ATOMS && first_atom + item < atoms) {
        float3 slope = 0.0f;
        for (uint i = 0; i < ITEMS_PER_ATOM; i++)
            slope += parts[i][item];
        add_force(forces + 3 * (first_atom + item), reciprocal_of(box, 1.0f), mesh, slope);
    }
}
