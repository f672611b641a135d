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

// A tile brings its coefficients with it: see `find_coefficients`.
#define LJ_COEFFICIENTS(i, j, k, table) ((Coefficients){(j).x, (j).y, (j).z})

#include "common/status.clh"
#include "nonbonded/tile.clh"
#include "pairlist/shares.clh"

#define MOST_TILES ((ON_CPU ? 512 : 16) / LANES) // A longer list is taken in several batches.
#define FETCHED_ENTRIES 512 // How much of the next list is asked for early.

typedef struct {
    __global const float4 *slots, *slot_lj;
    __global const uint4 *searched;
    __global const uint *tags, *pool, *details;
    __global float4 *forces, *energies;
} Memory;

// Some tiles of a list, field by field, so that the cache holds only the fields in use.
// The ends of its sections count tiles.
typedef struct __attribute__((aligned(64))) {
    Columns places[MOST_TILES + 2]; // With the charges. `Ahead` reads two past the end.
    Columns lj[MOST_TILES];
    Vectors coefficients[MOST_TILES]; // With the type of atom whose turn it is.
    word details[MOST_TILES];
    Vectors forces[MOST_TILES];
    real lj_energies[MOST_TILES], coulomb_energies[MOST_TILES];
    uint first, special_end, lj_end, end;
} Batch;

// From coordinates to a force is a longer chain of operations than the CPU can see past. So each
// turn of a loop takes three tiles one step further: distance, inverse distance, and force.
typedef struct {
    Pair pair;    // With the next tile.
    real then_r2; // To the one after it.
} Ahead;

INLINE Vectors place_of(const Batch *batch, const size_t t)
{
    return (Vectors){batch->places[t].x, batch->places[t].y, batch->places[t].z};
}

INLINE Sums load_sums(const Batch *batch, const size_t t)
{
    const real zero = 0.0f;
    return (Sums){batch->forces[t].x, batch->forces[t].y, batch->forces[t].z,
                  ENERGIES ? batch->lj_energies[t] : zero,
                  ENERGIES ? batch->coulomb_energies[t] : zero};
}

INLINE void store_sums(const Sums sums, Batch *batch, const size_t t)
{
    batch->forces[t] = (Vectors){sums.x, sums.y, sums.z};
    if (ENERGIES)
        batch->lj_energies[t] = sums.lj, batch->coulomb_energies[t] = sums.coulomb;
}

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
        batch->places[t] = (Columns){tile.place.x, tile.place.y, tile.place.z, tile.charge};
        if (kind != PLAIN_TILE || ENERGIES)
            batch->lj[t] = tile.lj;
        if (kind == SPECIAL_TILE)
            batch->details[t] = tile.details;
        store_sums((Sums){0}, batch, t);
    }
}

// Lists are too far apart for the CPU to guess the next. Each row asks for a part of it, because
// the CPU stalls when it is asked for more cache lines than it can wait for at once.
INLINE void fetch_part(const uint cluster, const uint row, __global const List *lists,
                       const Memory m)
{
    const List list = lists[cluster];
    const uint part = FETCHED_ENTRIES / CLUSTER, first = row * part;
#if !PORTABLE && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    // PoCL ignores OpenCL's own prefetch. This one is harmless past the end of a buffer.
#pragma unroll
    for (uint entry = 0; entry < part; entry += LIST_BLOCK)
        __builtin_prefetch(m.pool + list.entries + first + entry);
    __builtin_prefetch(m.details + list.details);
    __builtin_prefetch(m.searched + cluster * CLUSTER + row);
#else
    if (first < list.end)
        prefetch(m.pool + list.entries + first, (size_t)min(part, list.end - first));
    prefetch(m.details + list.details, (size_t)1);
#endif
}

INLINE void meet_tiles(const TileKind kind, const size_t begin, const size_t end, const uint row,
                       const Atom atom, Ahead *ahead, Batch *batch, const Constants *k,
                       const Tables tables, Sums *on_i, Virial *virial)
{
    for (size_t t = begin; t < end; t++) {
        const Pair pair = ahead->pair;
        ahead->pair = pair_at(ahead->then_r2, 1.0f);
        ahead->then_r2 = squared_distance(atom, place_of(batch, t + 2));

        Tile tile = {place_of(batch, t), batch->places[t].w};
        if (kind != PLAIN_TILE || ENERGIES)
            tile.lj = batch->lj[t];
#if CAN_SHARE_COEFFICIENTS
        if (kind != PLAIN_TILE) {
            const Vectors c = batch->coefficients[t];
            tile.lj = (Columns){c.x, c.y, c.z, tile.lj.w};
        }
#endif
        if (kind == SPECIAL_TILE)
            tile.details = batch->details[t];
        Sums on_j = load_sums(batch, t);
        interact_at(pair, kind, row, atom, &tile, k, tables, on_i, &on_j, virial);
        store_sums(on_j, batch, t);
    }
}

INLINE void find_coefficients(const Atom atom, const uint end, Batch *batch, const Constants *k,
                              const Tables tables)
{
#if CAN_SHARE_COEFFICIENTS
    for (size_t t = 0; t < end; t++) {
        const Coefficients c = LJ_PARAMETERS(atom.lj, batch->lj[t], k, tables.lj);
        batch->coefficients[t] = (Vectors){c.c6, c.c12, c.grid_c6};
    }
#endif
}

// A bit for each atom of the cluster that has the type of the one in `row`.
INLINE uint rows_like(const uint row, const Atom atoms[CLUSTER])
{
    uint rows = 0;
#pragma unroll
    for (uint other = 0; other < CLUSTER; other++)
        rows |= (uint)(as_uint(atoms[other].lj.z) == as_uint(atoms[row].lj.z)) << other;
    return rows;
}

INLINE uint last_of(const uint rows)
{
    return 31 - clz(rows);
}

// One atom of the cluster against all the tiles.
INLINE void meet_batch(const uint cluster, const uint row, const Atom atom, const uint lj_end,
                       Batch *batch, const Constants *k, const Tables tables, const Memory m,
                       Virial *virial)
{
    const uint slot = cluster * CLUSTER + row, special_end = batch->special_end;
    Ahead ahead = {pair_at(squared_distance(atom, place_of(batch, 0)), 1.0f),
                   squared_distance(atom, place_of(batch, 1))};
    Sums sum = {0};
    meet_tiles(SPECIAL_TILE, 0, special_end, row, atom, &ahead, batch, k, tables, &sum, virial);
    meet_tiles(LJ_TILE, special_end, lj_end, row, atom, &ahead, batch, k, tables, &sum, virial);
    meet_tiles(PLAIN_TILE, lj_end, batch->end, row, atom, &ahead, batch, k, tables, &sum, virial);

    m.forces[slot] += sum_lanes((Columns){sum.x, sum.y, sum.z, 0.0f});
    if (ENERGIES)
        m.energies[slot] += sum_lanes((Columns){sum.lj, sum.coulomb, 0.0f, 0.0f});
}

INLINE void scatter_tiles(const Batch *batch, const List list, const Memory m)
{
    for (uint t = 0; t < batch->end; t++) {
        const Sums sums = load_sums(batch, t);
        uint index[LANES];
        load_index(index, m, list, batch->first + t * LANES);
        scatter_add(m.forces, index, (Columns){sums.x, sums.y, sums.z, 0.0f});
        if (ENERGIES)
            scatter_add(m.energies, index, (Columns){sums.lj, sums.coulomb, 0.0f, 0.0f});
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
        const uint next = min(c + 1, share.end_cluster - 1);
        const List list = lists[c];
        Atom atoms[CLUSTER];
        uint filled = 0; // A bit for each row that is not padding.
        for (uint row = 0; row < CLUSTER; row++) {
            atoms[row] = load_atom(box, list, c * CLUSTER + row, slots, searched, slot_lj);
            filled |= (uint)(tags[c * CLUSTER + row] != PADDING_TAG) << row;
        }
        Virial v = {0};
        Batch batch;
        for (batch.first = 0; batch.first < list.end; batch.first += MOST_TILES * LANES) {
            batch.special_end = tiles_before(list.special_end, batch.first);
            batch.lj_end = tiles_before(SKIP_LJ ? list.lj_end : list.end, batch.first);
            batch.end = tiles_before(list.end, batch.first);
            gather_tiles(SPECIAL_TILE, 0, batch.special_end, &batch, box, list, m);
            gather_tiles(LJ_TILE, batch.special_end, batch.lj_end, &batch, box, list, m);
            gather_tiles(PLAIN_TILE, batch.lj_end, batch.end, &batch, box, list, m);
            batch.places[batch.end] = batch.places[batch.end + 1] = batch.places[0];
            // Type by type: in water that leaves a quarter of the look-ups of coefficients.
            for (uint waiting = filled; waiting;) {
                const uint leader = last_of(waiting);
                const bool has_lj = !SKIP_LJ || (tags[c * CLUSTER + leader] & 1);
                const uint lj_end = has_lj ? batch.lj_end : batch.special_end;
                find_coefficients(atoms[leader], lj_end, &batch, &k, tables);
                for (uint rows = rows_like(leader, atoms); rows &= waiting;) {
                    const uint row = last_of(rows);
                    fetch_part(next, row, lists, m);
                    meet_batch(c, row, atoms[row], lj_end, &batch, &k, tables, m, &v);
                    waiting ^= 1u << row;
                }
            }
            scatter_tiles(&batch, list, m);
        }
        if (ENERGIES) {
            vstore3(-0.5f * sum_lanes((Columns){v.xx, v.yy, v.zz, 0.0f}).xyz, 2 * c, virials);
            vstore3(-0.5f * sum_lanes((Columns){v.xy, v.yz, v.zx, 0.0f}).xyz, 2 * c + 1, virials);
        }
    }
}
