"""Times oclnb beside whichever of GROMACS and OpenMM are installed, on the same systems.

    python benchmarks/peers.py [--device D] [--atoms 17496 81000] [--only forces steps ...]
                               [--system FOLDER ...] [--rounds 9]

The systems are water boxes. `forces`, `calls` and `command` also take each FOLDER of conf.gro,
topol.top and md.mdp, such as protein.py makes. GROMACS is `OCLNB_GMX` or the `gmx` on the path;
beside a GPU it must be built for CUDA. Run this on a machine that is otherwise idle.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import gromacs_peer
import numpy as np
import openmm_peer
import pme_times
from gromacs_peer import Case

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
CACHES = ("OCLNB_CACHE_DIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")

water = functools.cache(lambda atoms: oclnb.water(atoms // 3))
Table = tuple[Sequence[str], list[Sequence[object]]]


class Plan(NamedTuple):
    """What the command line asks for."""

    sizes: Sequence[int]  # The atoms of each water box.
    others: Sequence[Case]
    rounds: int  # Of oclnb and the peer in turn, so that both meet the same noise.

    def cases(self, *kinds: str) -> list[Case]:
        """The water boxes with each of these keys of SETTINGS, and then the other systems."""
        boxes = itertools.product(self.sizes, kinds)
        return [*(Case(f"water, {k}", water(n), SETTINGS[k]) for n, k in boxes), *self.others]


def forces(rt: Runtime, plan: Plan) -> Table:
    """Short-range forces on a built list, and the search, in ms. GROMACS has the same device."""
    gmx, on_cpu = _gromacs_for(rt), rt.device.kind == "cpu"
    peak, rows = peak_flops(rt), []
    for case in plan.cases(*(SETTINGS if on_cpu else ["Ewald"])):
        ours, theirs, nonbonded = [], [], Nonbonded(rt, case.system, case.settings, terms=())
        for _ in range(plan.rounds):
            rest = nonbonded.time(10, stages=("pairlist", "step"))
            alone = nonbonded.time(100, stages=("kernel",))
            ours.append((alone.kernel_ms, rest.pairlist_ms, rest.step_ms))
            if gmx and on_cpu:
                theirs.append(gromacs_peer.measure(gmx, case, rt.device.cl.max_compute_units))
            elif gmx:
                theirs.append((gromacs_peer.measure_on_gpu(gmx, case), np.nan))
        kernel, search, step = np.median(ours, axis=0)
        theirs = theirs or [(np.nan, np.nan)]
        force, their_search = np.median(theirs, axis=0)
        ratios = np.median(np.array(ours)[:, :2] / theirs, axis=0)  # Round by round.
        share = flops(nonbonded) / (kernel / 1e3) / peak
        numbers = kernel, force, ratios[0], search, their_search, ratios[1]
        rows.append([case.system.n_atoms, case.name, *numbers, step, f"{share:.0%}"])
    header = "kernel_ms", "GROMACS", "ratio", "pairlist_ms", "GROMACS", "ratio", "step_ms"
    return ("Atoms", "System", *header, f"of {peak / 1e9:,.0f} GFLOP/s"), [*rows]


def calls(rt: Runtime, plan: Plan) -> Table:
    """From the kernels to the call that users make, in ms. `compute(x)` has new positions."""
    rows: list[Sequence[object]] = []
    for name, system, settings, _ in plan.cases("Ewald"):
        usual, short_range = (Nonbonded(rt, system, settings, terms=each) for each in (None, ()))
        portable = Nonbonded(rt, system, settings, defines={"PORTABLE": 1}, terms=())
        frames, rounds = [system.positions + 1e-4 * n for n in (1, 2)], []
        for _ in range(plan.rounds):
            kernel = short_range.time(20, stages=("kernel",)).kernel_ms
            plain = portable.time(20, stages=("kernel",)).kernel_ms
            whole = [_compute_ms(usual, [x.astype(kind) for x in frames]) for kind in ("f8", "f4")]
            rounds.append([kernel, plain, _compute_ms(short_range, frames), *whole])
        rows.append([system.n_atoms, name, *np.median(rounds, axis=0)])
    header = "kernel_ms", "PORTABLE=1", "compute(x), terms=()", "compute(x)", "x in float32"
    return ("Atoms", "System", *header), rows


def command(rt: Runtime, plan: Plan) -> Table:
    """The whole of `oclnb energy` on the default device, in s, beside grompp and mdrun."""
    gmx, rows = gromacs_peer.find(), []
    for case in plan.cases("Ewald"):
        rounds = []
        for _ in range(plan.rounds):
            with tempfile.TemporaryDirectory() as folder:
                gromacs_peer.write_inputs(Path(folder), case, {"nsteps": 0})
                ours = [_energy_seconds(folder) for _ in ("first", "again")]
                rounds.append([*ours, gromacs_peer.whole_run(gmx, folder) if gmx else np.nan])
        rows.append([case.system.n_atoms, case.name, *np.median(rounds, axis=0)])
    return ("Atoms", "System", "With empty caches", "Again", "GROMACS"), [*rows]


def steps(rt: Runtime, plan: Plan) -> Table:
    """A whole step of rigid water at constant energy, in ms, without the reciprocal sum."""
    platforms, rows = openmm_peer.platforms(rt.device.kind), []
    for atoms in plan.sizes:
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


def pme(rt: Runtime, plan: Plan) -> Table:
    """PME at 0.12 nm and order 4, in ms."""
    gmx = gromacs_peer.find() if rt.device.kind == "cpu" else None
    rows = []
    for case in plan._replace(others=()).cases("Ewald"):
        ours, theirs, timer = [], [], pme_times.MeshTimer(rt, case.system, case.settings)
        for _ in range(plan.rounds):
            ours.append(timer.measure())
            if gmx:
                theirs.append(gromacs_peer.measure_mesh(gmx, case, rt.device.cl.max_compute_units))
        theirs = theirs or [np.nan]
        ratio = np.median(np.array(ours)[:, -1] / theirs)  # Round by round.
        grid = "×".join(map(str, oclnb.physics.pme_grid(case.system.box, case.settings)))
        rows.append([case.system.n_atoms, grid, *np.median(ours, axis=0), np.median(theirs), ratio])
    return ("Atoms", "Grid", *pme_times.PARTS, "GROMACS", "ratio"), [*rows]


def pme_steps(rt: Runtime, plan: Plan) -> Table:
    """A 2 fs step of water with PME and a thermostat, in ms. GROMACS joins in on a GPU."""
    on_gpu, rows = rt.device.kind == "gpu", []
    gmx = _gromacs_for(rt) if on_gpu else None
    for case in plan._replace(others=()).cases("Ewald"):
        atoms, dynamics = case.system.n_atoms, Dynamics(rt, case.system, case.settings)
        count = min(max(int((2e8 if on_gpu else 2e6) / atoms), 50), 5000)
        run = functools.partial(dynamics.run, report_every=count, snapshots=False)
        ours, theirs = [], []
        for _ in range(plan.rounds):
            ours.append(_ms(run, count))
            start = case._replace(system=dynamics.state())
            theirs.append(gromacs_peer.measure_step_on_gpu(gmx, start, count) if gmx else np.nan)
        ratio = np.median(np.divide(ours, theirs))  # Round by round.
        rows.append([atoms, count, np.median(ours), np.median(theirs), ratio])
    return ("Atoms", "Steps", "oclnb", "GROMACS", "ratio"), [*rows]


def scaling(rt: Runtime, plan: Plan) -> Table:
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


def drift(rt: Runtime, plan: Plan) -> Table:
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


def _gromacs_for(rt: Runtime) -> str | None:
    gmx = gromacs_peer.find()
    return gmx if gmx and (rt.device.kind == "cpu" or gromacs_peer.has_gpu_support(gmx)) else None


def _compute_ms(nonbonded: Nonbonded, frames: Sequence[np.ndarray]) -> float:
    """With energies, and a search each time, as the frames take turns.

    It is the mean, since the trace does its books only now and then.
    """

    def run(calls: int) -> None:
        for x in itertools.islice(itertools.cycle(frames), calls):
            result = nonbonded.compute(x)
        assert np.isfinite(result.total)

    return _ms(run, 100 if nonbonded.rt.device.kind == "gpu" else 10)


def _energy_seconds(folder: str) -> float:
    """With every cache in `folder`."""
    caches = dict.fromkeys(CACHES, f"{folder}/caches")
    words = ["energy", "-c", "conf.gro", "-p", "topol.top", "-f", "grompp.mdp"]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "oclnb", *words],
        cwd=folder,
        env=os.environ | caches,
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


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
    tables = forces, calls, command, steps, pme, pme_steps, scaling, drift
    parts = {part.__name__: part for part in tables}
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--device")
    parser.add_argument("--atoms", type=int, nargs="+")
    parser.add_argument("--system", type=Path, nargs="+", default=[], metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    rt = Runtime(args.device)
    sizes = args.atoms or (
        [2_940, 23_520, 79_380, 635_040] if rt.device.kind == "gpu" else [17_496, 81_000]
    )
    plan = Plan(sizes, [Case.read(folder) for folder in args.system], args.rounds)
    print(f"{rt.device.name}, {rt.device.platform} {rt.device.driver}")
    print(f"Peers: {gromacs_peer.version()}; {openmm_peer.version()}")
    for name in args.only:
        header, rows = parts[name](rt, plan)
        table = text_table(header, [list(map(_cell, row)) for row in rows], numeric=range(2, 12))
        print(f"\n{parts[name].__doc__}\n{table}", flush=True)


if __name__ == "__main__":
    main()
