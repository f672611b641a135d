// Builds each cluster's list (list.clh) from the sorted slots.
//
// A cluster takes room for all its candidates from one pool, laid out as
//     details ... <- special | LJ -> ... <- plain
// and then closes the gap between the last two. If the pool runs out, status->pool_used says how
// much is needed, and the host searches again.
#include "common/status.clh"
#include "pairlist/team.clh"
#include "pairlist/window.clh"

// The partners of atom n are partners[start[n]] up to partners[start[n + 1]], in rising order.
typedef struct {
    uint begin[CLUSTER], end[CLUSTER];
    uint lowest[CLUSTER], span[CLUSTER]; // A quick filter: all partners are in this range.
    uint count;
} Exclusions;

INLINE void load_exclusions(Exclusions *e, __global const uint *tags, __global const uint *start,
                            __global const uint *partners)
{
    e->count = 0;
#pragma unroll
    for (int i = 0; i < CLUSTER; i++) {
        const bool padding = tags[i] == PADDING_TAG;
        e->begin[i] = padding ? 0 : start[tags[i] / 2];
        e->end[i] = padding ? 0 : start[tags[i] / 2 + 1];
        const bool some = e->end[i] > e->begin[i];
        e->lowest[i] = some ? partners[e->begin[i]] : 0;
        e->span[i] = some ? partners[e->end[i] - 1] + 1 - e->lowest[i] : 0;
        e->count += e->end[i] - e->begin[i];
    }
}

INLINE flag maybe_excluded(const Exclusions *e, const word atom)
{
    flag maybe = 0;
#pragma unroll
    for (int i = 0; i < CLUSTER; i++)
        maybe |= atom - e->lowest[i] < e->span[i];
    return maybe;
}

INLINE uint excluded_bits(const Exclusions *e, __global const uint *partners, const uint atom)
{
    uint bits = 0;
#pragma unroll
    for (int i = 0; i < CLUSTER; i++)
        if (atom - e->lowest[i] < e->span[i])
            for (uint k = e->begin[i]; k < e->end[i]; k++)
                bits |= partners[k] == atom ? EXCLUDED_BIT(i) : 0;
    return bits;
}

// The fraction of a box vector from the centre to a position, without wrapping.
INLINE real fraction(const real position, const uint centre, const float image)
{
    return to_real(as_signed((as_word(position) >> 1) - (centre >> 1))) * (2.0f / WHOLE_BOX) +
           image;
}

INLINE word quarter_bits(const int axis, const real fraction)
{
    return ((to_word(4.0f * fraction + 16.5f) - 16u) & 31u) << QUARTERS_SHIFT(axis);
}

enum { OUT_OF_RANGE = 0, PLAIN = 1, LJ = 2, DOUBTFUL = 4 };

TEAM_KERNEL void search(const Grid grid, const Box box, const Range range,
                        __global const uint *restrict column_start,
                        __global const uint *restrict bin_start,
                        __global const uint4 *restrict slots, __global const uint *restrict tags,
                        __global const uint *restrict exclusion_start,
                        __global const uint *restrict partners, __global List *restrict lists,
                        __global uint *restrict pool, const uint pool_blocks,
                        __global Status *status)
{
    SHARED uint candidates, block, specials, with_lj, plains;
    const uint cluster = get_group_id(0), member = get_local_id(0), first = cluster * CLUSTER;
    if (cluster >= status->part_start[ALL_PARTS])
        return;
    if (member == 0)
        candidates = specials = with_lj = plains = 0;
    team_barrier();

    uint3 low = slots[first].xyz, high = low;
    for (int i = 1; i < CLUSTER; i++) {
        low = min(low, slots[first + i].xyz);
        high = max(high, slots[first + i].xyz);
    }
    const uint3 centre = high - (high - low) / 2;
    const Window window = window_around(grid, range, first, low, high);
    float3 own[CLUSTER];
#pragma unroll
    for (int i = 0; i < CLUSTER; i++)
        own[i] = separation(box, slots[first + i].xyz, centre);
    Exclusions exclusions;
    load_exclusions(&exclusions, tags + first, exclusion_start, partners);

    // Past this much of a box vector, an atom could wrap around to another image.
    const float3 safe = 0.499f - (float3)(range.drift[0], range.drift[1], range.drift[2]);
    const float3 furthest =
        (window.high - window.low) / 2 + (float3)(range.reach[0], range.reach[1], range.reach[2]);
    const bool wraps = furthest.x > safe.x || furthest.y > safe.y || furthest.z > safe.z;

    for (int k = member; k < window.runs; k += TEAM) {
        const Run run = run_of(grid, box, range, window, k, column_start, bin_start);
        claim(&candidates, run.end - run.begin);
    }
    team_barrier();
    const uint most_special = wraps ? candidates : min(candidates, CLUSTER + exclusions.count);
    const uint blocks = (2 * most_special + candidates) / LIST_BLOCK + 2;
    if (member == 0)
        block = atomic_add(&status->pool_used, blocks);
    team_barrier();
    if (block + blocks > pool_blocks)
        return;
    __global uint *const middle = pool + block * LIST_BLOCK + 2 * most_special;
    __global uint *const last = pool + (block + blocks) * LIST_BLOCK - 1;

    const float radius2 = range.radius * range.radius;
    for (int k = 0; k < window.runs; k++) {
        const Run run = run_of(grid, box, range, window, k, column_start, bin_start);
        const uint own_end = run.own ? first + CLUSTER : 0;
        for (uint j = run.begin + member * LANES; j < run.end; j += TEAM * LANES) {
            uint index[LANES], kinds[LANES], quarters[LANES];
#pragma unroll
            for (int lane = 0; lane < LANES; lane++)
                index[lane] = lane;
            const Columns slot = gather((__global const float4 *)slots + j, index);
            const real a = fraction(slot.x, centre.x, run.image.x);
            const real b = fraction(slot.y, centre.y, run.image.y);
            const real c = fraction(slot.z, centre.z, run.image.z);
            const Vectors there = in_nm(box, a * WHOLE_BOX, b * WHOLE_BOX, c * WHOLE_BOX);
            const flag near = (nearest2(there, own) < radius2) & (j + LANE_NUMBERS < run.end);

            const word tag = load_lanes(tags + j);
            flag doubtful = maybe_excluded(&exclusions, tag >> 1) | (j + LANE_NUMBERS < own_end);
            word place = 0;
            if (wraps) {
                const flag far = (fabs(a) > safe.x) | (fabs(b) > safe.y) | (fabs(c) > safe.z);
                place = far ? quarter_bits(0, a) | quarter_bits(1, b) | quarter_bits(2, c) : place;
                doubtful |= far;
            }
            const word kind = PLAIN + (tag & 1u) + (doubtful ? (word)DOUBTFUL : (word)0);
            store_lanes(near ? kind : (word)OUT_OF_RANGE, kinds);
            store_lanes(place, quarters);

            for (int lane = 0; lane < LANES; lane++) {
                const uint entry = j + lane;
                if (kinds[lane] & DOUBTFUL) {
                    uint details =
                        quarters[lane] | excluded_bits(&exclusions, partners, tags[entry] / 2);
                    if (entry < own_end) // Pair it with the atoms before it only.
                        details |= 0xffu & ~(SKIP_BIT(entry - first) - 1);
                    if (details) {
                        __global uint *const to = middle - 1 - claim(&specials, 1);
                        *to = entry;
                        *(to - most_special) = details;
                        continue;
                    }
                }
                append(middle, 1, &with_lj, kinds[lane] & LJ, entry);
                append(last, -1, &plains, kinds[lane] & PLAIN, entry);
            }
        }
    }
    team_barrier();

    const uint gap = (uint)(last + 1 - middle) - with_lj - plains;
    for (uint k = member; k < min(gap, plains); k += TEAM)
        middle[with_lj + k] = *(last - k);
    team_barrier();
    const uint entries = (uint)(middle - pool) - specials, end = specials + with_lj + plains;
    pad_list(pool + entries, end, grid.spare_slot);
    if (member == 0)
        lists[cluster] = (List){{centre.x, centre.y, centre.z},
                                entries,
                                entries - most_special,
                                specials,
                                specials + with_lj,
                                end};
}
