// The cluster kernel for CPUs: one work-item for each core, with explicit vectors.
//
// A cluster's list (pairlist/list.clh) is gathered into tiles of LANES atoms, which stay in the
// first-level cache while each atom of the cluster passes over them. Then the tiles' forces are
// scattered back. Three short loops beat one long one (by a tenth on Zen 5), because the CPU can
// overlap their turns. Every core adds into a buffer of its own, so there are no atomics and
// no barriers; `collect` in pairlist/slots.cl adds the buffers up.

#ifndef LANES
#define LANES NATIVE_LANES // Floats in a vector. [4, 8, 16]
#endif
#ifndef NATIVE_LANES
#define NATIVE_LANES 8 // The device's own vector width, which the host passes in.
#endif
#ifndef ON_CPU
#define ON_CPU 1 // The host passes 0 for a GPU, which sets private memory aside for every thread.
#endif

#include "common/status.clh"
#include "nonbonded/tile.clh"
#include "pairlist/shares.clh"

#define MOST_TILES (ON_CPU ? 512 / LANES : 2) // A longer list is taken in several batches.

typedef struct {
    __global const float4 *slots, *slot_lj;
    __global const uint4 *searched;
    __global const uint *tags, *pool, *details;
    __global float4 *forces, *energies;
} Memory;

// Some tiles of a list. The ends of its sections count tiles.
typedef struct {
    Tile tiles[MOST_TILES];
    Sums sums[MOST_TILES];
    uint first, special_end, lj_end, end;
} Batch;

INLINE uint tiles_before(const uint entry, const uint first)
{
    return entry > first ? min((entry - first + LANES - 1) / LANES, (uint)MOST_TILES) : 0;
}

INLINE void load_index(uint index[LANES], const Memory m, const List list, const uint entry)
{
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        index[lane] = (m.pool + list.entries + entry)[lane];
}

INLINE void gather_tiles(const TileKind kind, const uint begin, const uint end, Batch *batch,
                         const Box box, const List list, const Memory m)
{
    for (uint t = begin; t < end; t++) {
        const uint entry = batch->first + t * LANES;
        uint index[LANES];
        load_index(index, m, list, entry);
        const Tile tile = make_tile(kind, box, list, entry, gather(m.slots, index),
                                    gather(m.slot_lj, index), m.details);
        Tile *to = &batch->tiles[t];
        to->place = tile.place, to->charge = tile.charge;
        if (kind != PLAIN_TILE || ENERGIES)
            to->lj = tile.lj;
        if (kind == SPECIAL_TILE)
            to->details = tile.details;
        batch->sums[t].x = batch->sums[t].y = batch->sums[t].z = 0.0f;
        if (ENERGIES)
            batch->sums[t].lj = batch->sums[t].coulomb = 0.0f;
    }
}

// Lists are too far apart for the CPU to guess the next. Asking for it saves a sixth on Zen 5.
INLINE void fetch_early(const List list, const Memory m)
{
#if !PORTABLE && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    __builtin_prefetch(m.details + list.details);
    for (uint entry = 0; entry < list.end; entry += 16)
        __builtin_prefetch(m.pool + list.entries + entry); // PoCL ignores OpenCL's own prefetch.
#else
    prefetch(m.details + list.details, (size_t)1);
    prefetch(m.pool + list.entries, (size_t)list.end);
#endif
}

// One atom of the cluster against all the tiles.
INLINE void meet_batch(const uint cluster, const uint row, Batch *batch, const Box box,
                       const List list, const Constants *k, const Tables tables, const Memory m,
                       Virial *virial)
{
    const uint slot = cluster * CLUSTER + row;
    const Atom atom = load_atom(box, list, slot, m.slots, m.searched, m.slot_lj);
    const bool has_lj = !SKIP_LJ || (m.tags[slot] & 1);
    const uint special_end = batch->special_end, end = batch->end;
    const uint lj_end = has_lj ? batch->lj_end : 0;
    Sums sum = {0};
    uint t = 0;
    for (; t < special_end; t++)
        interact(SPECIAL_TILE, row, atom, &batch->tiles[t], k, tables, &sum, &batch->sums[t],
                 virial);
    for (; t < lj_end; t++)
        interact(LJ_TILE, row, atom, &batch->tiles[t], k, tables, &sum, &batch->sums[t], virial);
    for (; t < end; t++)
        interact(PLAIN_TILE, row, atom, &batch->tiles[t], k, tables, &sum, &batch->sums[t], virial);

    m.forces[slot] += sum_lanes((Columns){sum.x, sum.y, sum.z, 0.0f});
    if (ENERGIES)
        m.energies[slot] += sum_lanes((Columns){sum.lj, sum.coulomb, 0.0f, 0.0f});
}

INLINE void scatter_tiles(const Batch *batch, const List list, const Memory m)
{
    for (uint t = 0; t < batch->end; t++) {
        const Sums *sums = &batch->sums[t];
        uint index[LANES];
        load_index(index, m, list, batch->first + t * LANES);
        scatter_add(m.forces, index, (Columns){sums->x, sums->y, sums->z, 0.0f});
        if (ENERGIES)
            scatter_add(m.energies, index, (Columns){sums->lj, sums->coulomb, 0.0f, 0.0f});
    }
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void cpu_clusters(
    const uint part, __global const Status *restrict status, const Box box, const Constants k,
    __global const float4 *restrict slots, __global const uint4 *restrict searched,
    __global const float4 *restrict slot_lj, __global const uint *restrict tags,
    __global const List *restrict lists, __global const uint *pool, __global const uint *details,
    __global const float4 *restrict lj_table, __global const float4 *restrict ewald_table,
    __global float4 *restrict slot_forces, __global float4 *restrict slot_energies,
    __global float *restrict virials, __global const Share *restrict shares, const uint stride)
{
    if (status->expired)
        return;
    const size_t n = part * get_global_size(0) + get_global_id(0), own = n * stride;
    const Share share = shares[n];
    const Memory m = {slots, slot_lj, searched, tags, pool, details,
                      slot_forces + own, slot_energies + own};
    const Tables tables = {lj_table, ewald_table};

    for (uint c = share.first_cluster; c < share.end_cluster; c++) {
        const List list = lists[c];
        Virial v = {0};
        Batch batch;
        for (batch.first = 0; batch.first < list.end; batch.first += MOST_TILES * LANES) {
            batch.special_end = tiles_before(list.special_end, batch.first);
            batch.lj_end = tiles_before(SKIP_LJ ? list.lj_end : list.end, batch.first);
            batch.end = tiles_before(list.end, batch.first);
            gather_tiles(SPECIAL_TILE, 0, batch.special_end, &batch, box, list, m);
            gather_tiles(LJ_TILE, batch.special_end, batch.lj_end, &batch, box, list, m);
            gather_tiles(PLAIN_TILE, batch.lj_end, batch.end, &batch, box, list, m);
            if (c + 1 < share.end_cluster)
                fetch_early(lists[c + 1], m);
            for (uint row = 0; row < CLUSTER; row++)
                meet_batch(c, row, &batch, box, list, &k, tables, m, &v);
            scatter_tiles(&batch, list, m);
        }
        if (ENERGIES) {
            vstore3(-0.5f * sum_lanes((Columns){v.xx, v.yy, v.zz, 0.0f}).xyz, 2 * c, virials);
            vstore3(-0.5f * sum_lanes((Columns){v.xy, v.yz, v.zx, 0.0f}).xyz, 2 * c + 1, virials);
        }
    }
}
