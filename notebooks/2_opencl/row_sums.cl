// A small kernel of our own, with the same bank conflict as GROMACS's nonbonded kernel.
// A group has 8 rows of 8 work-items, and each brings one force. Every row wants its total.

__kernel void row_sums(__global const float *forces, __global float *totals)
{
    __local float table[3][64]; // All x, then all y, then all z.
    const int column = get_local_id(0), row = get_local_id(1), me = 8 * row + column;
    const int group = get_group_id(0);

    for (int axis = 0; axis < 3; axis++)
        table[axis][me] = forces[(3 * group + axis) * 64 + me];
    barrier(CLK_LOCAL_MEM_FENCE);

    if (column >= 3)
        return;
    float total = 0.0f;
    for (int j = 0; j < 8; j++)
        total += table[column][8 * row + j];
    totals[(3 * group + column) * 8 + row] = total;
}
