// The cluster kernel for CPUs: one work-item for each core, with explicit vectors.
//
// A tile is LANES atoms gathered from a cluster's list (pairlist/list.clh), and meets each atom
// of the cluster in turn. Every core adds into a buffer of its own, so there are no atomics and
// no barriers; `collect` in pairlist/slots.cl adds the buffers up.

#ifndef LANES
#define LANES NATIVE_LANES // Floats in a vector. [4, 8, 16]
#endif
#ifndef NATIVE_LANES
#define NATIVE_LANES 8 // The device's own vector width, which the host passes in.
#endif

#include "common/status.clh"
#include "nonbonded/tile.clh"
#include "pairlist/shares.clh"

typedef struct {
    __global const float4 *slots, *slot_lj;
    __global const uint *pool, *details;
    __global float4 *forces, *energies;
} Memory;

// Runs the tiles from entry number `first` until `end` is passed, and returns where it got to.
INLINE uint run_tiles(const TileKind kind, uint first, const uint end, const Box box, const List list,
                      const Atom cluster[CLUSTER], const Constants *k, const Tables tables,
                      const Memory m, Sums on_cluster[CLUSTER], Virial *virial)
{
    for (; first < end; first += LANES) {
        uint index[LANES];
#pragma unroll
        for (int lane = 0; lane < LANES; lane++)
            index[lane] = (m.pool + list.entries + first)[lane];
        const Tile tile = make_tile(kind, box, list, first, gather(m.slots, index),
                                    gather(m.slot_lj, index), m.details);
        Sums on_tile = {0};
#pragma unroll
        for (int i = 0; i < CLUSTER; i++)
            interact(kind, i, cluster[i], &tile, k, tables, &on_cluster[i], &on_tile, virial);

        scatter_add(m.forces, index, (Columns){on_tile.x, on_tile.y, on_tile.z, 0.0f});
        if (ENERGIES)
            scatter_add(m.energies, index, (Columns){on_tile.lj, on_tile.coulomb, 0.0f, 0.0f});
    }
    return first;
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void cpu_clusters(const uint part, __global const Status *restrict status, const Box box,
                  const Constants k, __global const float4 *restrict slots,
                  __global const uint4 *restrict searched,
                  __global const float4 *restrict slot_lj, __global const List *restrict lists,
                  __global const uint *pool, __global const uint *details,
                  __global const float4 *restrict lj_table, __global const float4 *restrict ewald_table,
                  __global float4 *restrict slot_forces, __global float4 *restrict slot_energies,
                  __global float *restrict virials, __global const Share *restrict shares,
                  const uint stride)
{
    if (status->expired)
        return;
    const size_t n = part * get_global_size(0) + get_global_id(0);
    const Share share = shares[n];
    const Memory m = {slots, slot_lj, pool, details, slot_forces + n * stride, slot_energies + n * stride};
    const Tables tables = {lj_table, ewald_table};

    for (uint c = share.first_cluster; c < share.end_cluster; c++) {
        const List list = lists[c];
        Atom cluster[CLUSTER];
        Sums sums[CLUSTER] = {0};
        Virial virial = {0};
#pragma unroll
        for (int i = 0; i < CLUSTER; i++)
            cluster[i] = load_atom(box, list, c * CLUSTER + i, slots, searched, slot_lj);

        const uint lj_end = SKIP_LJ ? list.lj_end : list.end;
        uint next = 0;
        next = run_tiles(SPECIAL_TILE, next, list.special_end, box, list, cluster, &k, tables, m, sums, &virial);
        next = run_tiles(LJ_TILE, next, lj_end, box, list, cluster, &k, tables, m, sums, &virial);
        next = run_tiles(PLAIN_TILE, next, list.end, box, list, cluster, &k, tables, m, sums, &virial);

#pragma unroll
        for (int i = 0; i < CLUSTER; i++) {
            m.forces[c * CLUSTER + i] += sum_lanes((Columns){sums[i].x, sums[i].y, sums[i].z, 0.0f});
            if (ENERGIES)
                m.energies[c * CLUSTER + i] += sum_lanes((Columns){sums[i].lj, sums[i].coulomb, 0.0f, 0.0f});
        }
        if (ENERGIES) {
            vstore3(-0.5f * sum_lanes((Columns){virial.xx, virial.yy, virial.zz, 0.0f}).xyz, 2 * c, virials);
            vstore3(-0.5f * sum_lanes((Columns){virial.xy, virial.yz, virial.zx, 0.0f}).xyz, 2 * c + 1, virials);
        }
    }
}
