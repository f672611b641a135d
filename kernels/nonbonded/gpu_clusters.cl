// The cluster kernel for GPUs: one work-group for each cluster.
//
// Each work-item takes one atom from the cluster's list (pairlist/list.clh), meets all atoms of
// the cluster with it, and adds the atom's force to memory atomically (slot_sums.clh). Forces on
// the cluster stay in registers until the list is done. Work-items meet only at barriers, never by
// lockstep.
//
// A small system has too few clusters to fill a card. The host then has each list shared among
// several work-groups, its `pieces`, which take its tiles in turn.

#ifndef GROUP
#define GROUP 32 // Work-items that share a cluster. [16, 32, 64, 128]
#endif

#define LANES 1
#include "common/status.clh"
#include "nonbonded/slot_sums.clh"
#include "nonbonded/tile.clh"

// What the work-group adds up at the end: the fields of Sums for each atom, then the virial.
#define FIELDS (ENERGIES ? 5 : 3)
#define TOTALS (FIELDS * CLUSTER + (ENERGIES ? 6 : 0))

INLINE Sums run_tile(const TileKind kind, const Tile tile, __local const Atom *cluster,
                     const Constants *k, const Tables tables, Sums on_cluster[CLUSTER],
                     Virial *virial)
{
    Sums on_tile = {0};
#pragma unroll
    for (int i = 0; i < CLUSTER; i++)
        interact(kind, i, cluster[i], &tile, k, tables, &on_cluster[i], &on_tile, virial);
    return on_tile;
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gpu_clusters(
    const uint part, const uint pieces, __global const Status *restrict status, const Box box,
    const Constants k, __global const float4 *restrict slots,
    __global const uint4 *restrict searched, __global const float4 *restrict slot_lj,
    __global const List *restrict lists, __global const uint *pool, __global const uint *details,
    __global const float4 *restrict lj_table, __global const float4 *restrict ewald_table,
    __global float4 *slot_forces, __global float4 *slot_energies, __global FixedWord *FIXED_SUMS,
    const uint stride, const float steps_per_unit, __global float *restrict virials)
{
    __local Atom cluster[CLUSTER];
    __local float parts[TOTALS][GROUP + 1]; // The odd width spreads a column over the memory banks.
    const uint c = status->part_start[part] + (uint)get_group_id(0) / pieces, me = get_local_id(0);
    // `pieces` is a power of two. With a % here beside the / above, PoCL 5 gives NaN.
    const uint piece = (uint)get_group_id(0) & (pieces - 1);
    const uint first = piece * GROUP + me, step = pieces * GROUP;
    if (c >= status->part_start[part + 1] || status->expired)
        return;
    const List list = lists[c];
    const Tables tables = {lj_table, ewald_table};
    const SlotSums results = {slot_forces, slot_energies, FIXED_SUMS, stride, steps_per_unit};

    if (me < CLUSTER)
        cluster[me] = load_atom(box, list, c * CLUSTER + me, slots, searched, slot_lj);
    barrier(CLK_LOCAL_MEM_FENCE);

    Sums sums[CLUSTER] = {0};
    Virial virial = {0};
    uint next = pool[list.entries + min(first, list.end - 1)];
    for (uint n = first; n < list.end; n += step) {
        const uint j[1] = {next};
        const Columns slot = gather(slots, j);
        next = pool[list.entries + min(n + step, list.end - 1)]; // Early: 3% faster on an H100.

        // The whole group takes the same branch: the one that its first work-item needs.
        Sums sum;
#define RUN(kind)                                                                                  \
    run_tile(kind, make_tile(kind, box, list, n, slot, gather(slot_lj, j), details), cluster, &k,  \
             tables, sums, &virial)
        if (n - me < list.special_end)
            sum = RUN(SPECIAL_TILE);
        else if (n - me < list.lj_end || !SKIP_LJ)
            sum = RUN(LJ_TILE);
        else
            sum = RUN(PLAIN_TILE);

        const float fields[5] = {sum.x, sum.y, sum.z, sum.lj, sum.coulomb};
        add_to_slot(results, j[0], 0, FIELDS, fields);
    }

    // Each work-item writes a column of `parts` and then sums a row: a third of the instructions
    // that shuffles or sub-group sums would take for this many totals.
#pragma unroll
    for (int i = 0; i < CLUSTER; i++) {
        const float fields[5] = {sums[i].x, sums[i].y, sums[i].z, sums[i].lj, sums[i].coulomb};
#pragma unroll
        for (int f = 0; f < FIELDS; f++)
            parts[i * FIELDS + f][me] = fields[f];
    }
#if ENERGIES
    const float components[6] = {virial.xx, virial.yy, virial.zz, virial.xy, virial.yz, virial.zx};
#pragma unroll
    for (int f = 0; f < 6; f++)
        parts[CLUSTER * FIELDS + f][me] = components[f];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint row = me; row < TOTALS; row += GROUP) {
        float total = 0.0f;
#pragma unroll
        for (int column = 0; column < GROUP; column++)
            total += parts[row][column];
        if (row < CLUSTER * FIELDS)
            add_to_slot(results, c * CLUSTER + row / FIELDS, row % FIELDS, 1, &total);
        else
            virials[6 * (c * pieces + piece) + row - CLUSTER * FIELDS] = -0.5f * total;
    }
    // Without a barrier after them, PoCL 7 sends the whole group down one of the branches above.
    barrier(CLK_LOCAL_MEM_FENCE);
}
