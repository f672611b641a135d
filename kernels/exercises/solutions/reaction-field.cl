// Coulomb forces in a drop of salt water. atoms[i].xyz is a position, and atoms[i].w a charge.
// Two atoms are an excluded pair if they have the same number in `molecules`.

#define ELECTRIC 138.935458f // f, in kJ/mol nm/e^2

__kernel void reaction_field(const uint n, const float cutoff, const float epsilon_rf,
                             __global const float4 *atoms, __global const uint *molecules,
                             __global float4 *forces)
{
    const uint i = get_global_id(0);
    const float k = (epsilon_rf - 1.0f) / ((2.0f * epsilon_rf + 1.0f) * cutoff * cutoff * cutoff);
    float3 field = 0.0f;
    for (uint j = 0; j < n; j++) {
        const float3 d = atoms[i].xyz - atoms[j].xyz;
        const float r = length(d);
        if (r >= cutoff)
            continue;
        // An excluded pair loses 1/r, and keeps the reaction field. For j = i, d is zero.
        const float direct = molecules[i] == molecules[j] ? 0.0f : 1.0f / (r * r * r);
        field += atoms[j].w * (direct - 2.0f * k) * d;
    }
    forces[i] = (float4)(ELECTRIC * atoms[i].w * field, 0.0f);
}
