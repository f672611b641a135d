// Copies the entries that are now within `prune_radius` from the searched lists into shorter ones.
// A search with a wide buffer stays valid for many steps, and pruning it is far cheaper than
// searching again. The kernel is launched at every step, and returns at once unless it is due.
#include "common/status.clh"
#include "pairlist/votes.clh"

INLINE void load_entries(uint index[LANES], __global const uint *restrict from, const uint first,
                         const uint end)
{
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        index[lane] = from[min(first + lane, end - 1)];
}

INLINE void keep_near(const Box box, const List list, const float radius2,
                      const float3 own[CLUSTER], __global const float4 *restrict slots,
                      __global const uint *restrict from, const uint begin, const uint end,
                      __global uint *restrict to, SHARED uint *ballot, uint *kept)
{
    uint next[LANES];
    load_entries(next, from, begin + get_local_id(0) * LANES, end);
    for (uint first = begin; first < end; first += TEAM * LANES) {
        const uint k = first + get_local_id(0) * LANES;
        uint index[LANES];
        int near[LANES];
        store_lanes(load_lanes(next), index);
        load_entries(next, from, k + TEAM * LANES, end); // Early: a fifth faster on an H200.
        const real r2 = nearest2(locate(box, list, gather(slots, index)), own);
        store_lanes((r2 < radius2) & (k + LANE_NUMBERS < end), near);
#pragma unroll
        for (int lane = 0; lane < LANES; lane++)
            append_in_order(ballot, to, 1, kept, near[lane] & 1, index[lane]);
    }
}

TEAM_KERNEL void prune(const Grid grid, const Box box, const float prune_radius,
                       __global const uint4 *restrict slots,
                       __global const uint4 *restrict searched, __global const List *restrict lists,
                       __global const uint *restrict pool, __global List *restrict pruned_lists,
                       __global uint *restrict pruned_pool, __global uint4 *restrict pruned_at,
                       __global Status *status)
{
    SHARED uint ballot;
    if (status->prune_step != status->moved_step || status->expired)
        return;
    const uint member = get_local_id(0), clusters = status->part_start[ALL_PARTS];
    const uint each = (clusters + get_num_groups(0) - 1) / get_num_groups(0);
    const uint begin = get_group_id(0) * each, end = min(begin + each, clusters);
    const float radius2 = prune_radius * prune_radius;
    if (member == 0)
        ballot = 0;
    team_barrier();
    for (uint cluster = begin; cluster < end; cluster++) {
        const uint first = cluster * CLUSTER;
        List list = lists[cluster];
        __global const uint *from = pool + list.entries;
        __global uint *to = pruned_pool + list.entries;
        float3 own[CLUSTER];
#pragma unroll
        for (int i = 0; i < CLUSTER; i++)
            own[i] = locate_own(box, list, slots[first + i], searched[first + i]);
        for (uint i = member; i < CLUSTER; i += TEAM)
            pruned_at[first + i] = slots[first + i];

        // Special entries are few, and all stay, so that their details still line up.
        for (uint k = member; k < list.special_end; k += TEAM)
            to[k] = from[k];
        __global const float4 *places = (__global const float4 *)slots;
        uint kept = list.special_end;
        keep_near(box, list, radius2, own, places, from, kept, list.lj_end, to, &ballot, &kept);
        const uint lj_end = kept;
        keep_near(box, list, radius2, own, places, from, list.lj_end, list.end, to, &ballot, &kept);

        list.lj_end = lj_end;
        list.end = kept;
        pad_list(to, list.end, grid.spare_slot);
        if (member == 0)
            pruned_lists[cluster] = list;
        team_barrier();
    }
}
