"""Times `oclnb rerun` beside `mdrun -rerun`, and compares their energies frame by frame.

    python benchmarks/rerun.py [--device D] [--atoms 17496 | --system FOLDER] [--frames 1000]

The trajectory is at constant pressure, with PME and a tail correction. It is of water, or of the
conf.gro, topol.top and md.mdp that protein.py leaves in FOLDER. It is rerun without energy groups
and with two. Both times are those of the whole command, on as many cores. If oclnb has a GPU
then mdrun uses one too, except for groups, which it can do only on the CPU. The status is 1 if the
energies differ. GROMACS is `OCLNB_GMX` or the `gmx` on the path. The machine should be idle.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gromacs_peer
import numpy as np

import oclnb
from oclnb.display import text_table
from oclnb.formats import read_energies
from oclnb.opencl import Device

ROUNDS = 3  # Of the two in turn, so that both meet the same noise.
RUNS = ("plain", "groups")
TOLERANCE = 5e-4  # GROMACS adds up in float32, which shows the more atoms a CPU's thread has.
_OPTIONS = """\
DispCorr = EnerPres
dt = 0.002
gen-vel = yes
gen-seed = 1
ld-seed = 1
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
pcoupl = C-rescale
nstpcouple = 1
compressibility = 4.5e-5
ref-p = 1
nstxout-compressed = 1
constraints = h-bonds
"""


def write_water(folder: Path, atoms: int) -> None:
    """Leaves conf.gro, topol.top, md.mdp and an index.ndx with the groups Ball and Layer."""
    system = oclnb.water(atoms // 3)
    gromacs_peer.write_water(folder, system)
    (folder / "md.mdp").write_text("coulombtype = PME\n")
    # A ball in the middle stands for a solute, and the layer around it for a second group.
    by_distance = np.linalg.norm(
        system.positions[::3] - system.positions.mean(axis=0), axis=1
    ).argsort()
    tenth = len(by_distance) // 10
    molecules = {
        "System": by_distance,
        "Ball": by_distance[:tenth],
        "Layer": by_distance[tenth : 2 * tenth],
    }
    with (folder / "index.ndx").open("w") as index:
        for name, chosen in molecules.items():
            numbers = np.sort(np.add.outer(3 * chosen, [1, 2, 3]).ravel())
            np.savetxt(index, numbers, "%d", header=f"[ {name} ]", comments="")


def make_run(gmx: str, folder: Path, frames: int) -> None:
    """Leaves md.xtc, and a .tpr without energy groups and one with them."""
    given, has_index = (folder / "md.mdp").read_text(), (folder / "index.ndx").exists()
    groups, index = ("Ball Layer", "-n index.ndx") if has_index else ("Protein SOL", "")
    runs = {
        "relax": ("integrator = steep\nnsteps = 100", "conf"),
        "plain": (f"{_OPTIONS}nsteps = {frames - 1}", "relax"),
        "groups": (f"{_OPTIONS}energygrps = {groups}", "relax"),
    }
    for name, (more, start) in runs.items():
        (folder / "grompp.mdp").write_text(f"{given}{more}\n")
        gromacs_peer.run(gmx, f"grompp {index} -c {start}.gro -o {name} -maxwarn 5", folder=folder)
        if name != "groups":
            gromacs_peer.run(gmx, f"mdrun -deffnm {name} -x md.xtc -ntmpi 1", folder=folder)


def measure(gmx: str, folder: Path, name: str, device: Device, rounds: int) -> list[float]:
    """The frames, the median seconds of oclnb and of mdrun, and the largest relative difference."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ours = [sys.executable, "-m", "oclnb", "rerun", "-s", f"{name}.tpr", "-x", "md.xtc", "--json"]
    ours += ["--device", device.selector]
    where = "gpu" if device.kind == "gpu" and name == "plain" else "cpu"
    theirs = f"-nobackup mdrun -deffnm {name} -rerun md.xtc -ntmpi 1 -ntomp {cores} -nb {where}"
    warm_up = [*ours, "--every", "1000000"]  # Fills the cache of builds.
    subprocess.run(warm_up, cwd=folder, capture_output=True, check=True)
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        done = subprocess.run(ours, cwd=folder, capture_output=True, check=True)
        middle = time.perf_counter()
        gromacs_peer.run(gmx, theirs, folder=folder)
        seconds.append((middle - start, time.perf_counter() - middle))
    found, expected = json.loads(done.stdout), read_energies(folder / f"{name}.edr").terms
    shared = {term: values for term, values in found["terms"].items() if "-recip:" not in term}
    sizes = {term: np.abs(expected[term]).max() for term in shared}
    floor = 0.01 * max(sizes.values())  # The sum between two groups may cancel to nothing.
    worst = max(
        np.abs(values - expected[term]).max() / (max(size, floor) if ":" in term else size)
        for (term, values), size in zip(shared.items(), sizes.values(), strict=True)
    )
    return [len(found["time"]), *np.median(seconds, axis=0), worst]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device")
    parser.add_argument("--atoms", type=int, default=17496)
    parser.add_argument("--system", type=Path, metavar="FOLDER", help="in place of water")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--keep", type=Path, help="a folder for the run, to use again next time")
    args = parser.parse_args()
    if (gmx := gromacs_peer.find()) is None:
        sys.exit("There is no gmx: put it on the path, or name it in OCLNB_GMX.")
    with oclnb.Runtime(args.device) as rt:
        device = rt.device
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "md.xtc").exists():
            if args.system:
                shutil.copytree(args.system, folder, dirs_exist_ok=True)
            else:
                write_water(folder, args.atoms)
            make_run(gmx, folder, args.frames)
        found = {n: measure(gmx, folder, n, device, args.rounds) for n in args.runs}
    rows = [
        (name, frames, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", f"{worst:.1e}")
        for name, (frames, ours, theirs, worst) in found.items()
    ]
    header = ("Run", "Frames", "oclnb (s)", "mdrun (s)", "Ratio", "Largest difference")
    print(
        device.name, gromacs_peer.version(), text_table(header, rows, numeric=range(1, 6)), sep="\n"
    )
    return int(any(not worst < TOLERANCE for *_, worst in found.values()))


if __name__ == "__main__":
    sys.exit(main())
