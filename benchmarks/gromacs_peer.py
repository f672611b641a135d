"""Runs GROMACS on the CPU or on a GPU, and reads its times from its log."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from oclnb.formats import load_system, write_gro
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


class Case(NamedTuple):
    """A system and its settings. Without a `folder` of GROMACS's files, it must be SPC water."""

    name: str
    system: System
    settings: Settings
    folder: Path | None = None

    @classmethod
    def read(cls, folder: Path) -> Case:
        """From conf.gro, topol.top and md.mdp."""
        system = load_system(folder / "conf.gro", folder / "topol.top", mdp=folder / "md.mdp")
        return cls(folder.name, system, Settings.from_mdp(folder / "md.mdp"), folder.resolve())


def find() -> str | None:
    return shutil.which(os.environ.get("OCLNB_GMX", "gmx"))


def version() -> str:
    if (gmx := find()) is None:
        return "no GROMACS"
    text = run(gmx, "--version", folder=".")
    facts = re.findall(
        r"^(?:GROMACS version|SIMD instructions|GPU support): +(\S+)", text, re.MULTILINE
    )
    return f"GROMACS {' '.join(facts)}"


def has_gpu_support(gmx: str) -> bool:
    return bool(re.search(r"^GPU support: +CUDA", run(gmx, "--version", folder="."), re.MULTILINE))


def measure(gmx: str, case: Case, cores: int) -> tuple[float, float]:
    """The ms of one "Force" and of one "Neighbor search", with a list that has no buffer."""
    # The mesh is timed in a row of its own, so it may as well be quick.
    options = _standing_still(case) | {"fourierspacing": 0.3}
    log = _log(gmx, case, options, f"-ntomp {cores} -nb cpu")
    return _per_call(log, "Force"), _per_call(log, "Neighbor search")


def measure_mesh(gmx: str, case: Case, cores: int) -> float:
    """The ms of one "PME mesh", on the grid and with the order of the settings."""
    return _per_call(_log(gmx, case, _standing_still(case), f"-ntomp {cores} -nb cpu"), "PME mesh")


def measure_on_gpu(gmx: str, case: Case) -> float:
    """The ms of the force kernel alone, by GROMACS's own timers, on a list that has no buffer."""
    options = _standing_still(case) | {"fourierspacing": 0.3, "nsteps": 600}
    log = _log(gmx, case, options, "-ntomp 8 -nb gpu -pme cpu -update cpu", timers=True)
    return float(re.findall(r"^ Nonbonded F kernel +\d+ +[\d.]+ +([\d.]+)", log, re.MULTILINE)[0])


def measure_step_on_gpu(gmx: str, case: Case, steps: int) -> float:
    """The ms of a 2 fs step with PME and a thermostat, with everything on the GPU."""
    options: dict[str, object] = {"nsteps": 2 * steps, "dt": 0.002, "nstlist": 100}
    options |= {"tcoupl": "v-rescale", "tc-grps": "System", "tau-t": 1, "ref-t": 300}
    log = _log(gmx, case, options | {"gen-vel": "yes"}, "-ntomp 8 -nb gpu -pme gpu -update gpu")
    ns_per_day = float(re.findall(r"^Performance: +([\d.]+)", log, re.MULTILINE)[0])
    return 2e-6 * 86_400_000 / ns_per_day


def whole_run(gmx: str, folder: str) -> float:
    """The seconds of grompp and mdrun on what `write_inputs` left in `folder`."""
    start = time.perf_counter()
    run(gmx, "grompp -maxwarn 5", folder=folder)
    run(gmx, "mdrun -ntmpi 1 -noconfout", folder=folder)
    return time.perf_counter() - start


def _standing_still(case: Case) -> dict[str, object]:
    return {
        "nsteps": 10 * max(500_000 // case.system.n_atoms, 6),
        "dt": 1e-7,
        "continuation": "yes",
        "nstlist": 10,
        "verlet-buffer-tolerance": -1,
        "rlist": case.settings.max_cutoff,
    }


def _log(gmx: str, case: Case, more: dict[str, object], flags: str, timers: bool = False) -> str:
    """Half of the steps warm up, and none computes energies."""
    quiet = {"nstcalcenergy": 100_000, "nstenergy": 0, "nstlog": 0, "comm-mode": "none"}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), case, quiet | more)
        run(gmx, "grompp -maxwarn 5", folder=folder)
        command = f"mdrun -ntmpi 1 {flags} -notunepme -resethway -noconfout"
        run(gmx, command, folder=folder, variables={"GMX_ENABLE_GPU_TIMING": "1"} if timers else {})
        return Path(folder, "md.log").read_text()


def write_inputs(folder: Path, case: Case, more: Mapping[str, object]) -> None:
    """Leaves conf.gro, topol.top and a grompp.mdp that has `more` options."""
    settings = case.settings
    same = "rcoulomb rvdw rvdw_switch vdw_modifier coulomb_modifier fourierspacing pme_order"
    options = {
        **{name: getattr(settings, name) for name in same.split()},
        "coulombtype": {"ewald": "pme"}.get(settings.coulombtype, settings.coulombtype),
        **more,
    }
    if case.folder is None:
        write_water(folder, case.system)
    else:
        shutil.copytree(case.folder, folder, dirs_exist_ok=True)
    (folder / "grompp.mdp").write_text("".join(f"{k} = {v}\n" for k, v in options.items()))


def write_water(folder: Path, system: System) -> None:
    """Leaves conf.gro and topol.top."""
    write_gro(folder / "conf.gro", system, decimals=5)
    (folder / "topol.top").write_text(f"{_TOPOLOGY}SOL {system.n_atoms // 3}\n")


def _per_call(log: str, row: str) -> float:
    calls, seconds = re.findall(rf"^ {row} +\d+ +\d+ +(\d+) +([\d.]+)", log, re.MULTILINE)[0]
    return 1e3 * float(seconds) / int(calls)


def run(
    gmx: str, words: str, *, folder: str | Path, variables: dict[str, str] | None = None
) -> str:
    command, environment = [gmx, *words.split()], os.environ | (variables or {})
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"gmx {words} failed:\n{process.stderr[-2000:]}")
    return process.stdout
