// Short-range energies between groups of atoms, from one pass over the pair list, with no forces.
//
// Each two groups have a cell in a triangular table. The cells hold whole numbers, so a sum of
// millions of small energies loses nothing and does not depend on their order. There are several
// copies of the table: on a CPU one for each core, and on a GPU enough to thin out the atomics.
// With `first_only` the table is the first group's row alone, and most tiles need no arithmetic.

#ifndef LANES
#define LANES 1 // The host passes the vector width of a CPU.
#endif
#define WORKERS (LANES == 1 ? 32 : 1) // Work-items that share a cluster.

#include "common/atomics.clh"
#include "common/status.clh"
#include "nonbonded/tile.clh"

// Counts to the kJ/mol. A cell then holds up to 3e10 kJ/mol, in steps of 4e-9.
#define COUNTS 0x1p28f
// Energies above this in kJ/mol come from atoms that clash. They go to a table of floats.
#define LARGE 1e4f

typedef struct {
    __global long *counts;
    __global float *large;
    bool first_only;
} Cells;

typedef struct {
    Atom atoms[CLUSTER];
    uint rows_with_lj; // A bit for each atom.
    uint group_count;  // How many different groups the atoms are in.
    uint groups[CLUSTER], rows_of_group[CLUSTER];
    real lj, coulomb; // Within groups[0]. Nearly all energy of a solvent stays in these registers.
} Cluster;

INLINE void add_count(__global long *to, const long count)
{
#if WORKERS == 1
    *to += count;
#else
    // OpenCL 1.2 need not have 64-bit atomics, so the carry goes from the low half to the high one.
    volatile __global uint *halves = (volatile __global uint *)to;
    const uint low = (uint)count, before = atomic_add(&halves[0], low);
    const uint high = (uint)(count >> 32) + (before + low < before);
    if (high)
        atomic_add(&halves[1], high);
#endif
}

INLINE void add_to_cells(const Cells cells, const uint group, const word partners, const real lj,
                         const real coulomb)
{
    const word high = max(partners, (word)group), low = min(partners, (word)group);
    uint places[LANES];
    float ljs[LANES], coulombs[LANES];
    const flag has_cell = low <= (word)(cells.first_only ? 0u : UINT_MAX);
    store_lanes(cells.first_only ? 2 * high : high * (high + 1) + 2 * low, places);
    store_lanes(has_cell ? lj : 0.0f, ljs);
    store_lanes(has_cell ? coulomb : 0.0f, coulombs);
    for (int lane = 0; lane < LANES; lane++) {
        const uint at = places[lane];
        const float size = fabs(ljs[lane]) + fabs(coulombs[lane]);
        if (WORKERS > 1 && size == 0.0f)
            continue;
        if (size < LARGE) {
            add_count(&cells.counts[at], (long)(ljs[lane] * COUNTS));
            add_count(&cells.counts[at + 1], (long)(coulombs[lane] * COUNTS));
        } else { // So does a NaN.
            add_float(&cells.large[at], ljs[lane]);
            add_float(&cells.large[at + 1], coulombs[lane]);
        }
    }
}

// Notes that the cluster's atom `row` is in `group`.
INLINE void join_group(Cluster *cluster, const int row, const uint group)
{
    uint n = 0;
    while (n < cluster->group_count && cluster->groups[n] != group)
        n++;
    if (n == cluster->group_count) {
        cluster->group_count++;
        cluster->groups[n] = group, cluster->rows_of_group[n] = 0;
    }
    cluster->rows_of_group[n] |= 1u << row;
}

// The energies of some atoms of a cluster with a tile. The compiler drops what only forces need.
INLINE Sums meet_tile(const TileKind kind, const uint rows, const Cluster *cluster,
                      const Tile *tile, const Constants *k, const Tables tables)
{
    Sums sum = {0}, unused = {0};
    Virial virial = {0};
#pragma unroll
    for (int row = 0; row < CLUSTER; row++) {
        if (!(rows >> row & 1))
            continue;
        if (kind == LJ_TILE && !(cluster->rows_with_lj >> row & 1))
            interact(PLAIN_TILE, row, cluster->atoms[row], tile, k, tables, &sum, &unused, &virial);
        else
            interact(kind, row, cluster->atoms[row], tile, k, tables, &sum, &unused, &virial);
    }
    return sum;
}

// `strangers` says whether any of the tile's `partners` is outside the cluster's first group.
INLINE void sum_tile(const TileKind kind, const Tile tile, const word partners,
                     const bool strangers, Cluster *cluster, const Constants *k,
                     const Tables tables, const Cells cells)
{
    for (uint n = 0; n < cluster->group_count; n++) {
        const Sums sum = meet_tile(kind, cluster->rows_of_group[n], cluster, &tile, k, tables);
        if (n == 0 && !strangers)
            cluster->lj += sum.lj, cluster->coulomb += sum.coulomb;
        else
            add_to_cells(cells, cluster->groups[n], partners, sum.lj, sum.coulomb);
    }
}

__kernel void label_slots(const uint stride, __global const uint *restrict tags,
                          __global const uint *restrict atom_groups,
                          __global uint *restrict slot_groups)
{
    const uint slot = get_global_id(0);
    if (slot < stride)
        slot_groups[slot] = tags[slot] == PADDING_TAG ? 0 : atom_groups[tags[slot] / 2];
}

__kernel __attribute__((reqd_work_group_size(WORKERS, 1, 1)))
void group_sums(
    __global const Status *restrict status, const Box box, const Constants k,
    __global const float4 *restrict slots, __global const uint4 *restrict searched,
    __global const float4 *restrict slot_lj, __global const uint *restrict tags,
    __global const List *restrict lists, __global const uint *pool, __global const uint *details,
    __global const float4 *restrict lj_table, __global const float4 *restrict ewald_table,
    __global const uint *restrict slot_groups, const uint copies, const uint copy_length,
    const uint first_only, const uint pool_blocks, __global long *group_counts,
    __global float *large_energies)
{
    const Tables tables = {lj_table, ewald_table};
    const Cells cells = {group_counts + get_group_id(0) % copies * copy_length, large_energies,
                         first_only};
    if (status->pool_used > pool_blocks) // The search ran out of room, and the host will repeat it.
        return;

    for (uint c = get_group_id(0); c < status->part_start[ALL_PARTS]; c += get_num_groups(0)) {
        const List list = lists[c];
        Cluster cluster;
        cluster.rows_with_lj = cluster.group_count = 0;
        cluster.lj = cluster.coulomb = 0.0f;
#pragma unroll
        for (int row = 0; row < CLUSTER; row++) {
            const uint slot = c * CLUSTER + row;
            cluster.atoms[row] = load_atom(box, list, slot, slots, searched, slot_lj);
            cluster.rows_with_lj |= (tags[slot] & 1) << row;
            if (tags[slot] != PADDING_TAG)
                join_group(&cluster, row, slot_groups[slot]);
        }
        if (cluster.group_count == 0)
            continue;
        const uint home = cluster.groups[0];
        uint lowest_here = home;
        for (uint n = 1; n < cluster.group_count; n++)
            lowest_here = min(lowest_here, cluster.groups[n]);

        for (uint first = get_local_id(0) * LANES; first < list.end; first += WORKERS * LANES) {
            uint index[LANES], partners[LANES], strangers = 0, lowest = lowest_here;
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                index[lane] = (pool + list.entries + first)[lane];
                partners[lane] = slot_groups[index[lane]];
                strangers |= partners[lane] ^ home;
                lowest = min(lowest, partners[lane]);
            }
            if (first_only && lowest > 0)
                continue;
            const Columns slot = gather(slots, index), lj = gather(slot_lj, index);
#define SUM(kind)                                                                                  \
    sum_tile(kind, make_tile(kind, box, list, first, slot, lj, details), load_lanes(partners),     \
             strangers, &cluster, &k, tables, cells)
            if (first < list.special_end)
                SUM(SPECIAL_TILE);
            else if (first < list.lj_end)
                SUM(LJ_TILE);
            else
                SUM(PLAIN_TILE);
        }
        add_to_cells(cells, home, (word)home, cluster.lj, cluster.coulomb);
    }
}

// Adds up the copies in kJ/mol, and leaves zeros for the next frame.
__kernel void collect_sums(const uint sum_count, const uint copies, const uint copy_length,
                           __global long *restrict group_counts,
                           __global float *restrict large_energies,
                           __global float *restrict group_energies)
{
    const uint at = get_global_id(0);
    if (at >= sum_count)
        return;
    long total = 0;
    for (uint copy = 0; copy < copies; copy++) {
        total += group_counts[copy * copy_length + at];
        group_counts[copy * copy_length + at] = 0;
    }
    group_energies[at] = (float)total / COUNTS + large_energies[at];
    large_energies[at] = 0.0f;
}
