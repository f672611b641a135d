// Atom i has the distances first[i] to first[i + 1] - 1. It counts those within the cut-off, and
// adds the count of its partner at the other end of the work-group. All groups are full.

#define GROUP 128

__kernel void count_neighbours(const float cutoff, __global const uint *first,
                               __global const float *distances,
                               __global uint *counts, __global uint *totals)
{
    __local uint shared[GROUP];
    const uint i = get_global_id(0), me = get_local_id(0);

    uint count = 0;
    for (uint k = first[i]; k < first[i + 1]; k++)
        count += distances[k] < cutoff;
    counts[i] = count;
    shared[me] = count;

    const uint partner = GROUP - 1 - me;
    totals[i] = count + shared[partner];
}
