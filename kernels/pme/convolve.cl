// From PME's grid of charges to its grid of potentials (mesh.clh), in five launches:
//
//   to_waves (along c), transform_b, solve (along a, and back), transform_b, from_waves.
//
// The charges are real, so only the waves with 0 <= mc <= c / 2 are kept. Their real and imaginary
// parts are two arrays, `re` and `im`, each laid out like the grid. `solve` takes the complex
// conjugate, so that the way back needs no inverse transform: only the same one again.

#ifndef LANES
#define LANES 1 // The host passes 1 for a GPU, and for a CPU the width of its vectors.
#endif

#include "pme/fft.clh"
#include "pme/fixed_point.clh"
#include "pme/influence.clh"
#include "pme/mesh.clh"

// A loop over this work-group's share of some lines. On a GPU that is a single batch.
#define FOR_MY_BATCHES(batch, lines)                                                               \
    for (uint each = ((lines) - 1) / (BATCH_LINES * (uint)get_num_groups(0)) + 1,                  \
              batch = each * get_group_id(0), end = batch + each;                                  \
         batch < end && batch * BATCH_LINES < (lines); batch++)

// Along c, two real lines are transformed as the two parts of one complex line.
typedef struct {
    uint first, second; // Where they start in a plane. An odd line out is paired with itself.
    bool exist;
} Pair;

INLINE uint pairs_in(const Mesh mesh)
{
    return (mesh.plane / LANES + 1) / 2;
}

INLINE Pair my_pair(const Mesh mesh, const uint batch)
{
    const uint first = 2 * LANES * (batch * BATCH_LINES + MY_LINE);
    const bool alone = LANES > 1 && first + LANES == mesh.plane;
    return (Pair){first, alone ? first : first + LANES, first < mesh.plane};
}

INLINE Complex load_wave(__global const float *re, __global const float *im, const uint at)
{
    return (Complex){*(__global const real *)(re + at), *(__global const real *)(im + at)};
}

INLINE void store_wave(const Complex wave, __global float *re, __global float *im, const uint at)
{
    *(__global real *)(re + at) = wave.re, *(__global real *)(im + at) = wave.im;
}

// A GPU's charges are in `counts` and `remainders`, and a CPU's in `grid`.
__kernel ONE_BATCH void to_waves(const Mesh mesh, __global const float2 *restrict roots_c,
                                 __global int *restrict counts, __global int *restrict remainders,
                                 __global const float *restrict grid, __global float *restrict re,
                                 __global float *restrict im, SCRATCH Complex *scratch)
{
    FOR_MY_BATCHES(batch, pairs_in(mesh)) {
        const Pair pair = my_pair(mesh, batch);
        Line line = my_line(scratch, roots_c, mesh.c);
#if LANES == 1
        FOR_TEAM_LOADS(i, pair.exist ? mesh.c : 0) {
            const float2 both = read_counts(counts, remainders, i * mesh.plane + pair.first);
            POINT(line, i) = (Complex){both.x, both.y};
        }
        FOR_TEAM(i, pair.exist ? mesh.c : 0)
            clear_counts(counts, remainders, i * mesh.plane + pair.first);
#else
        FOR_TEAM(i, mesh.c)
            POINT(line, i) = load_wave(grid + pair.first, grid + pair.second, i * mesh.plane);
#endif
        line = transformed(line);
        // The waves m and -m of a real line are conjugates, and that tells the two lines apart.
        // Both come out twice too large, which `solve` allows for.
        FOR_TEAM(m, pair.exist ? mesh.c / 2 + 1 : 0) {
            const Complex wave = POINT(line, m);
            const Complex mirror = conjugate(POINT(line, m ? mesh.c - m : 0));
            store_wave(plus(mirror, wave), re, im, m * mesh.plane + pair.first);
            store_wave(times_i(minus(mirror, wave)), re, im, m * mesh.plane + pair.second);
        }
        wait_for_team();
    }
}

__kernel ONE_BATCH void from_waves(const Mesh mesh, __global const float2 *restrict roots_c,
                                   __global const float *restrict re,
                                   __global const float *restrict im, __global float *restrict grid,
                                   SCRATCH Complex *scratch)
{
    FOR_MY_BATCHES(batch, pairs_in(mesh)) {
        const Pair pair = my_pair(mesh, batch);
        Line line = my_line(scratch, roots_c, mesh.c);
        FOR_TEAM_LOADS(m, pair.exist ? mesh.c / 2 + 1 : 0) {
            const Complex first = load_wave(re, im, m * mesh.plane + pair.first);
            const Complex second = load_wave(re, im, m * mesh.plane + pair.second);
            if (m == 0 || 2 * m == mesh.c) { // These waves are their own mirror images.
                POINT(line, m) = (Complex){first.re, second.re};
            } else {
                POINT(line, m) = plus(first, times_i(second));
                POINT(line, mesh.c - m) = plus(conjugate(first), times_i(conjugate(second)));
            }
        }
        line = transformed(line);
        FOR_TEAM(i, pair.exist ? mesh.c : 0) {
            *(__global real *)(grid + i * mesh.plane + pair.first) = POINT(line, i).re;
            *(__global real *)(grid + i * mesh.plane + pair.second) = POINT(line, i).im;
        }
        wait_for_team();
    }
}

__kernel ONE_BATCH void transform_b(const Mesh mesh, __global const float2 *restrict roots_b,
                                    __global float *restrict re, __global float *restrict im,
                                    SCRATCH Complex *scratch)
{
    const uint per_plane = mesh.row / LANES, lines = (mesh.c / 2 + 1) * per_plane;
    FOR_MY_BATCHES(batch, lines) {
        const uint mine = batch * BATCH_LINES + MY_LINE, points = mine < lines ? mesh.b : 0;
        const uint start = mine / per_plane * mesh.plane + mine % per_plane * LANES;
        Line line = my_line(scratch, roots_b, mesh.b);
        FOR_TEAM_LOADS(i, points)
            POINT(line, i) = load_wave(re, im, start + i * mesh.row);
        line = transformed(line);
        FOR_TEAM(i, points)
            store_wave(POINT(line, i), re, im, start + i * mesh.row);
        wait_for_team();
    }
}

// Lines along a are rows, so a CPU's vectors run across them. They are moved four points at a time.

INLINE void load_rows(const Line line, __global const float4 *re, __global const float4 *im,
                      const uint rows[LANES])
{
    FOR_TEAM(four, (line.length + 3) / 4) {
        const Columns r = gather(re + four, rows), i = gather(im + four, rows);
        const Complex points[4] = {{r.x, i.x}, {r.y, i.y}, {r.z, i.z}, {r.w, i.w}};
#pragma unroll
        for (uint k = 0; k < 4; k++)
            if (4 * four + k < line.length)
                POINT(line, 4 * four + k) = points[k];
    }
}

// The reverse of `gather`.
INLINE void scatter(__global float4 *items, const uint index[LANES], const Columns c)
{
#if LANES == 1
    items[index[0]] = (float4)(c.x, c.y, c.z, c.w);
#else
    const Columns blocks = transpose(c.x, c.y, c.z, c.w);
    const union {
        real vectors[4];
        float4 items[4][LANES / 4];
    } rows = {{blocks.x, blocks.y, blocks.z, blocks.w}};
#pragma unroll
    for (uint lane = 0; lane < LANES; lane++)
        items[index[lane]] = rows.items[lane % 4][lane / 4];
#endif
}

// Fills the whole of each row, starting again when the line ends (see Mesh).
INLINE void store_rows(const Line line, __global float4 *re, __global float4 *im,
                       const uint rows[LANES], const uint fours)
{
    FOR_TEAM(four, fours) {
        Complex p[4];
#pragma unroll
        for (uint k = 0; k < 4; k++) {
            uint i = 4 * four + k;
            while (i >= line.length)
                i -= line.length;
            p[k] = POINT(line, i);
        }
        scatter(re + four, rows, (Columns){p[0].re, p[1].re, p[2].re, p[3].re});
        scatter(im + four, rows, (Columns){p[0].im, p[1].im, p[2].im, p[3].im});
    }
}

#define SUMS 7 // The energy, and xx, yy, zz, xy, yz and zx of the waves' part of the virial.

// Multiplies each wave by its influence. Two tables describe the waves:
//   waves_a: for each point of a row, ma and a factor that undoes the blur of the splines;
//   waves_bc: for each row, mb, mc, the same factor, and how many waves each one stands for.
// `sums` is null for forces only. Otherwise it gets SUMS numbers for each row.
__kernel ONE_BATCH void solve(const Mesh mesh, const Box box, const float beta,
                              const float strength, const uint dispersion,
                              const float charge_per_count, __global const float2 *restrict roots_a,
                              __global const float2 *restrict waves_a,
                              __global const float4 *restrict waves_bc,
                              __global float4 *restrict re, __global float4 *restrict im,
                              __global float *restrict sums, SCRATCH Complex *scratch)
{
    __local real team_sums[SUMS][TEAM_SIZE][BATCH_LINES];
    const Reciprocal r = reciprocal_of(box, M_PI_F / beta);
    const float volume = (WHOLE_BOX * box.ax) * (WHOLE_BOX * box.by) * (WHOLE_BOX * box.cz);
    // The host pads the arrays with rows of zeros, up to a whole number of batches.
    FOR_MY_BATCHES(batch, ((mesh.c / 2 + 1) * mesh.b + LANES - 1) / LANES) {
        uint numbers[LANES], rows[LANES];
#pragma unroll
        for (uint lane = 0; lane < LANES; lane++) {
            numbers[lane] = (batch * BATCH_LINES + MY_LINE) * LANES + lane;
            rows[lane] = numbers[lane] * (mesh.row / 4);
        }
        const Columns bc = gather(waves_bc, numbers);
        const real mb = bc.x, mc = bc.y, of_row = bc.z * (strength / volume), copies = bc.w;
        Line line = my_line(scratch, roots_a, mesh.a);
        load_rows(line, re, im, rows);
        line = transformed(line);

        real mine[SUMS] = {0.0f};
        FOR_TEAM(i, mesh.a) {
            const float ma = waves_a[i].x;
            const real x = WAVE_X(r, ma, mb, mc), y = WAVE_Y(r, ma, mb, mc);
            const real z = WAVE_Z(r, ma, mb, mc), factor = of_row * waves_a[i].y;
            const Influence f = influence(dispersion, x * x + y * y + z * z);
            const real cosine = POINT(line, i).re * (0.5f * charge_per_count);
            const real sine = POINT(line, i).im * (0.5f * charge_per_count);
            POINT(line, i) = (Complex){factor * f.value * cosine, -factor * f.value * sine};
            if (sums) {
                const real power = 0.5f * copies * factor * (cosine * cosine + sine * sine);
                const real pull = -power * f.slope;
                mine[0] += power * f.value;
                mine[1] += pull * x * x, mine[2] += pull * y * y, mine[3] += pull * z * z;
                mine[4] += pull * x * y, mine[5] += pull * y * z, mine[6] += pull * z * x;
            }
        }
        if (sums) {
#pragma unroll
            for (uint k = 0; k < SUMS; k++)
                team_sums[k][MY_PLACE][MY_LINE] = mine[k];
        }

        line = transformed(line);
        store_rows(line, re, im, rows, mesh.row / 4);
        FOR_TEAM(k, sums ? SUMS : 0) {
            real sum = 0.0f;
            for (uint place = 0; place < TEAM_SIZE; place++)
                sum += team_sums[k][place][MY_LINE];
            *(__global real *)(sums + SUMS * numbers[0] + k * LANES) = sum;
        }
        wait_for_team();
    }
}
