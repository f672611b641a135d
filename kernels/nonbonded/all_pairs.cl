// The plain kernel: one work-item for each atom, which looks at every other atom.
// It needs no pair list, no atomics and no barriers, and its time grows with the square of the
// atoms. Each pair is met twice, once from each side, so each side keeps half of its energy.

#define LANES 1
#include "common/box.clh"
#include "nonbonded/van_der_waals.clh"

// The shortest vector from q to p, over all periodic images.
static inline float3 minimum_image(const Box box, const uint3 p, const uint3 q)
{
    // The subtraction wraps around (box.clh), which is all that a rectangular box needs.
    const float3 steps = steps_between(p, q);
    float3 best = to_nm(box, steps);
    if (box.bx == 0.0f && box.cx == 0.0f && box.cy == 0.0f)
        return best;

    // In a slanted box a neighbouring image may be nearer still.
    for (int c = -1; c <= 1; c++)
        for (int b = -1; b <= 1; b++) {
            float3 d = to_nm(box, steps + WHOLE_BOX * (float3)(0, b, c));
            const float length_a = box.ax * WHOLE_BOX;
            d.x -= length_a * rint(d.x / length_a);
            if (squared(d) < squared(best))
                best = d;
        }
    return best;
}

__kernel void all_pairs(const uint atoms, const Box box, const Constants k,
                        __global const uint *positions,
                        __global const float *charges,  // Scaled, so that q q / r is in kJ/mol.
                        __global const float4 *atom_lj, // w: does energy with this atom count?
                        __global const uint *exclusion_start, __global const uint *partners,
                        __global const float4 *lj_table, __global const float4 *ewald_table,
                        __global float *forces, __global float *energies, __global float *virials)
{
    const uint i = get_global_id(0);
    if (i >= atoms)
        return;
    const uint3 position = vload3(i, positions);
    uint next_exclusion = exclusion_start[i]; // The excluded partners come in rising order.

    float3 force = 0.0f, virial_diagonal = 0.0f, virial_rest = 0.0f;
    float lj_energy = 0.0f, coulomb_energy = 0.0f;

    for (uint j = 0; j < atoms; j++) {
        const bool excluded = next_exclusion < exclusion_start[i + 1] && partners[next_exclusion] == j;
        if (excluded)
            next_exclusion++;

        const float3 d = minimum_image(box, position, vload3(j, positions));
        const float r2 = squared(d) + TINY_R2;
        if (j == i || r2 >= k.rcoulomb2)
            continue;

        const Pair pair = pair_at(r2, excluded ? 0.0f : 1.0f);
        const float qq = charges[i] * charges[j];
        const Term coulomb = COULOMB(pair, &k, ewald_table);

        Term vdw = {0.0f, 0.0f};
        if (r2 < k.rvdw2) {
            const Columns other = {atom_lj[j].x, atom_lj[j].y, atom_lj[j].z, atom_lj[j].w};
            vdw = van_der_waals(pair, atom_lj[i], other, &k, lj_table);
        }

        const float3 f = (qq * coulomb.force + vdw.force) * d;
        force += f;
        lj_energy += atom_lj[j].w * vdw.energy;
        coulomb_energy += atom_lj[j].w * qq * coulomb.energy;
        virial_diagonal += d * f;
        virial_rest += d * f.yzx;
    }

    vstore3(force, i, forces);
#if ENERGIES
    vstore2(0.5f * (float2)(lj_energy, coulomb_energy), i, energies);
    vstore3(-0.25f * virial_diagonal, 2 * i, virials);
    vstore3(-0.25f * virial_rest, 2 * i + 1, virials);
#endif
}
