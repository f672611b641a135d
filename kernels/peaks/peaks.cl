// The two ceilings of a roofline: a kernel that only computes, and one that only reads.
// The host passes LANES (the vector width of the device), CHAINS and TURNS.

#include "common/lanes.clh"

// Each multiply-add needs the one before it, so it takes CHAINS separate chains to keep every
// arithmetic unit busy. With a = 0.5 each chain tends to 1, and so never overflows.
__kernel void arithmetic(__global float *sums, const float a, const uint rounds)
{
    real x[CHAINS], sum = 0.0f;
#pragma unroll
    for (int n = 0; n < CHAINS; n++)
        x[n] = a * (n + get_global_id(0)) + to_real(LANE_NUMBERS);
    for (uint done = 0; done < rounds; done++)
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++)
#pragma unroll
            for (int n = 0; n < CHAINS; n++)
                x[n] = x[n] * a + a;
#pragma unroll
    for (int n = 0; n < CHAINS; n++)
        sum += x[n];
    store_lanes(sum, sums + LANES * get_global_id(0));
}

// Each work-group reads one stretch of `values`, with its work-items side by side. A group of one,
// as on a CPU, thus reads straight through.
__kernel void memory(__global float *sums, __global const float4 *values, const uint rounds)
{
    const size_t width = get_local_size(0);
    __global const float4 *next = values + get_group_id(0) * width * 4 * rounds + get_local_id(0);
    float4 sum = 0.0f;
    for (uint done = 0; done < rounds; done++, next += 4 * width)
        sum += (next[0] + next[width]) + (next[2 * width] + next[3 * width]);
    sums[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}
