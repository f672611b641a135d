"""A live GROMACS as an oracle: OCLNB_GMX or gmx on the path, and gmx_d for double precision."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import oclnb
from tests.support.needs import need

# For each family: the force field, its water, the shape of the box, and its usual .mdp options.
FAMILIES = {
    "amber": ("amber99sb-ildn", "tip3p", "dodecahedron", "coulombtype = PME, DispCorr = EnerPres"),
    "charmm": (
        *("charmm27", "tip3p", "octahedron"),
        "coulombtype = PME, vdw-modifier = force-switch, rvdw-switch = 0.8",
    ),
    "opls": ("oplsaa", "tip4p", "cubic", "coulombtype = PME, DispCorr = Ener"),
    "gromos": ("gromos54a7", "spc", "cubic", "coulombtype = reaction-field, epsilon-rf = 61"),
}
ROWS = (
    *("LJ-14", "Coulomb-14", "LJ (SR)", "Disper. corr.", "Coulomb (SR)"),
    *("Coul. recip.", "LJ recip."),
)
_ONE_CORE = "-ntmpi 1 -ntomp 1 -nb cpu -pin off"

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "GMX_DISABLE_GPU_DETECTION": "1",
    # With domain decomposition, step 0 keeps the file's rounded virtual sites.
    "GMX_DD_SINGLE_RANK": "0",
}
# Each side-chain atom: name, the three atoms that it is placed from, bond (Å), angle, torsion.
_SIDE_CHAINS = {
    "GLY": "",
    "ALA": "CB C N CA 1.53 110 -122",
    "SER": "CB C N CA 1.53 110 -122, OG N CA CB 1.42 111 60",
    "ASP": "CB C N CA 1.53 110 -122, CG N CA CB 1.52 113 -65, OD1 CA CB CG 1.25 119 -60,"
    "OD2 CA CB CG 1.25 119 120",
    "LYS": "CB C N CA 1.53 110 -122, CG N CA CB 1.52 113 -65, CD CA CB CG 1.52 112 180,"
    "CE CB CG CD 1.52 112 180, NZ CG CD CE 1.49 112 180",
    "PHE": "CB C N CA 1.53 110 -122, CG N CA CB 1.51 114 -65, CD1 CA CB CG 1.39 120 90,"
    "CD2 CA CB CG 1.39 120 -90, CE1 CB CG CD1 1.39 120 180, CE2 CB CG CD2 1.39 120 180,"
    "CZ CG CD1 CE1 1.39 120 0",
}


def _place(a, b, c, bond, angle, torsion):
    along = (c - b) / np.linalg.norm(c - b)
    normal = np.cross(b - a, along)
    normal /= np.linalg.norm(normal)
    angle, torsion = np.radians([angle, torsion])
    across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
    return c + bond * (np.sin(angle) * across - np.cos(angle) * along)


def peptide_pdb(sequence="LYS ALA PHE ASP SER LYS GLY"):
    """The heavy atoms of an extended chain, from ideal bond lengths and angles."""
    atoms = {"N": np.array([-1.46, 0, 0]), "CA": np.zeros(3), "C": np.array([0.55, 1.42, 0])}
    rows = []
    for number, residue in enumerate(sequence.split(), 1):
        n, ca, c = atoms.values()
        atoms["O"] = _place(n, ca, c, 1.23, 121, -40)
        for entry in filter(None, _SIDE_CHAINS[residue].split(",")):
            name, *words = entry.split()
            atoms[name] = _place(*(atoms[word] for word in words[:3]), *map(float, words[3:]))
        for name, (x, y, z) in atoms.items():
            label = f"ATOM  {len(rows) + 1:5d}  {name:<3s} {residue} A{number:4d}"
            rows.append(f"{label}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00")
        atoms = {"N": _place(n, ca, c, 1.33, 116, 140)}
        atoms["CA"] = _place(ca, c, atoms["N"], 1.46, 122, 180)
        atoms["C"] = _place(c, atoms["N"], atoms["CA"], 1.52, 111, -120)
    return "\n".join([*rows, "END", ""])


def without_bonded_terms(topology):
    """The text of a preprocessed topology with the same exclusions and only nonbonded forces."""
    kept, section = [], ""
    for line in topology.splitlines():
        words = line.partition(";")[0].split()
        if header := re.match(r"\s*\[\s*(\w+)", line):
            section = header[1]
        elif words and section == "bonds":
            line = f"{words[0]} {words[1]} 5"
        elif section in ("angles", "dihedrals", "cmap") or section.endswith("restraints"):
            continue
        kept.append(line)
    return "\n".join(kept) + "\n"


class Answer(NamedTuple):
    """What GROMACS gives for one frame, and the same input as oclnb reads it."""

    system: oclnb.System
    settings: oclnb.Settings
    rows: dict  # Those of ROWS that md.log has, in kJ/mol.
    forces: np.ndarray  # The sum of all nonbonded forces, with those on virtual sites spread.


class Gromacs:
    """Runs gmx, or gmx_d if `double`, in one folder.

    A test that Debian 12's GROMACS 2022 cannot serve names the year that it needs, as `since`.
    """

    def __init__(self, folder, double=False, since=None):
        if double:
            program = shutil.which("gmx_d")
            need(program, "gmx_d was not found: install Debian's gromacs")
        else:
            program = shutil.which(os.environ.get("OCLNB_GMX") or "gmx")
            need(program, "GROMACS was not found: put gmx on the path, or name it in OCLNB_GMX")
        self.double = double
        self.program, self.folder = program, Path(folder)
        self.library = Path(program).resolve().parent.parent / "share" / "gromacs" / "top"
        if since is not None and self.year < since:
            reason = f"needs GROMACS {since}, not {self.year}: name one in OCLNB_GMX"
            need("OCLNB_GMX" not in os.environ, reason)  # CI also runs on Debian's, on purpose.
            pytest.skip(reason)

    @property
    def year(self):
        """Of the release."""
        return int(re.search(r"GROMACS version:\s*(\d+)", self("--version"))[1])

    def __call__(self, command, answers=""):
        done = subprocess.run(
            [self.program, "-quiet", "-nobackup", *command.split()],
            input=answers,
            cwd=self.folder,
            env=os.environ | _ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    def solvated_peptide(self, forcefield, water, options="", shape="dodecahedron"):
        """Leaves conf.gro and topol.top as pdb2gmx and solvate write them."""
        (self.folder / "peptide.pdb").write_text(peptide_pdb())
        self(f"pdb2gmx -f peptide.pdb -o dry.gro -ff {forcefield} -water {water} {options}")
        self(f"editconf -f dry.gro -o boxed.gro -bt {shape} -box 3.1")
        solvent = water if water in ("tip4p", "tip5p") else "spc216"
        self(f"solvate -cp boxed.gro -cs {solvent}.gro -p topol.top -o conf.gro")

    def energies(self, options, conf="conf.gro"):
        """Every energy term of step 0, by name. Leaves run.mdp, run.tpr, run.log and run.edr."""
        self.prepare(options, conf)
        self(f"mdrun -deffnm run {_ONE_CORE} -noconfout")
        return {name: values[-1] for name, values in self.series("run.edr").items()}

    def prepare(self, options, conf="conf.gro", top="topol.top", extra=""):
        """Write run.mdp and run.tpr, for one step. Commas separate the `options`."""
        fixed = "nsteps = 0\ncontinuation = yes\nverlet-buffer-tolerance = -1\nrlist = 1.05\n"
        (self.folder / "run.mdp").write_text(fixed + options.replace(", ", "\n") + "\n")
        self(f"grompp -f run.mdp -c {conf} -r {conf} -p {top} -o run.tpr -maxwarn 9 {extra}")

    def series(self, edr):
        """Each term of an .edr file over its frames, by name."""
        self(f"energy -f {edr} -o run.xvg -dp", " ".join(map(str, range(1, 200))) + "\n\n")
        text = (self.folder / "run.xvg").read_text()
        names = re.findall(r'@ s\d+ legend "(.*)"', text)
        table = np.loadtxt(text.splitlines(), comments=("#", "@"), ndmin=2)
        return dict(zip(names, table.T[1:], strict=True))

    def rerun(self, trajectory):
        """The `series` of `mdrun -rerun` with run.tpr. Leaves run.log and run.edr."""
        self(f"mdrun -deffnm run -rerun {trajectory} -rerunvsite {_ONE_CORE}")
        return self.series("run.edr")

    def nonbonded(self, options, conf="conf.gro"):
        """The `Answer` for topol.top. Leaves the files that `energies` does."""
        options += ", nstfout = 1"
        self.prepare(options, conf, extra="-pp whole.top")
        stripped = without_bonded_terms((self.folder / "whole.top").read_text())
        (self.folder / "nonbonded.top").write_text(stripped)
        self.prepare(options, conf, "nonbonded.top")
        rows = {name: values[0] for name, values in self.rerun(conf).items() if name in ROWS}
        system, settings = self.load(conf)
        # The forces are the last block of the only frame.
        frame = (self.folder / "run.trr").read_bytes()
        kind = np.dtype(">f8" if self.double else ">f4")
        forces = np.frombuffer(frame[-3 * system.n_atoms * kind.itemsize :], kind)
        return Answer(system, settings, rows, forces.reshape(-1, 3).astype(float))

    def load(self, conf="conf.gro"):
        """The system and the settings of topol.top and run.mdp, as oclnb reads them."""
        mdp = self.folder / "run.mdp"
        system = oclnb.load_system(
            self.folder / conf, self.folder / "topol.top", mdp=mdp, include_dirs=self.library
        )
        return system, oclnb.Settings.from_mdp(mdp)


def peptide_in_water(family, folder):
    """A `Gromacs` in double precision, with conf.gro and topol.top of one of FAMILIES in `folder`.

    Example:
        answer = peptide_in_water("amber", tmp_path).nonbonded(FAMILIES["amber"][-1])
    """
    shutil.copytree(_made_once(family).name, folder, dirs_exist_ok=True)
    return Gromacs(folder, double=True)


@functools.cache
def _made_once(family):
    forcefield, water, shape, _ = FAMILIES[family]
    folder = tempfile.TemporaryDirectory(prefix="oclnb-peptide-")
    Gromacs(folder.name, double=True).solvated_peptide(forcefield, water, shape=shape)
    return folder
