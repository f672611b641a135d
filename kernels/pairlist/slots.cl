// Before and after a cluster kernel: between atoms in input order and sorted slots.
#include "common/box.clh"
#include "common/status.clh"
#include "pairlist/grid.clh"
#include "pairlist/shares.clh"

__kernel void place(const uint atoms, __global const uint *restrict positions,
                    __global const float *restrict charges, __global const uint *restrict atom_slot,
                    __global uint4 *restrict slots)
{
    const uint atom = get_global_id(0);
    if (atom < atoms)
        slots[atom_slot[atom]] = (uint4)(positions[3 * atom], positions[3 * atom + 1],
                                         positions[3 * atom + 2], as_uint(charges[atom]));
}

// As `place`, for a buffered list. While no atom has moved half a buffer, no two can have closed
// a whole one, so no pair is missing. The limits are those distances, squared.
__kernel void place_and_check(const uint atoms, __global const uint *restrict positions,
                              __global const float *restrict charges,
                              __global const uint *restrict atom_slot,
                              __global uint4 *restrict slots, const Box box,
                              __global const uint4 *restrict searched, const float search_limit,
                              __global const uint4 *restrict pruned_at, const float prune_limit,
                              __global Status *status)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    const uint slot = atom_slot[atom];
    const uint3 position =
        (uint3)(positions[3 * atom], positions[3 * atom + 1], positions[3 * atom + 2]);
    slots[slot] = (uint4)(position, as_uint(charges[atom]));
    if (squared(separation(box, position, searched[slot].xyz)) > search_limit)
        atomic_or(&status->expired, 1);
    if (squared(separation(box, position, pruned_at[slot].xyz)) > prune_limit)
        atomic_or(&status->prune_due, 1);
}

// Adds up what the shares hold for a slot, and leaves zeros for the next evaluation.
static inline float4 take(__global float4 *restrict sums, const uint slot,
                          __global const Share *restrict shares, const uint count,
                          const uint stride)
{
    float4 total = 0.0f;
    for (uint n = 0; n < count; n++, sums += stride)
        if (count == 1 || (slot >= shares[n].first_slot && slot < shares[n].end_slot) ||
            slot < shares[n].wrapped_end) {
            total += sums[slot];
            sums[slot] = 0.0f;
        }
    return total;
}

// Runs over slots, not atoms, so that it reads the shares' buffers in order.
__kernel void collect(const uint first_slot, const uint end_slot,
                      __global const uint *restrict tags, __global const Share *restrict shares,
                      const uint share_count, const uint stride,
                      __global float4 *restrict slot_forces, __global float *restrict forces,
                      __global float4 *restrict slot_energies, __global float *restrict energies,
                      __global Status *status)
{
    const uint slot = first_slot + get_global_id(0);
    if (status->expired || slot >= min(end_slot, status->part_start[ALL_PARTS] * CLUSTER))
        return;
    if (slot == 0) {
        status->prune_due = 0;
        status->forces_step = status->moved_step;
    }
    const float4 force = take(slot_forces, slot, shares, share_count, stride);
    const float4 energy =
        energies ? take(slot_energies, slot, shares, share_count, stride) : (float4)0.0f;
    if (tags[slot] == PADDING_TAG)
        return;
    const uint atom = tags[slot] / 2;
    forces[3 * atom] = force.x, forces[3 * atom + 1] = force.y, forces[3 * atom + 2] = force.z;
    if (energies) // Each atom of a pair gets half.
        energies[2 * atom] = 0.5f * energy.x, energies[2 * atom + 1] = 0.5f * energy.y;
}
