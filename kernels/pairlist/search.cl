// Builds each cluster's list (list.clh) from the sorted slots. One team (team.clh) builds one list.
//
// The steps are numbered below. window.clh finds the slots that can be in range, candidates.clh
// tests them, and room.clh files those that pass.
#include "common/status.clh"
#include "pairlist/candidates.clh"
#include "pairlist/room.clh"

// Tests the candidates of one run, and adds those in range to their section of the list.
INLINE void file_run(const Run run, SHARED const Home *home, SHARED const Exclusions *exclusions,
                     const Box box, const float radius, __global const uint4 *slots,
                     __global const uint *tags, __global const uint *partners, const Room room,
                     SHARED uint *ballot, Lengths *lengths)
{
    for (uint first = run.begin; first < run.end; first += TEAM * LANES) {
        const uint j = min(first + (uint)get_local_id(0) * LANES, run.end);
        uint kinds[LANES], places[LANES];
        classify(home, exclusions, box, radius, run, j, slots, tags, kinds, places);
        for (int lane = 0; lane < LANES; lane++) {
            const uint slot = j + lane, kind = kinds[lane];
            uint details = 0;
            if (kind & DOUBTFUL)
                details = details_of(home, exclusions, run, slot, places[lane], tags, partners);
            add_entry(room, ballot, lengths, slot, details, kind & LJ, kind & PLAIN);
        }
    }
}

TEAM_KERNEL void search(const Grid grid, const Box box, const Range range,
                        __global const uint *restrict column_start,
                        __global const uint *restrict bin_start,
                        __global const uint4 *restrict slots, __global const uint *restrict tags,
                        __global const uint *restrict exclusion_start,
                        __global const uint *restrict partners, __global List *restrict lists,
                        __global uint *restrict pool, const uint pool_blocks,
                        __global Status *status)
{
    SHARED uint candidates, first_block, ballot;
    SHARED Run runs[TEAM];
    // In every member's registers these two made the search 1.8 times as slow on an H200.
    SHARED Home home;
    SHARED Exclusions exclusions;
    const uint cluster = get_group_id(0), member = get_local_id(0);
    if (cluster >= status->part_start[ALL_PARTS])
        return;
    if (member == 0)
        candidates = ballot = 0;

    // 1. Look at the cluster itself: where its atoms are, and which atoms they exclude.
    if (member == 0)
        load_home(&home, grid, box, range, slots, cluster * CLUSTER);
    load_exclusions(&exclusions, tags + cluster * CLUSTER, exclusion_start, partners);
    team_barrier();

    // 2. Count the candidates: the slots in those parts of nearby columns that can be in range.
    for (int k = member; k < home.window.runs; k += TEAM) {
        const Run run = run_of(grid, box, range, home.window, k, column_start, bin_start);
        claim(&candidates, run.end - run.begin);
    }
    team_barrier();

    // 3. Take room for them all from the pool. If that runs out, status->pool_used says how much
    // is needed, and the host searches again with a larger pool. Until then no kernel uses a list.
    const uint most_special =
        home.reaches_unsafe ? candidates : min(candidates, CLUSTER + count_partners(&exclusions));
    const uint blocks = blocks_needed(candidates, most_special);
    if (member == 0) {
        first_block = atomic_add(&status->pool_used, blocks);
        if (first_block + blocks > pool_blocks)
            status->expired = 1;
    }
    team_barrier();
    if (first_block + blocks > pool_blocks)
        return;
    const Room room = room_at(pool, first_block, blocks, most_special);

    // 4. Test the candidates. Each member works out one run, and then all take the runs in turn.
    Lengths lengths = {0};
    for (int first = 0; first < home.window.runs; first += TEAM) {
        const int count = min(home.window.runs - first, TEAM), k = first + member % count;
        runs[member] = run_of(grid, box, range, home.window, k, column_start, bin_start);
        team_barrier();
        for (int n = 0; n < count; n++)
            file_run(runs[n], &home, &exclusions, box, range.radius, slots, tags, partners, room,
                     &ballot, &lengths);
        team_barrier();
    }

    // 5. Join the sections, pad the list to whole blocks, and say where it is.
    close_gap(room, lengths);
    team_barrier();
    const List list = finished_list(room, lengths, pool, home.centre);
    pad_list(pool + list.entries, list.end, grid.spare_slot);
    if (member == 0)
        lists[cluster] = list;
}
