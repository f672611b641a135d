// Moves n particles for some steps. Those with an even index follow one law, and those with an
// odd index another. The launch is n work-items, in work-groups of 64. n is a multiple of 128.

__kernel void relax(const uint n, const uint steps, const float dt, __global const float *start,
                    __global float *end)
{
    const uint me = get_global_id(0);
    // The first half of the work-items take the even particles, and the rest the odd ones.
    const uint i = me < n / 2 ? 2 * me : 2 * (me - n / 2) + 1;

    float x = start[i];
    if (i % 2 == 0) {
        for (uint step = 0; step < steps; step++)
            x += dt * cos(x);
    } else {
        for (uint step = 0; step < steps; step++)
            x -= dt * x * x;
    }
    end[i] = x;
}
