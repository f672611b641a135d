// A counting sort of the atoms into slots (grid.clh). The kernels run in the order written.
// Each column has `bins + 1` entries in `bin_count` and `bin_start`; the last start is its size.
#include "common/status.clh"
#include "pairlist/team.clh"

#include "common/all_groups.clh"

static inline uint column_of(const Grid grid, const uint3 position)
{
    return mul_hi(position.z, grid.layers) * grid.rows + mul_hi(position.y, grid.rows);
}

static inline uint bin_of(const Grid grid, const uint3 position)
{
    return column_of(grid, position) * (grid.bins + 1) + mul_hi(position.x, grid.bins);
}

__kernel void count_bins(const Grid grid, __global const uint *positions, __global uint *bin_count,
                         __global uint *arrival)
{
    const uint atom = get_global_id(0);
    if (atom < grid.atoms)
        arrival[atom] = atomic_inc(&bin_count[bin_of(grid, vload3(atom, positions))]);
}

// A team takes a column, and each member a stretch of its bins. Also clears the counts for the
// next sort.
TEAM_KERNEL void start_bins(const Grid grid, __global uint *restrict bin_count,
                            __global uint *restrict bin_start)
{
    SHARED uint in_stretch[TEAM];
    const uint member = get_local_id(0), bins = grid.bins + 1, each = (bins + TEAM - 1) / TEAM;
    const uint origin = get_group_id(0) * bins;
    const uint begin = origin + min(member * each, bins), end = min(begin + each, origin + bins);
    uint total = 0;
    for (uint bin = begin; bin < end; bin++)
        total += bin_count[bin];
    in_stretch[member] = total;
    team_barrier();

    total = 0;
    for (uint before = 0; before < member; before++)
        total += in_stretch[before];
    for (uint bin = begin; bin < end; bin++) {
        bin_start[bin] = total;
        total += bin_count[bin];
        bin_count[bin] = 0;
    }
}

static inline uint padded_size(const Grid grid, __global const uint *bin_start, const uint column)
{
    return (bin_start[column * (grid.bins + 1) + grid.bins] + CLUSTER - 1) / CLUSTER * CLUSTER;
}

// A single team lays the columns end to end. Each member takes a stretch of them.
TEAM_KERNEL void start_columns(const Grid grid, __global const uint *restrict bin_start,
                               __global uint *restrict column_start, __global Status *status)
{
    SHARED uint in_stretch[TEAM];
    const uint member = get_local_id(0), columns = grid.layers * grid.rows;
    const uint each = (columns + TEAM - 1) / TEAM;
    const uint begin = min(member * each, columns), end = min(begin + each, columns);
    uint total = 0;
#pragma unroll 4
    for (uint column = begin; column < end; column++)
        total += padded_size(grid, bin_start, column);
    in_stretch[member] = total;
    team_barrier();

    total = 0;
    for (uint before = 0; before < member; before++)
        total += in_stretch[before];
#pragma unroll 4
    for (uint column = begin; column < end; column++) {
        if (column == grid.local_layers * grid.rows)
            status->part_start[NON_LOCAL] = total / CLUSTER;
        column_start[column] = total;
        total += padded_size(grid, bin_start, column);
    }
    if (member == TEAM - 1) {
        column_start[columns] = total;
        if (grid.local_layers == grid.layers)
            status->part_start[NON_LOCAL] = total / CLUSTER;
        status->part_start[ALL_PARTS] = total / CLUSTER;
        status->pool_used = 0;
        status->prune_step = status->moved_step;
        status->expired = 0;
    }
}

__kernel void fill_bins(const Grid grid, __global const uint *positions,
                        __global const uint *column_start, __global const uint *bin_start,
                        __global const uint *arrival, __global uint2 *binned)
{
    const uint atom = get_global_id(0);
    if (atom >= grid.atoms)
        return;
    const uint3 position = vload3(atom, positions);
    const uint first = column_start[column_of(grid, position)] + bin_start[bin_of(grid, position)];
    binned[first + arrival[atom]] = (uint2)(position.x, atom);
}

// Atoms reached their bin in no fixed order. Ranking them there makes the slots reproducible.
__kernel void fill_slots(const Grid grid, __global const uint *positions,
                         __global const float *charges, __global const float4 *atom_lj,
                         __global const uint *atom_tags, __global const uint *column_start,
                         __global const uint *bin_start, __global const uint2 *binned,
                         __global uint *atom_slot, __global uint4 *slots, __global uint4 *searched,
                         __global float4 *slot_lj, __global uint *tags)
{
    const uint atom = get_global_id(0);
    if (atom >= grid.atoms)
        return;
    const uint3 position = vload3(atom, positions);
    const uint column = column_of(grid, position), bin = bin_of(grid, position);
    const uint origin = column_start[column];
    const uint first = origin + bin_start[bin], last = origin + bin_start[bin + 1];
    uint slot = first;
    for (uint k = first; k < last; k++)
        slot += (binned[k].x < position.x) | ((binned[k].x == position.x) & (binned[k].y < atom));

    atom_slot[atom] = slot;
    slots[slot] = searched[slot] = (uint4)(position, as_uint(charges[atom]));
    slot_lj[slot] = atom_lj[atom];
    tags[slot] = atom_tags[atom];

    // The last atom of a column pads its cluster with inert copies of itself.
    if (slot + 1 == origin + bin_start[column * (grid.bins + 1) + grid.bins])
        while (++slot % CLUSTER) {
            slots[slot] = searched[slot] = (uint4)(position, 0);
            slot_lj[slot] = 0.0f;
            tags[slot] = PADDING_TAG;
        }
}

#if ALL_GROUPS_CAN_MEET && TEAM > 1

// All five in one launch, with a work-item for each atom and a team for each column.
TEAM_KERNEL void sort_at_once(const Grid grid, __global const uint *positions,
                              __global const float *charges, __global const float4 *atom_lj,
                              __global const uint *atom_tags, __global uint *bin_count,
                              __global uint *arrival, __global uint *bin_start,
                              __global uint *column_start, __global uint2 *binned,
                              __global uint *atom_slot, __global uint4 *slots,
                              __global uint4 *searched, __global float4 *slot_lj,
                              __global uint *tags, __global Status *status, __global uint *arrivals)
{
    count_bins(grid, positions, bin_count, arrival);
    wait_for_all_groups(arrivals);
    if (get_group_id(0) < grid.layers * grid.rows)
        start_bins(grid, bin_count, bin_start);
    wait_for_all_groups(arrivals);
    if (get_group_id(0) == 0)
        start_columns(grid, bin_start, column_start, status);
    wait_for_all_groups(arrivals);
    fill_bins(grid, positions, column_start, bin_start, arrival, binned);
    wait_for_all_groups(arrivals);
    fill_slots(grid, positions, charges, atom_lj, atom_tags, column_start, bin_start, binned,
               atom_slot, slots, searched, slot_lj, tags);
}

#endif
