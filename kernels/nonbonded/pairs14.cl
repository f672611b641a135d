// 1-4 pairs: plain Coulomb and Lennard-Jones between listed atoms, with no cut-off.
//
// One work-item for each atom that has pairs. A pair is met twice, once from each side, so no two
// work-items write to one force, and the result is the same from run to run.
#include "common/box.clh"

#ifndef FAR_EXCLUSIONS
#define FAR_EXCLUSIONS 0 // The host passes 1 to correct Ewald's sums for excluded pairs instead.
#endif

// The host's copy is in pairs14.py.
typedef struct {
    uint partner;
    uint pair; // Its place among the system's pairs.
    float c6, c12;
    float qq; // Scaled, so that qq / r is in kJ/mol.
} Link;

typedef struct {
    float lj, coulomb;
    float work; // The force times r.
} PairTerms;

static inline PairTerms plain_pair(const Link link, const float r2)
{
    const float inv_r2 = 1.0f / r2, inv_r6 = inv_r2 * inv_r2 * inv_r2;
    const float dispersion = link.c6 * inv_r6, repulsion = link.c12 * inv_r6 * inv_r6;
    const float coulomb = link.qq * sqrt(inv_r2);
    const float work = 12.0f * repulsion - 6.0f * dispersion + coulomb;
    return (PairTerms){repulsion - dispersion, coulomb, work};
}

// Takes back what the reciprocal sums gave a pair. Within a cut-off, the force kernel does that.
// `cutoffs2` and `betas` are those of Lennard-Jones and of Coulomb.
static inline PairTerms excluded_pair(const Link link, const float r2, const float2 cutoffs2,
                                      const float2 betas)
{
    PairTerms terms = {0.0f, 0.0f, 0.0f};
    if (r2 >= cutoffs2.x) {
        const float y = betas.x * betas.x * r2, gaussian = exp(-y), per_r6 = 1.0f / (r2 * r2 * r2);
        terms.lj = link.c6 * per_r6 * (1.0f - gaussian * (1.0f + y + 0.5f * y * y));
        terms.work = 6.0f * terms.lj - link.c6 * per_r6 * gaussian * y * y * y;
    }
    if (r2 >= cutoffs2.y) {
        const float r = sqrt(r2), x = betas.y * r;
        terms.coulomb = -link.qq * erf(x) / r;
        terms.work += terms.coulomb + link.qq * M_2_SQRTPI_F * betas.y * exp(-x * x);
    }
    return terms;
}

// From q to the nearest image of p. In a slanted box, the nearest in steps need not be that in nm.
static inline float3 nearest_image(const Box box, const uint3 p, const uint3 q)
{
    float3 s = steps_between(p, q);
    s.y -= WHOLE_BOX * rint(to_nm(box, s).y / (box.by * WHOLE_BOX));
    s.x -= WHOLE_BOX * rint(to_nm(box, s).x / (box.ax * WHOLE_BOX));
    return to_nm(box, s);
}

// `pair_energies` and `pair_virials` are null if only the forces are wanted.
__kernel void pairs14(const uint owner_count, const Box box, const float2 cutoffs2,
                      const float2 betas, __global const uint *restrict owners,
                      __global const uint *restrict link_start, __global const Link *restrict links,
                      __global const uint *restrict positions, __global float *restrict forces,
                      __global float *restrict pair_energies, __global float *restrict pair_virials)
{
    const uint me = get_global_id(0);
    if (me >= owner_count)
        return;
    const uint atom = owners[me];
    const uint3 position = vload3(atom, positions);
    float3 force = 0.0f, virial_diagonal = 0.0f, virial_rest = 0.0f;

    for (uint n = link_start[me]; n < link_start[me + 1]; n++) {
        const Link link = links[n];
        const float3 d = nearest_image(box, position, vload3(link.partner, positions));
        const float r2 = squared(d);
        const PairTerms terms =
            FAR_EXCLUSIONS ? excluded_pair(link, r2, cutoffs2, betas) : plain_pair(link, r2);
        const float3 f = terms.work == 0.0f ? (float3)0.0f : terms.work / r2 * d;
        force += f;
        virial_diagonal += d * f;
        virial_rest += d * f.yzx;
        if (pair_energies && atom < link.partner)
            vstore2((float2)(terms.lj, terms.coulomb), link.pair, pair_energies);
    }

    vstore3(vload3(atom, forces) + force, atom, forces);
    if (pair_virials) {
        vstore3(-0.25f * virial_diagonal, 2 * me, pair_virials);
        vstore3(-0.25f * virial_rest, 2 * me + 1, pair_virials);
    }
}
