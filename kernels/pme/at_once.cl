// All seven steps of PME (mesh.clh) in one launch, for a small grid on one of NVIDIA's GPUs.
// The steps are the kernels of these two files, whose work-groups must be of one size.
#include "pme/gpu_atoms.cl"
#include "pme/convolve.cl"

#include "common/all_groups.clh"

#if ALL_GROUPS_CAN_MEET && PME_LOCAL && GROUP_ITEMS == PME_LINES * PME_TEAM

#define FOR_MY_ATOMS(first_batch)                                                                  \
    for (uint first_batch = 0; (first_batch + (uint)get_group_id(0)) * PME_ATOMS < atoms;          \
         first_batch += get_num_groups(0))

__kernel ONE_BATCH void pme_at_once(
    const uint atoms, const Mesh mesh, const uint shift, const Box box, const float beta,
    const float strength, const uint dispersion, const float counts_per_charge,
    const float charge_per_count, __global const uint *positions, __global const float *charges,
    __global const float2 *roots_a, __global const float2 *roots_b, __global const float2 *roots_c,
    __global const float2 *waves_a, __global const float4 *waves_bc, __global int *counts,
    __global int *remainders, __global float *re, __global float *im, __global float *grid,
    __global float *sums, __global float *forces, __global uint *arrivals, __local Complex *scratch)
{
    FOR_MY_ATOMS(batch) {
        spread(batch, atoms, mesh, shift, counts_per_charge, positions, charges, counts,
               remainders);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    wait_for_all_groups(arrivals);
    to_waves(mesh, roots_c, counts, remainders, grid, re, im, scratch);
    wait_for_all_groups(arrivals);
    transform_b(mesh, roots_b, re, im, scratch);
    wait_for_all_groups(arrivals);
    solve(mesh, box, beta, strength, dispersion, charge_per_count, roots_a, waves_a, waves_bc,
          (__global float4 *)re, (__global float4 *)im, sums, scratch);
    wait_for_all_groups(arrivals);
    transform_b(mesh, roots_b, re, im, scratch);
    wait_for_all_groups(arrivals);
    from_waves(mesh, roots_c, re, im, grid, scratch);
    wait_for_all_groups(arrivals);
    FOR_MY_ATOMS(batch) {
        gather_forces(batch, atoms, mesh, shift, box, positions, charges, grid, forces);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

#endif
