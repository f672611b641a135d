// Before and after a cluster kernel: between atoms in input order and sorted slots.
#include "common/fixed_point.clh"
#include "pairlist/grid.clh"
#include "pairlist/slots.clh"

__kernel void place(const uint atoms, __global const uint *restrict positions,
                    __global const float *restrict charges, __global const uint *restrict atom_slot,
                    __global uint4 *restrict slots)
{
    const uint atom = get_global_id(0);
    if (atom < atoms)
        slots[atom_slot[atom]] = (uint4)(positions[3 * atom], positions[3 * atom + 1],
                                         positions[3 * atom + 2], as_uint(charges[atom]));
}

// As `place`, for a buffered list.
__kernel void place_and_check(const uint atoms, __global const uint *positions,
                              __global const float *charges, __global const uint *atom_slot,
                              __global uint4 *slots, __global const uint4 *searched,
                              __global const uint4 *pruned_at, const Box box, const Limits limits,
                              __global Status *status)
{
    const uint atom = get_global_id(0);
    if (atom >= atoms)
        return;
    const uint slot = atom_slot[atom];
    const uint3 position = vload3(atom, positions);
    slots[slot] = (uint4)(position, as_uint(charges[atom]));
    check_move(position, searched[slot], pruned_at[slot], box, limits, status->moved_step, status);
}

// Runs over slots, not atoms, so that it reads the shares' buffers in order.
__kernel void collect(const uint first_slot, const uint end_slot,
                      __global const uint *restrict tags, __global const Share *restrict shares,
                      const uint share_count, const uint stride,
                      __global float4 *restrict slot_forces, __global float *restrict forces,
                      __global float4 *restrict slot_energies, __global float *restrict energies,
                      __global long *wide_sums, __global int *split_sums,
                      const float units_per_step, __global const Status *restrict status)
{
    const uint slot = first_slot + get_global_id(0);
    if (status->expired || slot >= min(end_slot, status->part_start[ALL_PARTS] * CLUSTER))
        return;
    const uint tag = tags[slot];
    float4 force = take(slot_forces, slot, shares, share_count, stride);
    float4 energy =
        energies ? take(slot_energies, slot, shares, share_count, stride) : (float4)0.0f;
    if (wide_sums || split_sums) {
        long steps[3];
        take_steps(wide_sums, split_sums, slot, stride, 0, 3, steps);
        force.xyz += units_per_step * (float3)(steps[0], steps[1], steps[2]);
        if (energies) {
            take_steps(wide_sums, split_sums, slot, stride, 3, 2, steps);
            energy.xy += units_per_step * (float2)(steps[0], steps[1]);
        }
    }
    if (tag == PADDING_TAG)
        return;
    const uint atom = tag / 2;
    forces[3 * atom] = force.x, forces[3 * atom + 1] = force.y, forces[3 * atom + 2] = force.z;
    if (energies) // Each atom of a pair gets half.
        energies[2 * atom] = 0.5f * energy.x, energies[2 * atom + 1] = 0.5f * energy.y;
}
