"""Runs GROMACS's CPU kernels on a box of SPC water, and reads their times from its log."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from oclnb.formats import write_gro
from oclnb.physics import Settings, System
from oclnb.physics.builders.models import SPC, SPC_HH, SPC_OH

_OXYGEN, _HYDROGEN, _ = SPC.atoms
_TOPOLOGY = f"""\
[ defaults ]
1 2
[ atomtypes ]
OW 8 {_OXYGEN.mass} 0 A {_OXYGEN.sigma} {_OXYGEN.epsilon}
HW 1 {_HYDROGEN.mass} 0 A 0 0
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW 1 {_OXYGEN.charge}
2 HW 1 SOL HW1 1 {_HYDROGEN.charge}
3 HW 1 SOL HW2 1 {_HYDROGEN.charge}
[ settles ]
1 1 {SPC_OH} {SPC_HH}
[ exclusions ]
1 2 3
2 3
[ system ]
water
[ molecules ]
"""


def find() -> str | None:
    return shutil.which(os.environ.get("OCLNB_GMX", "gmx"))


def version() -> str:
    if (gmx := find()) is None:
        return "no GROMACS"
    text = run(gmx, "--version", folder=".")
    facts = re.findall(r"^(?:GROMACS version|SIMD instructions): +(\S+)", text, re.MULTILINE)
    return f"GROMACS {' '.join(facts)}"


def measure(gmx: str, system: System, settings: Settings, cores: int) -> tuple[float, float]:
    """The ms of one "Force" and of one "Neighbor search", with a list that has no buffer."""
    # The mesh is timed in a row of its own, so it may as well be quick.
    log = _log(gmx, system, settings.replace(fourierspacing=0.3), cores)
    return _per_call(log, "Force"), _per_call(log, "Neighbor search")


def measure_mesh(gmx: str, system: System, settings: Settings, cores: int) -> float:
    """The ms of one "PME mesh", on the grid and with the order of `settings`."""
    return _per_call(_log(gmx, system, settings, cores), "PME mesh")


def _log(gmx: str, system: System, settings: Settings, cores: int) -> str:
    """The atoms all but stand still. Half of the steps warm up, and none computes energies."""
    options = {
        "nsteps": 10 * max(500_000 // system.n_atoms, 6),
        "dt": 1e-7,
        "continuation": "yes",
        "nstlist": 10,
        "nstcalcenergy": 100_000,
        "nstenergy": 0,
        "nstlog": 0,
        "comm-mode": "none",
        "verlet-buffer-tolerance": -1,
        "coulombtype": {"ewald": "pme"}.get(settings.coulombtype, settings.coulombtype),
        "fourierspacing": settings.fourierspacing,
        "pme-order": settings.pme_order,
        **dict.fromkeys(("rlist", "rcoulomb", "rvdw"), settings.max_cutoff),
    }
    with tempfile.TemporaryDirectory() as folder:
        write_water(Path(folder), system)
        Path(folder, "grompp.mdp").write_text("".join(f"{k} = {v}\n" for k, v in options.items()))
        run(gmx, "grompp -maxwarn 5", folder=folder)
        threads = f"-ntmpi 1 -ntomp {cores}"
        run(gmx, f"mdrun {threads} -nb cpu -notunepme -resethway -noconfout", folder=folder)
        return Path(folder, "md.log").read_text()


def write_water(folder: Path, system: System) -> None:
    """Leaves conf.gro and topol.top."""
    write_gro(folder / "conf.gro", system, decimals=5)
    (folder / "topol.top").write_text(f"{_TOPOLOGY}SOL {system.n_atoms // 3}\n")


def _per_call(log: str, row: str) -> float:
    calls, seconds = re.findall(rf"^ {row} +\d+ +\d+ +(\d+) +([\d.]+)", log, re.MULTILINE)[0]
    return 1e3 * float(seconds) / int(calls)


def run(gmx: str, words: str, *, folder: str | Path) -> str:
    process = subprocess.run([gmx, *words.split()], cwd=folder, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"gmx {words} failed:\n{process.stderr[-2000:]}")
    return process.stdout
