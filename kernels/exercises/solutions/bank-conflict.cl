// Transposes an n by n grid. Each work-group of 32 by 8 work-items takes one tile of 32 by 32
// through local memory, so that it both reads and writes whole rows. n is a multiple of 32.

__kernel void transpose(const uint n, __global const float *grid, __global float *transposed)
{
    __local float tile[32][33]; // Each row starts one bank later than the row before.
    const uint x = get_local_id(0);
    const uint left = 32 * get_group_id(0), top = 32 * get_group_id(1);

    for (uint y = get_local_id(1); y < 32; y += 8)
        tile[y][x] = grid[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint y = get_local_id(1); y < 32; y += 8)
        transposed[(left + y) * n + top + x] = tile[x][y];
}
