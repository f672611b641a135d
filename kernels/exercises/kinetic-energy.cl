// One work-item runs for each atom. atoms[i].xyz is its velocity, and atoms[i].w its mass.

__kernel void kinetic_energy(__global const float4 *atoms, __global float *energies)
{
    // Your code: find this work-item's atom, and store its energy.
}
