// Splits a reciprocal sum between groups of atoms.
//
// The sum is run with the charges of one group alone. The energy of any other atom with that group
// is then its own charge times the potential that the run leaves behind.
#define LANES 1
#include "nonbonded/reciprocal.cl"
#include "pme/splines.clh"

#define ALL_GROUPS 0xffffffffu

__kernel void keep_group(const uint atoms, const uint group,
                         __global const uint *restrict atom_groups,
                         __global const float *restrict all_charges,
                         __global float *restrict charges)
{
    const uint atom = get_global_id(0);
    if (atom < atoms)
        charges[atom] = group == ALL_GROUPS || group == atom_groups[atom] ? all_charges[atom] : 0.0f;
}

// The energy of each atom of `probes` in PME's grid of potentials. They are stored from `start` on.
__kernel void probe_grid(const uint probe_count, const uint start, const Mesh mesh,
                         const uint shift, __global const uint *restrict probes,
                         __global const uint *restrict positions,
                         __global const float *restrict all_charges,
                         __global const float *restrict grid,
                         __global float *restrict probe_energies)
{
    if (get_global_id(0) >= probe_count)
        return;
    const uint atom = probes[get_global_id(0)];
    const uint3 at = vload3(atom, positions) - (uint3)(shift, 0, 0);
    const Spline a = spline(at.x, mesh.a), b = spline(at.y, mesh.b), c = spline(at.z, mesh.c);
    float potential = 0.0f;
    for (uint k = 0; k < PME_ORDER; k++) {
        const uint plane = wrapped(first_point(at.z, mesh.c) + k, mesh.c) * mesh.plane;
        for (uint j = 0; j < PME_ORDER; j++) {
            const uint row = plane + wrapped(first_point(at.y, mesh.b) + j, mesh.b) * mesh.row;
            float in_row = 0.0f;
            for (uint i = 0; i < PME_ORDER; i++)
                in_row += a.weight[i] * grid[row + wrapped(first_point(at.x, mesh.a) + i, mesh.a)];
            potential += c.weight[k] * b.weight[j] * in_row;
        }
    }
    probe_energies[start + get_global_id(0)] = all_charges[atom] * potential;
}

// The same for the direct sum, from each wave's structure factor and its weight in the energy.
__kernel void probe_waves(const uint probe_count, const uint start, const uint wave_count,
                          __global const uint *restrict probes,
                          __global const uint *restrict positions,
                          __global const float *restrict all_charges,
                          __global const uint *restrict waves,
                          __global const float *restrict weights,
                          __global const float *restrict factors,
                          __global float *restrict probe_energies)
{
    if (get_global_id(0) >= probe_count)
        return;
    const uint atom = probes[get_global_id(0)];
    const uint3 at = vload3(atom, positions);
    float potential = 0.0f;
    for (uint first = 0; first < wave_count; first += BATCH) {
        float sum = 0.0f;
        for (uint k = first; k < min(first + BATCH, wave_count); k++) {
            const Turn t = turn(at.x * waves[k] + at.y * waves[wave_count + k] +
                                at.z * waves[2 * wave_count + k]);
            sum += weights[k] * (t.cosine * factors[k] + t.sine * factors[wave_count + k]);
        }
        potential += 2.0f * sum;
    }
    probe_energies[start + get_global_id(0)] = all_charges[atom] * potential;
}
