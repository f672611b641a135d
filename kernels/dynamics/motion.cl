// Velocity Verlet and steepest descent, with one work-item for each body (bodies.clh).
//
// A step is: thermostat, half a kick, drift, new forces, half a kick. `advance` does the last half
// kick of one step together with the start of the next, and `close_step` does it alone when the
// host wants to look at the velocities.
#include "dynamics/rigid.clh"
#include "pairlist/slots.clh"

// No atom of a sane run moves this many nm in one step.
#define FURTHEST_MOVE 0.2f

// The host's copy is in layout.py.
typedef struct {
    float dt;
    float kept, noise; // Langevin's thermostat: exp(-friction dt), and sqrt(kT (1 - kept²)).
    uint seed;
} Step;

static inline uint3 scramble(uint3 x)
{
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

// Mean 0 and variance 1, from the sum of four random bytes. A thermostat needs only those two
// moments, and this needs no logarithm or sine. The same seed, step and atom give the same.
static inline float3 random_vector(const uint seed, const uint step, const uint atom)
{
    const uint3 key = scramble(scramble((uint3)seed) + step);
    const uint3 bits = scramble(scramble(3 * atom + (uint3)(0, 1, 2)) ^ key);
    const uint3 sum = (bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24);
    return (convert_float3(sum) - 510.0f) * (1.0f / 147.80054f);
}

// One body's step. Gives false, and moves nothing, if the run has blown up.
static inline bool take_step(const Body body, const Box box, const Step step, const uint from,
                             const bool closed, __global const float *inverse_masses,
                             __global const float *forces, __global float *velocities,
                             __global uint *positions)
{
    const Triple f = forces_on(body, forces);
    Triple v = {0}, moves = {0};
    FOR_EACH_ATOM(n, body) {
        const uint atom = body.first + n;
        const float w = inverse_masses[atom];
        const float3 half_kick = 0.5f * step.dt * w * f.of[n];
        v.of[n] = vload3(atom, velocities);
        if (!closed)
            v.of[n] += half_kick;
        if (step.kept < 1.0f)
            v.of[n] =
                step.kept * v.of[n] + step.noise * sqrt(w) * random_vector(step.seed, from, atom);
        v.of[n] += half_kick;
        moves.of[n] = step.dt * v.of[n];
    }

    // What would stretch a bond is removed here, so the two half kicks need no RATTLE between them.
    Triple fix = {0};
    bool sane = true;
    if (is_water(body))
        sane = keep_lengths(&fix, moves, body, bonds_of(body, box, positions),
                            vload3(0, inverse_masses + body.first));
    FOR_EACH_ATOM(n, body) {
        moves.of[n] += fix.of[n];
        sane &= squared(moves.of[n]) < FURTHEST_MOVE * FURTHEST_MOVE;
    }
    if (!sane)
        return false;
    // Not the whole move over dt: a GPU's division is a little biased, and would heat the system.
    FOR_EACH_ATOM(n, body)
        vstore3(v.of[n] + fix.of[n] / step.dt, body.first + n, velocities);
    displace(body, box, moves, positions);
    return true;
}

// Takes the step after `start`.
// Also does the work of `collect` before it, unless that has run, and of `place_and_check` after
// it (pairlist/slots.cl). For a small system on a GPU, launches cost more than the forces do.
// With `terms_beside`, further terms add to `forces` while the cluster kernel runs, so this kernel
// adds the two up, and leaves zeros there.
__kernel void advance(const uint start, const uint body_count, __global const Body *bodies,
                      const Box box, const Step step, __global const float *inverse_masses,
                      __global float *forces, __global float *velocities, __global uint *positions,
                      const uint collected, const uint terms_beside, __global const uint *atom_slot,
                      __global float4 *slot_forces, __global const Share *shares,
                      const uint share_count, const uint stride, __global const float *charges,
                      __global uint4 *slots, __global const uint4 *searched,
                      __global const uint4 *pruned_at, const Limits limits, __global Status *status)
{
    // If the list expires in this very step, the other bodies must still take it.
    const uint expired = status->expired;
    if (get_global_id(0) >= body_count || (expired && expired <= start) || status->blown_up)
        return;
    if (get_global_id(0) == 0)
        status->moved_step = start + 1;

    const Body body = bodies[get_global_id(0)];
    if (!collected)
        FOR_EACH_MEMBER(atom, body) {
            const float4 force = take(slot_forces, atom_slot[atom], shares, share_count, stride);
            vstore3(terms_beside ? force.xyz + vload3(atom, forces) : force.xyz, atom, forces);
        }
    if (!take_step(body, box, step, start, status->closed_step == start, inverse_masses, forces,
                   velocities, positions)) {
        atomic_max(&status->blown_up, body.first + 1);
        return;
    }
    FOR_EACH_MEMBER(atom, body) {
        const uint slot = atom_slot[atom];
        const uint3 position = vload3(atom, positions);
        slots[slot] = (uint4)(position, as_uint(charges[atom]));
        check_move(position, searched[slot], pruned_at[slot], box, limits, start + 1, status);
        if (terms_beside)
            vstore3((float3)0.0f, atom, forces);
    }
}

// `kick` is the time in ps for which the forces have yet to act: half a step, or none.
__kernel void close_step(const uint body_count, __global const Body *bodies, const Box box,
                         const float kick, __global const float *inverse_masses,
                         __global const float *forces, __global const uint *positions,
                         __global float *velocities, __global float *kinetic,
                         __global Status *status)
{
    if (get_global_id(0) >= body_count)
        return;
    if (get_global_id(0) == 0)
        status->closed_step = status->moved_step;

    const Body body = bodies[get_global_id(0)];
    const Triple f = forces_on(body, forces);
    Triple v = {0};
    FOR_EACH_ATOM(n, body)
        v.of[n] =
            vload3(body.first + n, velocities) + kick * inverse_masses[body.first + n] * f.of[n];
    if (is_water(body))
        keep_shape(&v, bonds_of(body, box, positions), vload3(0, inverse_masses + body.first));

    float energy = 0.0f;
    FOR_EACH_ATOM(n, body) {
        vstore3(v.of[n], body.first + n, velocities);
        energy += 0.5f * squared(v.of[n]) / inverse_masses[body.first + n];
    }
    kinetic[get_global_id(0)] = energy;
}

// The forces, as far as rigid waters can follow them.
__kernel void find_downhill(const uint body_count, __global const Body *bodies, const Box box,
                            __global const float *forces, __global const uint *positions,
                            __global float *downhill)
{
    if (get_global_id(0) >= body_count)
        return;
    const Body body = bodies[get_global_id(0)];
    Triple f = forces_on(body, forces);
    if (is_water(body))
        keep_shape(&f, bonds_of(body, box, positions), (float3)1.0f);
    FOR_EACH_ATOM(n, body)
        vstore3(f.of[n], body.first + n, downhill);
}

// With a scale of 0 this only gives each water its exact shape.
__kernel void descend(const uint body_count, __global const Body *bodies, const Box box,
                      const float scale, __global const float *downhill, __global uint *positions)
{
    if (get_global_id(0) >= body_count)
        return;
    const Body body = bodies[get_global_id(0)];
    Triple moves = {0}, fix = {0};
    FOR_EACH_ATOM(n, body)
        moves.of[n] = scale * vload3(body.first + n, downhill);
    if (is_water(body))
        keep_lengths(&fix, moves, body, bonds_of(body, box, positions), (float3)1.0f);
    FOR_EACH_ATOM(n, body)
        moves.of[n] += fix.of[n];
    displace(body, box, moves, positions);
}
