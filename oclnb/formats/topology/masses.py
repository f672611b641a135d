"""Hydrogen mass repartitioning, which an .mdp asks for with mass-repartition-factor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from oclnb.formats.scanning import Notes
from oclnb.formats.text import Line
from oclnb.formats.topology.molecule import Molecule


def repartition_masses(
    molecules: Iterable[Molecule], factor: float, origin: Line, notes: Notes
) -> None:
    """Raise every mass to `factor` times the smallest, at the cost of the atom that it is bound to.

    A settle counts as two bonds. Atoms without a bond and virtual sites keep their masses.
    """
    molecules = list(dict.fromkeys(molecules))
    masses = [atom.mass for molecule in molecules for atom in molecule.atoms if atom.mass > 0]
    least = factor * min(masses, default=0.0)
    for molecule in molecules:
        partners = defaultdict(set)
        settled = [(oxygen, oxygen + k) for oxygen, _, _ in molecule.settles for k in (1, 2)]
        for i, j in molecule.bonds + settled:
            partners[i].add(j)
            partners[j].add(i)
        atoms = molecule.atoms
        for light in [k for k, atom in enumerate(atoms) if 0 < atom.mass < least]:
            label = f"atom {light + 1} of {molecule.name}"
            if not partners[light]:
                notes.add(origin, f"Light atoms of {molecule.name} that have no bond stay light.")
                continue
            if len(partners[light]) > 1:
                raise origin.error(f"{label} has several bonds, so none can give it mass")
            (heavy,) = partners[light]
            left = atoms[heavy].mass - (least - atoms[light].mass)
            if left < least:
                raise origin.error(f"{label} is bound to an atom that is too light to give it mass")
            atoms[light] = atoms[light]._replace(mass=least)
            atoms[heavy] = atoms[heavy]._replace(mass=left)
