// One work-item runs for each of the n atoms of a drop of argon. There is no box.

__kernel void lennard_jones(const uint n, const float c6, const float c12, const float cutoff,
                            __global const float4 *positions, __global float4 *forces)
{
    const uint i = get_global_id(0);
    float3 force = 0.0f;
    for (uint j = 0; j < n; j++) {
        const float3 d = positions[i].xyz - positions[j].xyz;
        const float r2 = dot(d, d);
        if (j == i || r2 >= cutoff * cutoff)
            continue;
        const float inverse_r6 = 1.0f / (r2 * r2 * r2);
        force += (12.0f * c12 * inverse_r6 - 6.0f * c6) * inverse_r6 / r2 * d;
    }
    forces[i] = (float4)(force, 0.0f);
}
