// Ewald's reciprocal sum, done directly: every atom meets every wave, twice.
//
// A wave is three whole numbers of periods along the box vectors. With positions in fixed point
// (common/box.clh), its phase at an atom is then an integer product that wraps around by itself.

#ifndef LANES
#define LANES 1 // Waves, or atoms, that a work-item takes at once. [1, 4, 8, 16]
#endif
#include "common/lanes.clh"

// Sums are made in batches of this many terms, which keeps their rounding error small.
#define BATCH 256

typedef struct {
    real cosine, sine;
} Turn;

// Of an angle in 2^-32 of a turn. Taylor's series is exact in float32 within a quarter turn of 0,
// and is several times as fast as the library's functions, which must handle any float.
INLINE Turn turn(const word phase)
{
    const word far_side = (phase + 0x40000000u) & 0x80000000u;
    const real x = to_real(as_signed(phase ^ far_side)) * (M_PI_F / 2147483648.0f), x2 = x * x;
    real cosine = 1.0f, sine = 1.0f;
#pragma unroll
    for (int n = 12; n > 0; n -= 2) {
        cosine = 1.0f - cosine * (x2 * (1.0f / (n * (n - 1))));
        sine = 1.0f - sine * (x2 * (1.0f / (n * (n + 1))));
    }
    return (Turn){as_real(as_word(cosine) ^ far_side), as_real(as_word(sine * x) ^ far_side)};
}

// `waves` has three rows and `factors` two, each of `wave_count`, which is a multiple of LANES.
__kernel void structure_factors(const uint atoms, const uint wave_count, __global const uint *waves,
                                __global const uint *positions, __global const float *charges,
                                __global float *factors)
{
    const uint first = get_global_id(0) * LANES;
    if (first >= wave_count)
        return;
    const word a = load_lanes(waves + first), b = load_lanes(waves + wave_count + first),
               c = load_lanes(waves + 2 * wave_count + first);
    Turn total = {0.0f, 0.0f};
    for (uint start = 0; start < atoms; start += BATCH) {
        Turn sum = {0.0f, 0.0f};
        for (uint i = start; i < min(start + BATCH, atoms); i++) {
            const Turn t =
                turn(a * positions[3 * i] + b * positions[3 * i + 1] + c * positions[3 * i + 2]);
            sum.cosine += charges[i] * t.cosine, sum.sine += charges[i] * t.sine;
        }
        total.cosine += sum.cosine, total.sine += sum.sine;
    }
    store_lanes(total.cosine, factors + first);
    store_lanes(total.sine, factors + wave_count + first);
}

// `pulls` holds each wave's vector times twice its weight in the energy. Adds to `forces`.
__kernel void wave_forces(const uint atoms, const uint wave_count, __global const uint *waves,
                          __global const float *pulls, __global const float *factors,
                          __global const uint *positions, __global const float *charges,
                          __global float *forces)
{
    const uint first = get_global_id(0) * LANES;
    if (first >= atoms)
        return;
    uint place[3][LANES];
    for (int lane = 0; lane < LANES; lane++)
        for (int axis = 0; axis < 3; axis++)
            place[axis][lane] = positions[3 * min(first + lane, atoms - 1) + axis];
    const word a = load_lanes(place[0]), b = load_lanes(place[1]), c = load_lanes(place[2]);

    float field[3][LANES] = {0};
    for (uint start = 0; start < wave_count; start += BATCH) {
        real x = 0.0f, y = 0.0f, z = 0.0f;
        for (uint k = start; k < min(start + BATCH, wave_count); k++) {
            const Turn t =
                turn(a * waves[k] + b * waves[wave_count + k] + c * waves[2 * wave_count + k]);
            const real slope = t.sine * factors[k] - t.cosine * factors[wave_count + k];
            x += slope * pulls[3 * k], y += slope * pulls[3 * k + 1], z += slope * pulls[3 * k + 2];
        }
        store_lanes(load_lanes(field[0]) + x, field[0]);
        store_lanes(load_lanes(field[1]) + y, field[1]);
        store_lanes(load_lanes(field[2]) + z, field[2]);
    }
    for (uint i = first; i < min(first + LANES, atoms); i++)
        for (int axis = 0; axis < 3; axis++)
            forces[3 * i + axis] += charges[i] * field[axis][i - first];
}
