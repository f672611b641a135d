// Each work-group adds up its share of x into one element of `sums`.
// Launch any number of groups of GROUP work-items.

#ifndef GROUP
#define GROUP 64 // Work-items in a group; a power of two. [16, 32, 64, 128, 256]
#endif
#ifndef BARRIER
#define BARRIER 1 // Without it the steps race, which a memory check finds. [0, 1]
#endif

#if GROUP & (GROUP - 1)
#error GROUP must be a power of two
#endif

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void reduce(const uint n, __global const float *x, __global float *sums)
{
    __local float partial[GROUP];
    const uint me = get_local_id(0);

    float sum = 0.0f;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
        sum += x[i];
    partial[me] = sum;

    for (uint busy = GROUP / 2; busy > 0; busy /= 2) {
#if BARRIER
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (me < busy)
            partial[me] += partial[me + busy];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
