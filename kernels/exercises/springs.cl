// The kernel that the host exercises launch: one time step of masses on springs.
// state[i] is a position and a velocity. The check chooses STIFFNESS.

#ifndef STIFFNESS
#define STIFFNESS 1.0f
#endif
#define DT 0.05f

__kernel void advance(__global float2 *state)
{
    const size_t i = get_global_id(0);
    const float velocity = state[i].y - DT * STIFFNESS * state[i].x;
    state[i] = (float2)(state[i].x + DT * velocity, velocity);
}
