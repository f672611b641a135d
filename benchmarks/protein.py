"""Makes a protein system for peers.py: villin in CHARMM's TIP3P, in a rhombic dodecahedron.

    python benchmarks/protein.py FOLDER [--copies 2]

It leaves conf.gro, md.mdp, and a topol.top that includes no other file. The structure is the one
that comes with OpenMM, and GROMACS is `OCLNB_GMX` or the `gmx` on the path.
"""

from __future__ import annotations

import argparse
import importlib.resources
import re
import shutil
import tempfile
from pathlib import Path

import gromacs_peer

_OPTIONS = """\
coulombtype = PME
rcoulomb = 1.2
rvdw = 1.2
vdw-modifier = force-switch
rvdw-switch = 1.0
"""
_COMMANDS = (
    "pdb2gmx -f villin.pdb -o dry.gro -ff charmm27 -water tips3p -ignh",
    "editconf -f dry.gro -o boxed.gro -bt dodecahedron -box 4.97",
    "solvate -cp boxed.gro -p topol.top -o wet.gro",
    "grompp -f md.mdp -c wet.gro -pp whole.top -maxwarn 5",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="along each box vector")
    args = parser.parse_args()
    if (gmx := gromacs_peer.find()) is None:
        parser.error("GROMACS was not found")
    structure = importlib.resources.files("openmm.app") / "data" / "test.pdb"
    lines = structure.read_text().splitlines(keepends=True)
    protein = [line for line in lines if line[:4] == "ATOM" and line[17:20] not in ("HOH", " Cl")]
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "villin.pdb").write_text("".join(protein).replace("HIE", "HIS"))
        (work / "md.mdp").write_text(_OPTIONS)
        copy = f"genconf -f wet.gro -o conf.gro -nbox {args.copies} {args.copies} {args.copies}"
        for command in (*_COMMANDS, copy):
            gromacs_peer.run(gmx, command, folder=work)
        types, molecules = re.split(r"\[ molecules \]", (work / "whole.top").read_text())
        topology = f"{types}[ molecules ]{molecules * args.copies**3}"
        (args.folder / "topol.top").write_text(topology)
        for file in ("conf.gro", "md.mdp"):
            shutil.copy(work / file, args.folder)


if __name__ == "__main__":
    main()
