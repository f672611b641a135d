// C = A B for n by n matrices. Launch (n, n) work-items, rounded up, in groups of (TILE, TILE).

#ifndef TILE
#define TILE 8 // The side of a work-group. [2, 4, 8, 16, 32]
#endif
#ifndef USE_LOCAL
#define USE_LOCAL 1 // Share tiles of A and B through local memory. [0, 1]
#endif

// Zero outside the matrix, so that n need not be a multiple of TILE.
float element(__global const float *matrix, const uint n, const uint row, const uint column)
{
    return row < n && column < n ? matrix[row * n + column] : 0.0f;
}

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(const uint n, __global const float *a, __global const float *b, __global float *c)
{
    const uint column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
#if USE_LOCAL
    __local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const uint x = get_local_id(0), y = get_local_id(1);
    for (uint start = 0; start < n; start += TILE) {
        a_tile[y][x] = element(a, n, row, start + x);
        b_tile[y][x] = element(b, n, start + y, column);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#else
    for (uint k = 0; k < n; k++)
        sum += element(a, n, row, k) * element(b, n, k, column);
#endif
    if (row < n && column < n)
        c[row * n + column] = sum;
}
