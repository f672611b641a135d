// For each pair, the shortest vector to a[i] from any periodic image of b[i].
// The box is rectangular, with the edges box.x, box.y and box.z. All w components are unused.

float3 minimum_image(const float3 d, const float3 edges)
{
    return d - edges * rint(d / edges); // A conversion to int would round towards zero.
}

__kernel void separations(const float4 box, __global const float4 *a, __global const float4 *b,
                          __global float4 *vectors)
{
    const uint i = get_global_id(0);
    vectors[i] = (float4)(minimum_image(a[i].xyz - b[i].xyz, box.xyz), 0.0f);
}
