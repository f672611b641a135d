// Kernels whose result depends on a warp's lanes running together. Groups have 128 work-items.
#define START                                                                                      \
    volatile __local int s[256];                                                                   \
    const int i = get_global_id(0), t = get_local_id(0), lane = t % 32;                            \
    s[t] = x[i], s[128 + t] = 0;                                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);

__kernel void reduce(__global const int *x, __global int *y)
{
    START
    if (t < 64)
        s[t] += s[t + 64];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < 32)
        for (int step = 32; step > 0; step /= 2)
            s[t] += s[t + step];
    y[i] = t ? 0 : s[0];
}

__kernel void scan(__global const int *x, __global int *y)
{
    START
    for (int step = 1; step < 32; step *= 2)
        if (lane >= step)
            s[t] += s[t - step];
    y[i] = s[t];
}

__kernel void exchange(__global const int *x, __global int *y)
{
    START
    s[t] = 3 * s[t ^ 31];
    y[i] = s[t ^ 5];
}

// The lanes leave the loop at different times, and wait for each other after it.
__kernel void rejoin(__global const int *x, __global int *y)
{
    START
    int sum = 0;
    for (int k = 0; k < x[i] % 4; k++)
        sum += x[k];
    s[t] = sum;
    y[i] = s[t ^ 1];
}
