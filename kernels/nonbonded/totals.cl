// Adds up the atoms' energies and the virial's parts, so that the host need fetch only a few rows.
#include "common/status.clh"

// The host's copy is in layout.py. Each energy is a sum and what rounding has cost it.
typedef struct {
    float lj[2], coulomb[2];
    float virial[6];
    float potential; // The most Coulomb energy for its charge that any atom has.
} Totals;

static inline void add_exactly(float2 *sum, float2 *lost, const float2 value)
{
    const float2 rounded = *sum + value, taken = rounded - *sum;
    *lost += (*sum - (rounded - taken)) + (value - taken);
    *sum = rounded;
}

// Each of `rows` work-items takes a stretch of the atoms, and one of the virial's parts, of which
// there is one for each piece of each cluster's list or, with no clusters, for each atom.
__kernel void add_up(const uint rows, const uint atoms, const uint pieces,
                     __global const float *restrict charges,
                     __global const float2 *restrict energies,
                     __global const float *restrict virials, __global const Status *restrict status,
                     __global Totals *restrict totals)
{
    const uint row = get_global_id(0), clusters = status->part_start[ALL_PARTS];
    if (row >= rows)
        return;
    float2 sum = 0.0f, lost = 0.0f;
    float potential = 0.0f;
    const uint atoms_each = (atoms + rows - 1) / rows;
    for (uint atom = row * atoms_each; atom < min((row + 1) * atoms_each, atoms); atom++) {
        add_exactly(&sum, &lost, energies[atom]);
        potential = fmax(potential, fabs(energies[atom].y) / (fabs(charges[atom]) + 1e-10f));
    }

    float3 diagonal = 0.0f, rest = 0.0f;
    const uint parts = clusters ? clusters * pieces : atoms;
    const uint parts_each = (parts + rows - 1) / rows;
    for (uint part = row * parts_each; part < min((row + 1) * parts_each, parts); part++) {
        diagonal += vload3(2 * part, virials);
        rest += vload3(2 * part + 1, virials);
    }
    totals[row] = (Totals){{sum.x, lost.x},
                           {sum.y, lost.y},
                           {diagonal.x, diagonal.y, diagonal.z, rest.x, rest.y, rest.z},
                           potential};
}
