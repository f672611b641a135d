"""A live GROMACS as an oracle: OCLNB_GMX, or gmx on the path."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tests.support.needs import need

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


class Gromacs:
    """Runs gmx in one folder."""

    def __init__(self, folder):
        program = shutil.which(os.environ.get("OCLNB_GMX") or "gmx")
        need(program, "GROMACS was not found: put gmx on the path, or name it in OCLNB_GMX")
        self.program, self.folder = program, Path(folder)
        self.library = Path(program).resolve().parent.parent / "share" / "gromacs" / "top"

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
        """Every energy term of step 0, by name. Leaves the parameters in run.mdp."""
        fixed = "nsteps = 0\ncontinuation = yes\nverlet-buffer-tolerance = -1\nrlist = 1.05\n"
        (self.folder / "run.mdp").write_text(fixed + options.replace(", ", "\n") + "\n")
        self(f"grompp -f run.mdp -c {conf} -r {conf} -p topol.top -o run.tpr -maxwarn 9")
        self("mdrun -deffnm run -ntmpi 1 -ntomp 1 -nb cpu -pin off -noconfout")
        self("energy -f run.edr -o run.xvg -dp", " ".join(map(str, range(1, 90))) + "\n\n")
        text = (self.folder / "run.xvg").read_text()
        names = re.findall(r'@ s\d+ legend "(.*)"', text)
        return dict(zip(names, map(float, text.splitlines()[-1].split()[1:]), strict=True))
