"""Trajectories for tests: written by MDAnalysis, or run by GROMACS at constant pressure."""

import warnings

import numpy as np

import oclnb
from oclnb.formats import write_gro
from tests.support.gromacs import FAMILIES, peptide_in_water


def write_trajectory(path, positions, boxes):
    """Frames 0.1 ps apart, from positions (F, N, 3) and boxes (F, 3, 3) in nm."""
    frames = list(enumerate(zip(positions, boxes, strict=False)))
    if path.suffix == ".gro":
        texts = []
        for n, (points, box) in frames:
            write_gro(path, oclnb.System.from_arrays(points, box=box, name=f"Atoms t= {n / 10}"))
            texts.append(path.read_text())
        path.write_text("".join(texts))
        return path
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import MDAnalysis

        universe = MDAnalysis.Universe.empty(len(positions[0]), trajectory=True)
        with MDAnalysis.Writer(str(path), len(positions[0]), multiframe=True) as writer:
            for n, (points, box) in frames:
                universe.atoms.positions = 10 * points
                universe.dimensions = MDAnalysis.lib.mdamath.triclinic_box(*(10 * box))
                universe.trajectory.ts.data["time"] = n / 10
                writer.write(universe.atoms)
    return path


def breathing(system, path, count):
    """A trajectory of `system` in which the box and the atoms swell and shrink by up to 1%."""
    scales = 1 + 0.01 * np.sin(np.arange(count))[:, None, None]
    return write_trajectory(path, system.positions * scales, system.box * scales)


def constant_pressure_run(family, folder):
    """A `Gromacs` with md.xtc in its folder: five frames of a peptide in a shrinking water box."""
    gmx, options = peptide_in_water(family, folder), FAMILIES[family][-1]
    gmx.prepare("integrator = steep")
    gmx("mdrun -deffnm run -nsteps 15 -nt 1 -c relaxed.gro")
    gmx.prepare(
        f"{options}, tcoupl = v-rescale, tc-grps = System, tau-t = 0.1, ref-t = 300, ld-seed = 1, "
        "pcoupl = Berendsen, tau-p = 0.1, nstpcouple = 1, compressibility = 4.5e-5, ref-p = 3000, "
        "nstxout-compressed = 5",
        "relaxed.gro",
    )
    gmx("mdrun -deffnm run -nsteps 20 -nt 1 -noconfout -x md.xtc")
    return gmx
