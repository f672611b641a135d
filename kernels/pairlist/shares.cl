// Deals the clusters out in consecutive shares of equal work. A fixed deal, rather than a queue
// of work, keeps the order of additions, and so every bit of the result, the same from run to run.
#include "common/status.clh"
#include "pairlist/shares.clh"
#include "pairlist/team.clh"

#define CLUSTER_COST 24 // Loading and storing a cluster takes about as long as this many entries.

static inline uint layer_of(const Grid grid, __global const uint4 *slots, const uint cluster)
{
    return mul_hi(slots[cluster * CLUSTER].z, grid.layers);
}

// One work-item for each part. Lists reach at most `layers_above` layers up, and never down.
__kernel void deal_shares(const Grid grid, const uint layers_above, __global const uint4 *slots,
                          __global const uint *column_start, __global const List *lists,
                          __global const Status *status, __global Share *shares,
                          const uint shares_per_part)
{
    const uint part = get_global_id(0), count = shares_per_part;
    ulong total = 0, dealt = 0;
    for (uint cluster = status->part_start[part]; cluster < status->part_start[part + 1]; cluster++)
        total += lists[cluster].end + CLUSTER_COST;

    uint cluster = status->part_start[part];
    for (uint n = 0; n < count; n++) {
        Share share = {cluster, cluster, 0, 0, 0};
        while (dealt * count < total * (n + 1))
            dealt += lists[cluster++].end + CLUSTER_COST;
        share.end_cluster = cluster;
        if (share.end_cluster > share.first_cluster) {
            const uint bottom = layer_of(grid, slots, share.first_cluster);
            const uint top = layer_of(grid, slots, cluster - 1) + layers_above + 1;
            share.first_slot = column_start[bottom * grid.rows];
            share.end_slot = column_start[min(top, grid.layers) * grid.rows];
            if (top > grid.layers)
                share.wrapped_end = column_start[min(top - grid.layers, bottom) * grid.rows];
        }
        shares[part * count + n] = share;
    }
}
