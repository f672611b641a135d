// Adds a share of one n by n grid to another. The grids are stored row after row.
// The launch is n by n work-items, in work-groups of 32 by 4. n is a multiple of 32.

__kernel void blend(const uint n, const float share, __global const float *a,
                    __global const float *b, __global float *blended)
{
    const uint column = get_global_id(0), row = get_global_id(1);
    const uint i = row * n + column;
    blended[i] = a[i] + share * b[i];
}
