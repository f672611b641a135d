// One work-item runs for each atom. atoms[i].xyz is its velocity, and atoms[i].w its mass.

__kernel void kinetic_energy(__global const float4 *atoms, __global float *energies)
{
    const uint i = get_global_id(0);
    const float4 atom = atoms[i];
    energies[i] = 0.5f * atom.w * dot(atom.xyz, atom.xyz);
}
