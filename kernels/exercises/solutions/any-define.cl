// Multiplies n values by a factor. The host launches one work-item for every PER_ITEM of them.

#ifndef PER_ITEM
#define PER_ITEM 1 // Values for each work-item. [1, 4, 7]
#endif
#define START(item) ((item) * (PER_ITEM))

__kernel void scale(const uint n, const float factor, __global float *values)
{
    const uint me = get_global_id(0);
    for (uint i = START(me); i < START(me + 1) && i < n; i++)
        values[i] *= factor;
}
