// Moves n atoms along their velocities for a time dt. Launched in work-groups of 64.

__kernel void drift(const uint n, const float dt, __global const float4 *positions,
                    __global const float4 *velocities, __global float4 *moved)
{
    const uint i = get_global_id(0);
    moved[i] = positions[i] + dt * velocities[i];
}
