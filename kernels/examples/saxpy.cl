// y = a x + y. Launch one work-item for every PER_ITEM elements, rounded up.

#ifndef PER_ITEM
#define PER_ITEM 1 // Elements for each work-item. [1, 2, 4, 8, 16]
#endif
#ifndef STRIDED
#define STRIDED 0 // Neighbouring work-items take neighbouring elements, as GPUs like. [0, 1]
#endif

__kernel void saxpy(const uint n, const float a, __global const float *x, __global float *y)
{
    for (uint k = 0; k < PER_ITEM; k++) {
#if STRIDED
        const size_t i = get_global_id(0) + k * get_global_size(0);
#else
        const size_t i = get_global_id(0) * PER_ITEM + k;
#endif
        if (i < n)
            y[i] += a * x[i];
    }
}
