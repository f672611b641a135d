// For each pair, the shortest vector to a[i] from any periodic image of b[i].
// The box is rectangular, with the edges box.x, box.y and box.z. All w components are unused.

float3 minimum_image(const float3 d, const float3 edges)
{
    const int3 boxes = convert_int3(d / edges + 0.5f); // The nearest whole number of boxes.
    return d - edges * convert_float3(boxes);
}

__kernel void separations(const float4 box, __global const float4 *a, __global const float4 *b,
                          __global float4 *vectors)
{
    const uint i = get_global_id(0);
    vectors[i] = (float4)(minimum_image(a[i].xyz - b[i].xyz, box.xyz), 0.0f);
}
