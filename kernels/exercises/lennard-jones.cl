// One work-item runs for each of the n atoms of a drop of argon. There is no box.

__kernel void lennard_jones(const uint n, const float c6, const float c12, const float cutoff,
                            __global const float4 *positions, __global float4 *forces)
{
    const uint i = get_global_id(0);
    float3 force = 0.0f;
    for (uint j = 0; j < n; j++) {
        const float3 d = positions[i].xyz - positions[j].xyz;
        // Your code: add the force that atom j exerts on atom i.
    }
    forces[i] = (float4)(force, 0.0f);
}
