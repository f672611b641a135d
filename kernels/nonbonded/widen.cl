// Turns the forces into doubles, which a card does far sooner than the host.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#include "common/status.clh"

// `wide_forces[count]`, just after the forces, is set if the host must have a closer look.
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

#define COLUMNS 8 // The most sums that a term may have: two energies, and six of the virial.

// Adds up each column of a table, to `width` partial sums in a row. The host adds those.
static inline void add_columns(__global const float *table, const uint rows, const uint columns,
                               const uint width, const uint item, __global double *sums)
{
    if (item >= columns * width)
        return;
    double sum = 0.0;
#pragma unroll 8
    for (ulong at = item; at < (ulong)rows * columns; at += columns * width)
        sum += table[at];
    sums[item % columns * width + item / columns] = sum;
}

// Gathers all that an evaluation gives into `wide_forces`, so that one transfer brings it back: the
// sum of all forces, the flag, and then COLUMNS rows of partial sums for the short range and for
// each further term. `width` is 0 for forces only.
//
// It runs after each term, whose number from 1 is `term`, or once with 0 if there is none. It
// leaves zeros in `term_forces`. `kept` gets what the host may ask for later: each atom's two
// energies, the short-range forces, and the forces of each term.
__kernel void gather_results(
    const uint count, const uint term, const uint width, const uint pieces,
    const float usual_potential, __global const float *restrict forces,
    __global const float *restrict energies, __global const float *restrict virials,
    __global const float *restrict charges, __global const Status *restrict status,
    __global const uint *restrict findings, __global float *restrict term_forces,
    __global const float *restrict table, const uint rows, const uint columns,
    __global const float *restrict second_table, const uint second_rows, const uint second_columns,
    __global float *restrict kept, __global double *restrict wide_forces)
{
    const uint i = get_global_id(0), atoms = count / 3;
    __global double *const sums = wide_forces + count + 1;
    // The search ran out of room, or a position was refused (pairlist/fractions.cl).
    bool amiss = i == 0 && (status->expired || findings[1]);

    // Each table has work-items of its own. For those before them, the unsigned difference is huge.
    if (term <= 1 && width) {
        const uint clusters = status->part_start[ALL_PARTS];
        add_columns(energies, atoms, 2, width, i, sums);
        add_columns(virials, clusters ? clusters * pieces : atoms, 6, width, i - 2 * width,
                    sums + 2 * width);
        if (i < atoms) {
            const float2 own = vload2(i, energies);
            vstore2(own, i, kept);
            amiss |= fabs(own.y) > usual_potential * (fabs(charges[i]) + 1e-10f); // An overlap?
        }
    }
    __global double *const term_sums = sums + term * COLUMNS * width;
    add_columns(table, rows, columns, width, i - COLUMNS * width, term_sums);
    add_columns(second_table, second_rows, second_columns, width, i - (COLUMNS + columns) * width,
                term_sums + columns * width);

    if (i < count) {
        __global float *const parts = kept + 2 * atoms + i;
        double sum = term <= 1 ? forces[i] : wide_forces[i];
        if (term == 1)
            parts[0] = forces[i];
        if (term >= 1) {
            sum += parts[(ulong)term * count] = term_forces[i];
            term_forces[i] = 0.0f;
        }
        wide_forces[i] = sum;
        amiss |= !isfinite(sum);
    }
    if (amiss)
        wide_forces[count] = 1.0;
}
