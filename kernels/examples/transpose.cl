// b is the transpose of the n by n matrix a.
// Launch (n, n) work-items, rounded up, in groups of (TILE, TILE).

#ifndef TILE
#define TILE 8 // The side of a work-group. [4, 8, 16, 32]
#endif
#ifndef PADDING
#define PADDING 1 // Spare columns, which spread a tile's column over the memory banks.
#endif

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void transpose(const uint n, __global const float *a, __global float *b)
{
    // The turn happens in local memory, so that both a and b are visited row by row.
    __local float tile[TILE][TILE + PADDING];
    const uint x = get_local_id(0), y = get_local_id(1);
    const uint left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;

    if (top + y < n && left + x < n)
        tile[y][x] = a[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left + y < n && top + x < n)
        b[(left + y) * n + top + x] = tile[x][y];
}
