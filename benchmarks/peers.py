"""Times oclnb beside whichever of GROMACS and OpenMM are installed, on the same water boxes.

    python benchmarks/peers.py [--device D] [--atoms 17496 81000] [--only forces steps ...]

GROMACS is `OCLNB_GMX` or the `gmx` on the path. Run it on a machine that is otherwise idle.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Sequence

import gromacs_peer
import numpy as np
import openmm_peer
import pme_times

import oclnb
from oclnb.display import text_table
from oclnb.dynamics import Dynamics
from oclnb.nonbonded import Nonbonded
from oclnb.opencl import Runtime
from oclnb.physics import Settings, System
from oclnb.profiling import flops, peak_flops

SETTINGS = {"reaction field": Settings(), "Ewald": Settings(coulombtype="ewald")}
# Smooth at the cut-off, so that the drift is the integrator's and the arithmetic's alone.
SMOOTH = Settings(vdw_modifier="potential-switch", rvdw_switch=0.8)
ROUNDS = 9  # Of oclnb and the peer in turn, so that both meet the same noise.

water = functools.cache(lambda atoms: oclnb.water(atoms // 3))
Table = tuple[Sequence[str], list[Sequence[object]]]


def forces(rt: Runtime, sizes: Sequence[int]) -> Table:
    """Forces on a built list, and the search, in ms. GROMACS runs on as many cores."""
    gmx = gromacs_peer.find() if rt.device.kind == "cpu" else None
    peak, rows = peak_flops(rt), []
    for atoms in sizes:
        for name, settings in SETTINGS.items():
            ours, theirs, nonbonded = [], [], Nonbonded(rt, water(atoms), settings)
            for _ in range(ROUNDS):
                rest = nonbonded.time(10, stages=("pairlist", "step"))
                alone = nonbonded.time(100, stages=("kernel",))
                ours.append((alone.kernel_ms, rest.pairlist_ms, rest.step_ms))
                if gmx:
                    cores = rt.device.cl.max_compute_units
                    theirs.append(gromacs_peer.measure(gmx, water(atoms), settings, cores))
            kernel, search, step = np.median(ours, axis=0)
            theirs = theirs or [(np.nan, np.nan)]
            force, their_search = np.median(theirs, axis=0)
            ratios = np.median(np.array(ours)[:, :2] / theirs, axis=0)  # Round by round.
            share = flops(nonbonded) / (kernel / 1e3) / peak
            numbers = kernel, force, ratios[0], search, their_search, ratios[1]
            rows.append([atoms, name, *numbers, step, f"{share:.0%}"])
    header = "kernel_ms", "GROMACS", "ratio", "pairlist_ms", "GROMACS", "ratio", "step_ms"
    return ("Atoms", "Coulomb", *header, f"of {peak / 1e9:,.0f} GFLOP/s"), [*rows]


def calls(rt: Runtime, sizes: Sequence[int]) -> Table:
    """From the kernels to the call that users make, in ms. `compute(x)` has new positions."""
    rows: list[Sequence[object]] = []
    for atoms, (name, settings) in itertools.product(sizes, SETTINGS.items()):
        system, rounds = water(atoms), []
        usual = Nonbonded(rt, system, settings)
        portable = Nonbonded(rt, system, settings, defines={"PORTABLE": 1})
        frames = [system.positions + 1e-4 * n for n in (1, 2)]
        for _ in range(ROUNDS):
            timings = usual.time(20, stages=("kernel", "step"))
            kernel, step = timings.kernel_ms, timings.step_ms
            plain = portable.time(20, stages=("kernel",)).kernel_ms
            whole = [_compute_ms(usual, [x.astype(kind) for x in frames]) for kind in ("f8", "f4")]
            rounds.append([kernel, plain, step, step / kernel, *whole])
        rows.append([atoms, name, *np.median(rounds, axis=0)])
    header = "kernel_ms", "PORTABLE=1", "step_ms", "over kernel_ms", "compute(x)", "x in float32"
    return ("Atoms", "Coulomb", *header), rows


def steps(rt: Runtime, sizes: Sequence[int]) -> Table:
    """A whole step of rigid water at constant energy, in ms, without the reciprocal sum."""
    platforms, rows = openmm_peer.platforms(rt.device.kind), []
    for atoms in sizes:
        count = max(int((4e7 if rt.device.kind == "gpu" else 2e6) / atoms), 100)
        for name, settings in SETTINGS.items():
            start = Dynamics(rt, water(atoms), settings).state()
            peers = [openmm_peer.Run(start, settings, platform) for platform in platforms]
            for dt in (1e-9, 0.002):  # With the first, no list ever needs renewing.
                ours = Dynamics(rt, start, settings, dt=dt, thermostat=False, terms=())
                runs: list[Callable[[int], object]] = [
                    functools.partial(ours.run, report_every=count, snapshots=False),
                    *(peer.restart(dt).advance for peer in peers),
                ]
                times = np.median([[_ms(run, count) for run in runs] for _ in range(3)], 0)
                ratios = [times[0] / times[1:].min()] if peers else []
                rows.append([atoms, name, dt, *times, *ratios])
    names = [f"OpenMM {platform}" for platform in platforms] + ["ratio to the best"] * bool(
        platforms
    )
    return ("Atoms", "Coulomb", "dt (ps)", "oclnb", *names), [*rows]


def pme(rt: Runtime, sizes: Sequence[int]) -> Table:
    """PME at 0.12 nm and order 4, and a 2 fs step with it and a thermostat, in ms."""
    gmx = gromacs_peer.find() if rt.device.kind == "cpu" else None
    settings, rows = SETTINGS["Ewald"], []
    for atoms in sizes:
        system, ours, theirs = water(atoms), [], []
        timer = pme_times.MeshTimer(rt, system, settings)
        for _ in range(ROUNDS):
            ours.append(timer.measure())
            if gmx:
                cores = rt.device.cl.max_compute_units
                theirs.append(gromacs_peer.measure_mesh(gmx, system, settings, cores))
        theirs = theirs or [np.nan]
        ratio = np.median(np.array(ours)[:, -1] / theirs)  # Round by round.
        count = max(int((1e8 if rt.device.kind == "gpu" else 2e6) / atoms), 50)
        dynamics = Dynamics(rt, system, settings)
        step = _ms(functools.partial(dynamics.run, report_every=count, snapshots=False), count)
        grid = "×".join(map(str, oclnb.physics.pme_grid(system.box, settings)))
        rows.append([atoms, grid, *np.median(ours, axis=0), np.median(theirs), ratio, step])
    return ("Atoms", "Grid", *pme_times.PARTS, "GROMACS", "ratio", "2 fs step"), [*rows]


def scaling(rt: Runtime, sizes: Sequence[int]) -> Table:
    """Time in ns and device memory in bytes, per atom, with Ewald."""
    memory, runs = {}, {}
    for atoms in (81_000, 810_000):
        mark = rt.trace.mark()
        nonbonded = Nonbonded(rt, water(atoms), SETTINGS["Ewald"], terms=())
        nonbonded.compute()
        held = {each.name: each.nbytes for each in rt.trace.since(mark) if each.kind == "create"}
        memory[atoms] = sum(held.values()) / atoms
        runs[atoms] = (
            nonbonded,
            Dynamics(rt, water(atoms), SETTINGS["Ewald"], thermostat=False, terms=()),
        )
    count = 400 if rt.device.kind == "gpu" else 40
    times: dict[int, list[list[float]]] = {atoms: [] for atoms in runs}
    for _ in range(5):
        for atoms, (nonbonded, dynamics) in runs.items():
            timings = nonbonded.time(5, stages=("kernel", "pairlist", "step"))
            step = _ms(functools.partial(dynamics.run, report_every=count, snapshots=False), count)
            times[atoms].append([timings.kernel_ms, timings.pairlist_ms, timings.step_ms, step])
    header = "Atoms", "kernel", "pairlist", "step", "dynamics step", "memory"
    return header, [[n, *(1e6 * np.median(times[n], axis=0) / n), memory[n]] for n in runs]


def drift(rt: Runtime, sizes: Sequence[int]) -> Table:
    """Drift at constant energy in kJ/mol/ns per atom: root mean square over several starts."""
    platforms, rows = openmm_peer.platforms(rt.device.kind), []
    starts, count = (8, 25_000) if rt.device.kind == "gpu" else (4, 10_000)
    for system, temperature, dt in ((oclnb.argon(1000), 87, 0.005), (oclnb.water(400), 300, 0.002)):
        warm = Dynamics(rt, system, SMOOTH, dt=dt, temperature=temperature, friction=5)
        slopes = []
        for _ in range(starts):
            warm.run(2000, report_every=2000)
            start = _at_rest(warm.state())
            ours = Dynamics(rt, start, SMOOTH, dt=dt, thermostat=False)
            slopes.append([ours.run(count, report_every=100, snapshots=False).drift()])
            for platform in platforms:
                slopes[-1].append(openmm_peer.Run(start, SMOOTH, platform).restart(dt).drift(count))
        spread = 1e3 * np.sqrt(np.mean(np.square(slopes), axis=0))
        rows.append([system.name, f"{starts} × {count * dt:g} ps", dt, *spread])
    return ("System", "Runs", "dt (ps)", "oclnb", *(f"OpenMM {p}" for p in platforms)), [*rows]


def _compute_ms(nonbonded: Nonbonded, frames: Sequence[np.ndarray]) -> float:
    """With energies, and a search each time, as the frames take turns."""
    times = []
    for x in itertools.islice(itertools.cycle(frames), 12):
        start = time.perf_counter()
        result = nonbonded.compute(x)
        times.append(time.perf_counter() - start)
    assert np.isfinite(result.total)
    return 1e3 * float(np.median(times))


def _at_rest(system: System) -> System:
    assert system.velocities is not None
    drifting = np.average(system.velocities, axis=0, weights=system.masses)
    return system.replace(velocities=system.velocities - drifting)


def _ms(run: Callable[[int], object], count: int) -> float:
    run(max(count // 10, 10))
    start = time.perf_counter()
    run(count)
    return 1e3 * (time.perf_counter() - start) / count


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "-" if np.isnan(value) else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else value


def main() -> None:
    parts = {part.__name__: part for part in (forces, calls, steps, pme, scaling, drift)}
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--device")
    parser.add_argument("--atoms", type=int, nargs="+")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    rt = Runtime(args.device)
    sizes = args.atoms or (
        [23_520, 79_380, 635_040] if rt.device.kind == "gpu" else [17_496, 81_000]
    )
    print(f"{rt.device.name}, {rt.device.platform} {rt.device.driver}")
    print(f"Peers: {gromacs_peer.version()}; {openmm_peer.version()}")
    for name in args.only:
        header, rows = parts[name](rt, sizes)
        table = text_table(header, [list(map(_cell, row)) for row in rows], numeric=range(2, 12))
        print(f"\n{parts[name].__doc__}\n{table}", flush=True)


if __name__ == "__main__":
    main()
