"""Times `oclnb rerun` beside `mdrun -rerun`, and compares their energies frame by frame.

    python benchmarks/rerun.py [--device D] [--atoms 17496] [--frames 1000] [--keep FOLDER]

The trajectory is water at constant pressure, with PME, a tail correction and three energy groups.
Both times are those of the whole command, on as many cores. The status is 1 if the energies differ.
GROMACS is `OCLNB_GMX` or the `gmx` on the path. Run it on a machine that is otherwise idle.
"""

from __future__ import annotations

import argparse
import json
import os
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

ROUNDS = 3  # Of the two in turn, so that both meet the same noise.
TOLERANCE = 1e-4  # GROMACS's mixed precision is itself off by 2e-5, and more in a group's sum.
_OPTIONS = """\
coulombtype = PME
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
"""


def make_run(gmx: str, folder: Path, atoms: int, frames: int) -> None:
    """Leaves md.xtc, and a .tpr without energy groups and one with them."""
    system = oclnb.water(atoms // 3)
    gromacs_peer.write_water(folder, system)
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
    for name, more in (("plain", ""), ("groups", "energygrps = Ball Layer")):
        (folder / "grompp.mdp").write_text(f"{_OPTIONS}nsteps = {frames - 1}\n{more}\n")
        gromacs_peer.run(gmx, f"grompp -n index.ndx -o {name}.tpr -maxwarn 5", folder=folder)
    gromacs_peer.run(gmx, "mdrun -s plain.tpr -x md.xtc -ntmpi 1 -noconfout", folder=folder)


def measure(gmx: str, folder: Path, name: str, device: list[str], rounds: int) -> list[float]:
    """The frames, the median seconds of oclnb and of mdrun, and the largest relative difference."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    ours = [sys.executable, "-m", "oclnb", "rerun", "-s", f"{name}.tpr", "-x", "md.xtc", "--json"]
    theirs = f"-nobackup mdrun -deffnm {name} -rerun md.xtc -ntmpi 1 -ntomp {cores} -nb cpu"
    warm_up = [*ours, *device, "--every", "1000000"]  # Fills the cache of builds.
    subprocess.run(warm_up, cwd=folder, capture_output=True, check=True)
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        done = subprocess.run([*ours, *device], cwd=folder, capture_output=True, check=True)
        middle = time.perf_counter()
        gromacs_peer.run(gmx, theirs, folder=folder)
        seconds.append((middle - start, time.perf_counter() - middle))
    found, expected = json.loads(done.stdout), read_energies(folder / f"{name}.edr").terms
    sizes = {term: np.abs(expected[term]).max() for term in found["terms"]}
    floor = 0.01 * max(sizes.values())  # The sum between two groups may cancel to nothing.
    worst = max(
        np.abs(values - expected[term]).max() / (max(size, floor) if ":" in term else size)
        for (term, values), size in zip(found["terms"].items(), sizes.values(), strict=True)
    )
    return [len(found["time"]), *np.median(seconds, axis=0), worst]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device")
    parser.add_argument("--atoms", type=int, default=17496)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--keep", type=Path, help="a folder for the run, to use again next time")
    args = parser.parse_args()
    if (gmx := gromacs_peer.find()) is None:
        sys.exit("There is no gmx: put it on the path, or name it in OCLNB_GMX.")
    device = ["--device", args.device] if args.device else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "md.xtc").exists():
            make_run(gmx, folder, args.atoms, args.frames)
        found = {n: measure(gmx, folder, n, device, args.rounds) for n in ("plain", "groups")}
    rows = [
        (name, frames, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", f"{worst:.1e}")
        for name, (frames, ours, theirs, worst) in found.items()
    ]
    header = ("Run", "Frames", "oclnb (s)", "mdrun (s)", "Ratio", "Largest difference")
    print(gromacs_peer.version(), text_table(header, rows, numeric=range(1, 6)), sep="\n")
    return int(any(not worst < TOLERANCE for *_, worst in found.values()))


if __name__ == "__main__":
    sys.exit(main())
