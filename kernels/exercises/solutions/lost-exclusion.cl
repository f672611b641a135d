// Coulomb forces in a drop of salt water. atoms[i].xyz is a position, and atoms[i].w a charge.
// The atoms come in tiles of 32. Bit k of masks[i * tiles + t] is set if atom i is not to
// interact with atom 32 t + k: that is, with itself or the rest of its molecule.

#define ELECTRIC 138.935458f // kJ/mol nm/e^2

__kernel void coulomb(const uint n, const float cutoff, __global const float4 *atoms,
                      __global const uint *masks, __global float4 *forces)
{
    const uint i = get_global_id(0), tiles = (n + 31) / 32;
    float3 field = 0.0f;
    for (uint t = 0; t < tiles; t++) {
        // A molecule may start in one tile and end in the next, so every mask counts.
        const uint mask = masks[i * tiles + t];
        for (uint k = 0; k < 32 && 32 * t + k < n; k++) {
            const float4 other = atoms[32 * t + k];
            const float3 d = atoms[i].xyz - other.xyz;
            const float r = length(d);
            if (r < cutoff && !(mask >> k & 1))
                field += other.w / (r * r * r) * d;
        }
    }
    forces[i] = (float4)(ELECTRIC * atoms[i].w * field, 0.0f);
}
