// Kernels that are hard to count, measured by benchmarks/hardware_counters.py.
// They are OpenCL C and, with that script's macros, CUDA. A comment after a kernel's name gives
// its global and local size, where these are not 4096 and 128.

#ifndef HELPER
#define HELPER static
#define IN_LOCAL __local
#define NOT_INLINED __attribute__((noinline))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif
#define KERNEL(name)                                                                               \
    __kernel void name(__global const float *a, __global float *b, __global const int *index)
#define I ((int)get_global_id(0))
#define T ((int)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define ROLLED _Pragma("unroll 1")
#define FILL(s, n) ROLLED for (int k = T; k < n; k += get_local_size(0)) s[k] = a[k]; SYNC

typedef struct { float x, y, z; } Three;
typedef struct { float x, y, z, w; } Four;
typedef struct ALIGNED(16) { float x, y, z, w; } AlignedFour;
typedef struct ALIGNED(8) { float x, y; } AlignedTwo;
typedef struct { float4 place, speed; } Body;
typedef struct { float v[7]; } Seven;

HELPER float fetch(__global const float *a, int i) { return a[i]; }
HELPER NOT_INLINED float fetch_apart(__global const float *a, int i) { return a[i]; }
HELPER float sum_of(__global const float *a, int i, int n)
{
    float sum = 0;
    ROLLED for (int k = 0; k < n; k++) sum += a[k * 4096 + i];
    return sum;
}
HELPER int find(__global const int *index, int i)
{
    ROLLED for (int k = 0; k < 12; k++)
        if (index[k * 4096 + i] % 5 == 0) return k;
    return -1;
}
HELPER void exchange(IN_LOCAL float *s, int i, int j) { float t = s[i]; s[i] = s[j]; s[j] = t; }

// Loops.
KERNEL(ragged_loop) { b[I] = sum_of(a, I, index[I] % 11); }
KERNEL(ragged_nest)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int j = 0; j < bits % 5; j++)
        ROLLED for (int k = 0; k < (bits >> (2 * j + 2)) % 4; k++)
            sum += a[(j * 4 + k) * 2048 + I];
    b[I] = sum;
}
KERNEL(triangle_nest)
{
    float sum = 0;
    ROLLED for (int j = 0; j < 4; j++) {
        ROLLED for (int k = 0; k < (T + j) % 6; k++) sum += a[k * 4096 + I];
        b[j * 4096 + I] = sum;
    }
}
KERNEL(loop_break)
{
    float sum = 0;
    ROLLED for (int k = 0; k < 12; k++) {
        if (index[k * 4096 + I] % 7 == 0) break;
        sum += a[k * 4096 + I];
    }
    b[I] = sum;
}
KERNEL(loop_continue)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int k = 0; k < 10; k++) {
        if ((bits >> k) & 1) continue;
        sum += a[k * 4096 + I];
        if ((bits >> k) & 2) continue;
        b[k * 4096 + I] = sum;
    }
}
KERNEL(while_continue)
{
    float sum = 0;
    int k = 0;
    ROLLED while (k < 10) {
        if (index[k++ * 4096 + I] % 3 == 0) continue;
        sum += a[k * 4096 + I];
    }
    b[I] = sum;
}
KERNEL(store_then_break)
{
    float sum = 0;
    ROLLED for (int k = 0; k < 12; k++) {
        if (index[k * 4096 + I] % 7 == 0) { b[4096 + I] = sum; break; }
        sum += a[k * 4096 + I];
    }
    b[I] = sum;
}
KERNEL(store_then_return)
{
    ROLLED for (int k = 0; k < 12; k++)
        if (index[k * 4096 + I] % 7 == 0) { b[I] = a[k * 4096 + I]; return; }
}
KERNEL(store_either_way)
{
    ROLLED for (int k = 0; k < 8; k++)
        if (index[k * 4096 + I] % 7 == 0) { b[I] = k; return; }
    b[I] = -1;
}
KERNEL(return_in_ragged_loop)
{
    float sum = 0;
    const int n = index[I] % 9;
    ROLLED for (int k = 0; k < n; k++) {
        if (index[k * 4096 + I + 1] % 13 == 0) return;
        sum += a[k * 4096 + I];
    }
    b[I] = sum;
}
KERNEL(break_in_nest)
{
    float sum = 0;
    ROLLED for (int j = 0; j < 3; j++) {
        ROLLED for (int k = 0; k < 5; k++) {
            if (index[(j * 5 + k) * 4096 + I] % 4 == 0) break;
            sum += a[k * 4096 + I];
        }
        b[j * 4096 + I] = sum;
    }
}
KERNEL(chase)
{
    int at = I, steps = 0;
    ROLLED do at = index[at + 7]; while (at > 1500 && ++steps < 9);
    b[I] = a[at];
}
KERNEL(bisect)
{
    int low = 0, high = 1000 + T;
    const int wanted = index[I];
    ROLLED while (low < high) {
        const int middle = (low + high) / 2;
        if (index[middle] < wanted) low = middle + 1; else high = middle;
    }
    b[I] = low;
}
KERNEL(grid_stride) { ROLLED for (int k = I; k < 10001; k += get_global_size(0)) b[k] = a[k]; }
KERNEL(ragged_unrolled)
{
    float sum = 0;
    const int n = index[I] % 11;
    for (int k = 0; k < n; k++) sum += a[k * 4096 + I];
    b[I] = sum;
}
KERNEL(even_unrolled)
{
    float sum = 0;
    for (int k = 0; k < get_local_size(0) / 10; k++) sum += a[k * 4096 + I];
    b[I] = sum;
}
KERNEL(own_row) { float sum = 0; for (int k = 0; k < 8; k++) sum += a[8 * I + k]; b[I] = sum; }

// Branches and helpers.
KERNEL(early_return) { if (index[I] % 3 == 0) return; b[I] = a[I]; }
KERNEL(inner_return)
{
    float x = 0;
    if (T % 2) { if (index[I] % 3 == 0) return; x = a[I]; }
    b[I] = x;
}
KERNEL(either_load) { float x; if (T % 2) x = a[I]; else x = a[I + 8192]; b[I] = x; }
KERNEL(either_load_worked) { float x; if (T % 2) x = a[I] * 3; else x = a[I + 8192] + 1; b[I] = x; }
KERNEL(chosen_load) { b[I] = index[I] % 2 ? a[2 * I] : a[I + 8192]; }
KERNEL(either_store) { if (T % 2) b[I] = 1; else b[I + 8192] = 2; }
KERNEL(either_value) { if (index[I] % 2) b[I] = a[I] * 3; else b[I] = a[I + 8192] + 1; }
KERNEL(either_copy) { if (T % 2) b[I] = a[I]; else b[I + 8192] = a[2 * I]; }
KERNEL(same_load_both_ways) { if (T % 2) b[I] = a[I] * 3; else b[I] = a[I] + 1; }
KERNEL(four_ways)
{
    switch (index[I] % 4) {
    case 0: b[I] = a[I]; break;
    case 1: b[I + 4096] = a[2 * I] + 1; break;
    case 2: b[I + 8192] = a[3 * I] * a[I + 1]; break;
    }
}
KERNEL(both_conditions) { if (index[I] % 2 && index[I + 4096] % 3) b[I] = a[I]; }
KERNEL(one_condition_or_other) { if (index[I] % 4 == 0 || index[I + 4096] % 3 == 0) b[I] = a[I]; }
KERNEL(same_condition_twice)
{
    float x = 0;
    const bool odd = index[I] % 2;
    if (odd) x = a[I];
    b[I] = x;
    if (odd) b[I + 4096] = x;
}
KERNEL(branches_in_loop)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int k = 0; k < 8; k++)
        if ((bits >> k) & 1) sum += a[k * 4096 + I]; else b[k * 4096 + I + 4096] = sum;
    b[I] = sum;
}
KERNEL(either_load_in_loop)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int k = 0; k < 8; k++)
        if ((bits >> k) & 1) sum += a[k * 4096 + I]; else sum -= a[k * 4096 + 2 * I];
    b[I] = sum;
}
KERNEL(steady_branch_in_loop)
{
    float sum = 0;
    ROLLED for (int k = 0; k < get_local_size(0) / 16; k++) {
        sum += a[k * 4096 + I];
        if (T % 2) b[k * 4096 + I + 4096] = sum;
    }
    b[I] = sum;
}
KERNEL(helper_twice) { float x = fetch(a, I); if (T % 3) x += fetch(a, 2 * I + 1); b[I] = x; }
KERNEL(helper_apart)
{
    float x = 0;
    if (T % 3) x = fetch_apart(a, 2 * I + 1);
    b[I] = x + fetch_apart(a, I);
}
KERNEL(helper_loops) { b[I] = sum_of(a, I, T % 3) + sum_of(a, I + 1, index[I] % 5); }
KERNEL(helper_returns) { b[I] = a[4096 * (1 + find(index, I)) + I]; }

// What an optimiser removes.
KERNEL(read_twice) { b[I] = a[I] * a[I]; }
KERNEL(read_across_store) { b[I] = a[I]; b[I + 4096] = a[I]; }
KERNEL(index_across_store) { b[index[I] + 4096] = 1; b[index[I] + 8192] = 2; }
KERNEL(written_twice) { b[I] = a[I]; b[I] += 1; }
KERNEL(steady_load)
{
    float sum = 0;
    ROLLED for (int k = 0; k < get_local_size(0) / 16; k++) sum += a[I] * a[k];
    b[I] = sum;
}
KERNEL(sum_in_memory)
{
    ROLLED for (int k = 0; k < get_local_size(0) / 16; k++) b[I] += a[k * 4096 + I];
}
KERNEL(bound_in_memory) { ROLLED for (int k = 0; k < index[I] % 6; k++) b[k * 4096 + I] = k; }
KERNEL(stencil) { if (I > 0 && I < 4095) b[I] = a[I - 1] + a[I] + a[I + 1]; }
KERNEL(sliding_pair)
{
    float sum = 0;
    ROLLED for (int k = 0; k < get_local_size(0) / 16; k++) sum += a[I + k] * a[I + k + 1];
    b[I] = sum;
}
KERNEL(neighbours) { b[2 * I] = a[2 * I] + a[2 * I + 1]; b[2 * I + 1] = 0; }

// Widths, vectors and structs.
KERNEL(bytes) { ((__global char *)b)[I] = ((__global const char *)a)[3 * I]; }
KERNEL(shorts) { ((__global short *)b)[I] = ((__global const short *)a)[I + 1]; }
KERNEL(pairs) { ((__global float2 *)b)[I] = ((__global const float2 *)a)[2 * I]; }
KERNEL(vector_x) { b[I] = ((__global const float4 *)a)[I].x; }
KERNEL(vector_xy) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.x + v.y; }
KERNEL(vector_xz) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.x + v.z; }
KERNEL(vector_xw) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.x + v.w; }
KERNEL(vector_yz) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.y + v.z; }
KERNEL(vector_xyz) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.x + v.y + v.z; }
KERNEL(vector_yzw) { const float4 v = ((__global const float4 *)a)[I]; b[I] = v.y + v.z + v.w; }
KERNEL(vector_set_y) { ((__global float4 *)b)[I].y = a[I]; }
KERNEL(vector_set_xyz)
{
    __global float4 *v = (__global float4 *)b + I;
    const float x = a[I];
    (*v).x = x, (*v).y = x, (*v).z = x;
}
KERNEL(vector_gather) { ((__global float4 *)b)[I] = ((__global const float4 *)a)[index[I] % 64]; }
KERNEL(copy_three) { ((__global Three *)b)[I] = ((__global const Three *)a)[I]; }
KERNEL(copy_four) { ((__global Four *)b)[I] = ((__global const Four *)a)[I]; }
KERNEL(copy_seven) { ((__global Seven *)b)[I] = ((__global const Seven *)a)[I]; }
KERNEL(copy_aligned) { ((__global AlignedFour *)b)[I] = ((__global const AlignedFour *)a)[I]; }
KERNEL(copy_body) { ((__global Body *)b)[I] = ((__global const Body *)a)[I]; }
KERNEL(use_three) { const Three p = ((__global const Three *)a)[I]; b[I] = p.x + p.z; }
KERNEL(use_aligned)
{
    const AlignedFour p = ((__global const AlignedFour *)a)[I];
    b[I] = p.x + p.y + p.z + p.w;
}
KERNEL(make_aligned)
{
    const AlignedTwo p = {a[I], 2};
    ((__global AlignedTwo *)b)[I] = p;
}

// Local memory.
KERNEL(local_bytes)
{
    __local char s[1024];
    s[T] = index[I], s[T + 512] = 1;
    SYNC;
    b[I] = s[T * 8 % 128 + T % 2 * 512];
}
KERNEL(local_pairs)
{
    __local float2 s[256];
    s[T] = ((__global const float2 *)a)[I], s[T + 128] = ((__global const float2 *)a)[T];
    SYNC;
    ((__global float2 *)b)[I] = s[2 * T];
}
KERNEL(local_vectors)
{
    __local float4 s[128];
    s[T] = ((__global const float4 *)a)[I];
    SYNC;
    ((__global float4 *)b)[I] = s[index[I] % 128];
}
KERNEL(local_vector_broadcast)
{
    __local float4 s[128];
    s[T] = ((__global const float4 *)a)[I];
    SYNC;
    float sum = 0;
    ROLLED for (int k = 0; k < 16; k++) sum += s[k].x * s[k].y + s[k].z * s[k].w;
    b[I] = sum;
}
KERNEL(local_vector_x)
{
    __local float4 s[128];
    s[T] = ((__global const float4 *)a)[I];
    SYNC;
    b[I] = s[T / 4].x;
}
KERNEL(local_structs)
{
    __local Three s[128];
    s[T] = ((__global const Three *)a)[I];
    SYNC;
    ((__global Three *)b)[I] = s[127 - T];
}
KERNEL(local_fours)
{
    __local Four s[128];
    s[T] = ((__global const Four *)a)[I];
    SYNC;
    ((__global Four *)b)[I] = s[127 - T];
}
KERNEL(local_neighbours) { __local float s[256]; FILL(s, 256); b[I] = s[2 * T] + s[2 * T + 1]; }
KERNEL(local_three_of_four)
{
    __local float s[512];
    FILL(s, 512);
    b[I] = s[4 * T] + s[4 * T + 1] + s[4 * T + 2];
}
KERNEL(local_two_of_four) { __local float s[512]; FILL(s, 512); b[I] = s[4 * T] + s[4 * T + 2]; }
KERNEL(local_stencil) { __local float s[256]; FILL(s, 256); b[I] = s[T] + s[T + 1] + s[T + 2]; }
KERNEL(local_gather) { __local float s[1024]; FILL(s, 1024); b[I] = s[index[I] % 1024]; }
KERNEL(local_table)
{
    __local float s[128];
    FILL(s, 128);
    float sum = 0;
    for (int k = 0; k < 16; k++) sum += s[k];
    b[I] = sum;
}
KERNEL(local_long_table)
{
    __local float s[512];
    FILL(s, 512);
    float sum = 0;
    for (int k = 0; k < 512; k++) sum += s[k];
    b[I] = sum;
}
KERNEL(local_own_value) { __local float s[128]; s[T] = a[I]; SYNC; b[I] = s[T]; }
KERNEL(local_across_store)
{
    __local float s[128];
    FILL(s, 128);
    b[I] = s[T / 2];
    b[I + 4096] = s[T / 2];
}
KERNEL(local_exchange)
{
    __local float s[256];
    FILL(s, 256);
    ROLLED for (int step = 1; step < 128; step *= 2) {
        const int k = 2 * T - T % step;
        if (index[I + step] % 2) exchange(s, k, k + step);
        SYNC;
    }
    b[I] = s[T];
}
KERNEL(halving_sum)
{
    __local float s[128];
    s[T] = a[I];
    for (int busy = 64; busy > 0; busy /= 2) {
        SYNC;
        if (T < busy) s[T] += s[T + busy];
    }
    if (T == 0) b[get_group_id(0)] = s[0];
}
KERNEL(modulo_sum)
{
    __local float s[128];
    s[T] = a[I];
    SYNC;
    ROLLED for (int step = 1; step < get_local_size(0); step *= 2) {
        if (T % (2 * step) == 0) s[T] += s[T + step];
        SYNC;
    }
    if (T == 0) b[get_group_id(0)] = s[0];
}
KERNEL(scan)
{
    __local float s[128];
    s[T] = a[I];
    SYNC;
    ROLLED for (int step = 1; step < 128; step *= 2) {
        const float x = T >= step ? s[T - step] : 0;
        SYNC;
        s[T] += x;
        SYNC;
    }
    b[I] = s[T];
}
KERNEL(histogram)
{
    __local int bins[128];
    bins[T] = 0;
    SYNC;
    atomic_add(&bins[index[I] % 16], 1);
    SYNC;
    atomic_add((__global int *)b + T, bins[T]);
}

// Shapes of groups.
KERNEL(partial_warp) // (4000) (40)
{ b[I] = a[I]; }
KERNEL(narrow_group) // (60, 60) (6, 10)
{ b[get_global_id(1) * 64 + I] = a[I * 64 + get_global_id(1)]; }
KERNEL(cube) // (16, 16, 16) (4, 4, 4)
{
    const int at = (get_global_id(2) * 16 + get_global_id(1)) * 16 + I;
    b[at] = a[at + 2];
}
KERNEL(tile_16) // (64, 64) (16, 16)
{
    __local float tile[16][17];
    const int y = get_local_id(1), at = get_global_id(1) * 64 + I;
    tile[y][T] = a[at];
    SYNC;
    b[at] = tile[T][y];
}
KERNEL(tiled_product) // (64, 64) (16, 16)
{
    __local float left[16][16];
    __local float right[16][16];
    const int y = get_local_id(1), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < 64; start += 16) {
        left[y][T] = a[row * 64 + start + T];
        right[y][T] = a[4096 + (start + y) * 64 + I];
        SYNC;
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][T];
        SYNC;
    }
    b[row * 64 + I] = sum;
}
KERNEL(plain_product) // (64, 64) (16, 16)
{
    const int row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < 64; k++) sum += a[row * 64 + k] * a[4096 + k * 64 + I];
    b[row * 64 + I] = sum;
}

// Whole algorithms, and more ways through loops.
KERNEL(sparse_rows)
{
    const int first = 3 * I + index[I] % 3, end = first + index[I + 1] % 9;
    float sum = 0;
    ROLLED for (int k = first; k < end; k++) sum += a[k] * a[index[k]];
    b[I] = sum;
}
KERNEL(bitonic)
{
    __local int s[128];
    s[T] = index[I];
    SYNC;
    ROLLED for (int size = 2; size <= 128; size *= 2)
        ROLLED for (int step = size / 2; step > 0; step /= 2) {
            const int other = T ^ step;
            if (other > T) {
                const int x = s[T], y = s[other];
                if ((x > y) == ((T & size) == 0)) s[T] = y, s[other] = x;
            }
            SYNC;
        }
    b[I] = s[T];
}
KERNEL(bodies) // (512) (64)
{
    __local float4 tile[64];
    const float4 me = ((__global const float4 *)a)[I];
    float sum = 0;
    for (int start = 0; start < 256; start += 64) {
        tile[T] = ((__global const float4 *)a)[start + T];
        SYNC;
        for (int k = 0; k < 64; k++) {
            const float x = tile[k].x - me.x, y = tile[k].y - me.y, z = tile[k].z - me.z;
            sum += tile[k].w / (x * x + y * y + z * z + 1);
        }
        SYNC;
    }
    b[I] = sum;
}
KERNEL(halo)
{
    __local float s[132];
    s[T + 2] = a[I + 2];
    if (T < 2) s[T] = a[I], s[T + 130] = a[I + 130];
    SYNC;
    float sum = 0;
    for (int k = 0; k < 5; k++) sum += s[T + k] * (k + 1);
    b[I] = sum;
}
KERNEL(blur) // (64, 64) (16, 8)
{
    const int y = get_global_id(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (I + dx >= 0 && I + dx < 64 && y + dy >= 0 && y + dy < 64)
                sum += a[(y + dy) * 64 + I + dx];
    b[y * 64 + I] = sum;
}
KERNEL(ping_pong)
{
    __local float one[128];
    __local float two[128];
    IN_LOCAL float *from = one, *to = two;
    one[T] = a[I];
    SYNC;
    ROLLED for (int step = 1; step < get_local_size(0); step *= 2) {
        float x = from[T];
        if (T >= step) x += from[T - step];
        to[T] = x;
        SYNC;
        IN_LOCAL float *next = from;
        from = to, to = next;
    }
    b[I] = from[T];
}
KERNEL(tree_scan)
{
    __local float s[256];
    s[2 * T] = a[2 * I], s[2 * T + 1] = a[2 * I + 1];
    int step = 1;
    ROLLED for (int busy = get_local_size(0); busy > 0; busy /= 2, step *= 2) {
        SYNC;
        if (T < busy) s[step * (2 * T + 2) - 1] += s[step * (2 * T + 1) - 1];
    }
    SYNC;
    b[I] = s[T];
}
KERNEL(rows_of_tile) // (64, 16) (32, 8)
{
    __local float tile[32][32];
    const int y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int k = 0; k < 32; k += 8) tile[y + k][T] = a[(top + y + k) * 64 + left + T];
    SYNC;
    for (int k = 0; k < 32; k += 8) b[(left + y + k) * 64 + top + T] = tile[T][y + k];
}
KERNEL(local_doubles)
{
    __local double s[512];
    ROLLED for (int k = T; k < 512; k += get_local_size(0)) s[k] = a[k];
    SYNC;
    b[I] = s[3 * T] + s[4 * T] + s[T / 2];
}
KERNEL(local_shorts)
{
    __local short s[2048];
    ROLLED for (int k = T; k < 2048; k += get_local_size(0)) s[k] = k;
    SYNC;
    b[I] = s[16 * T] + s[T];
}
KERNEL(local_bodies)
{
    __local Body s[128];
    s[T] = ((__global const Body *)a)[I];
    SYNC;
    b[I] = s[127 - T].speed.y + s[T / 8].place.x;
}
KERNEL(do_continue)
{
    int k = 0;
    float sum = 0;
    ROLLED do {
        if (index[k * 4096 + I] % 3 == 0) continue;
        sum += a[k * 4096 + I];
    } while (++k < 2 + T % 7);
    b[I] = sum;
}
KERNEL(endless_with_breaks)
{
    int k = 0;
    float sum = 0;
    ROLLED while (true) {
        const int bits = index[k++ * 4096 + I];
        if (k > 10) break;
        if (bits % 3 == 0) continue;
        sum += a[k * 4096 + I];
        if (bits % 5 == 0) break;
    }
    b[I] = sum;
}
KERNEL(loop_in_branch)
{
    float sum = 0;
    if (index[I] % 3) sum = sum_of(a, I, T % 5); else b[I + 4096] = a[2 * I];
    b[I] = sum;
}
KERNEL(loop_in_branch_in_loop)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int j = 0; j < 5; j++) {
        if ((bits >> j) & 1) sum += sum_of(a, I + j, (bits >> 6) % 4);
        b[j * 4096 + I] = sum;
    }
}
KERNEL(three_deep)
{
    float sum = 0;
    ROLLED for (int i = 0; i <= T % 3; i++)
        ROLLED for (int j = i; j < T % 4; j++)
            ROLLED for (int k = 0; k < (T / 4 + j) % 3; k++) sum += a[(i + j + k) * 4096 + I];
    b[I] = sum;
}
KERNEL(return_from_nest)
{
    float sum = 0;
    ROLLED for (int j = 0; j < 3; j++) {
        ROLLED for (int k = 0; k < 1 + T % 4; k++) {
            if (index[(j * 4 + k) * 4096 + I] % 17 == 0) return;
            sum += a[k * 4096 + I];
        }
        b[j * 4096 + I] = sum;
    }
}
KERNEL(goto_from_nest)
{
    float sum = 0;
    ROLLED for (int j = 0; j < 3; j++)
        ROLLED for (int k = 0; k < 1 + T % 4; k++) {
            if (index[(j * 4 + k) * 4096 + I] % 11 == 0) goto done;
            sum += a[k * 4096 + I];
        }
done:
    b[I] = sum;
}
KERNEL(switch_in_loop)
{
    float sum = 0;
    const int bits = index[I];
    ROLLED for (int k = 0; k < 6; k++)
        switch ((bits >> 2 * k) & 3) {
        case 0: sum += a[k * 4096 + I]; break;
        case 1: b[k * 4096 + I + 4096] = sum; break;
        case 2: sum *= index[2 * I + k];
        }
    b[I] = sum;
}
KERNEL(falling_through)
{
    float sum = 0;
    switch (T % 4) {
    case 0: sum += a[I];
    case 1: sum += a[I + 4096];
    case 2: sum += a[I + 8192];
    }
    b[I] = sum;
}
KERNEL(late_start) { ROLLED for (int k = T % 8; k < 8; k++) b[k * 4096 + I] = a[k * 4096 + I]; }
KERNEL(two_loops)
{
    float sum = 0;
    int k = 0;
    ROLLED for (; k < T % 5; k++) sum += a[k * 4096 + I];
    ROLLED for (; k < 8; k++) b[k * 4096 + I] = sum;
}
KERNEL(condition_reads) { int k = 0; ROLLED while (k < 9 && index[k * 4096 + I] % 4) k++; b[I] = k; }
KERNEL(unrolled_branches)
{
    float sum = 0;
    const int bits = index[I];
    for (int k = 0; k < 4; k++)
        if ((bits >> k) & 1) sum += a[k * 4096 + I];
    b[I] = sum;
}
KERNEL(unrolled_break)
{
    float sum = 0;
    for (int k = 0; k < 4; k++) {
        if (index[k * 4096 + I] % 3 == 0) break;
        sum += a[k * 4096 + I];
    }
    b[I] = sum;
}
KERNEL(private_table)
{
    float mine[8];
    for (int k = 0; k < 8; k++) mine[k] = a[k * 4096 + I];
    b[I] = mine[index[I] % 8];
}
KERNEL(guarded_load) { b[I] = (T % 4 ? a[I] : 0) + (I < 1000 ? a[I + 4096] : 1); }
KERNEL(load_before_branch) { const float x = a[I]; if (T < 40) b[I] = x; }
KERNEL(store_then_maybe) { b[I] = 0; if (index[I] % 2) b[I] = a[I]; }
KERNEL(either_array) { b[I + 4096] = (T % 3 ? a : (__global const float *)index)[I]; }
KERNEL(odd_cube) // (15, 9, 10) (5, 3, 5)
{
    const int at = (get_global_id(2) * 9 + get_global_id(1)) * 15 + I;
    b[at] = a[3 * at];
}
