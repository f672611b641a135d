// For speedups.py. Each kernel does the same job under all its defines.
#define ARGUMENTS __global const float *restrict a, __global float *restrict b, __global const int *restrict index, const int n

__kernel void product(ARGUMENTS)
{
    const int x = get_global_id(V == 1), y = get_global_id(V != 1);
    float sum = 0;
#if V == 2
    __local float left[16][16], right[16][16];
    const int i = get_local_id(0), j = get_local_id(1);
    for (int start = 0; start < n; start += 16) {
        left[j][i] = a[y * n + start + i], right[j][i] = a[(n + start + j) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[j][k] * right[k][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#else
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * a[(n + k) * n + x];
#endif
    b[y * n + x] = sum;
}

__kernel void rows(ARGUMENTS)
{
    __local float part[256];
    const int me = get_local_id(0), row = get_global_id(0) / V, lane = me % V;
    float sum = 0;
    for (int k = lane; k < n; k += V)
        sum += a[row * n + k] * a[k];
    part[me] = sum;
    for (int step = V / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step)
            part[me] += part[me + step];
    }
    if (lane == 0)
        b[row] = part[me];
}

__kernel void bodies(ARGUMENTS)
{
    __global const float4 *all = (__global const float4 *)a;
    const float4 own = all[get_global_id(0)];
    float sum = 0;
    for (int k = 0; k < n; k++) {
        const float4 d = all[k] - own;
        const float r2 = d.x * d.x + d.y * d.y + d.z * d.z + 0.1f;
        sum += V == 0 ? native_rsqrt(r2) : V == 1 ? 1 / sqrt(r2) : V == 2 ? pow(r2, -0.5f * (n > 0)) : (float)(1 / sqrt((double)r2));
    }
    b[get_global_id(0)] = sum;
}

__kernel void copy(ARGUMENTS)
{
    const int i = get_global_id(0);
#if V == 0
    ((__global float4 *)b)[i] = ((__global const float4 *)a)[i];
#elif V == 1
    ((__global uchar *)b)[i] = ((__global const uchar *)a)[i];
#else
    for (int k = 0; k < V; k++)
        b[i * V + k] = a[i * V + k];
#endif
}

__kernel void gather(ARGUMENTS)
{
    b[get_global_id(0)] = a[index[get_global_id(0)] % V];
}

__kernel void branches(ARGUMENTS)
{
    const int i = get_global_id(0), turns = i / V % 8 ? 8 : 256;
    float x = a[i];
    for (int k = 0; k < turns; k++)
        x = x * x * 0.5f + 0.25f;
    b[i] = x;
}

__kernel void banks(ARGUMENTS)
{
    __local float table[2048];
    for (int k = get_local_id(0); k < 2048; k += 256)
        table[k] = a[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += table[(get_local_id(0) * V + 37 * k) % 2048];
    b[get_global_id(0)] = sum;
}

__kernel void tally(ARGUMENTS)
{
    atomic_add((__global int *)b + index[get_global_id(0)] % V, n);
}

__kernel void float_tally(ARGUMENTS)
{
    volatile __global uint *bits = (__global uint *)b + index[get_global_id(0)] % V;
    const float value = a[get_global_id(0)];
    uint seen, found = *bits;
    do {
        seen = found;
        found = atomic_cmpxchg(bits, seen, as_uint(as_float(seen) + value));
    } while (found != seen);
}

__constant float WEIGHTS[32] = {1, 2, 3, 5, 8, 13, 21, 34, 55, 89};

__kernel void look_up(ARGUMENTS)
{
    const int i = get_global_id(0), shift = V % 2 ? i : get_group_id(0);
    float own[32], sum = 0;
    for (int k = 0; k < 32; k++)
        own[k] = a[k];
    for (int k = 0; k < n; k++)
        sum += V < 2 ? WEIGHTS[(shift + k) % 32] : V < 4 ? own[(shift + k) % 32] : a[(shift + k) % 32];
    b[i] = sum;
}
