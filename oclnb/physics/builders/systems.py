"""Ready-made systems of any size, with everything that dynamics needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oclnb.errors import InputError
from oclnb.physics import combination
from oclnb.physics.arrays import MAX_ATOMS, Floats, Ints, floats, whole_number
from oclnb.physics.builders.liquid import fill_cube
from oclnb.physics.builders.models import (
    ARGON,
    CHLORIDE,
    ROCK_SALT_EDGE,
    SODIUM,
    SPC,
    SPC_HH,
    SPC_OH,
    Atom,
)
from oclnb.physics.neighbours import pairs_within
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.system import System

_WATER_MOLARITY = 55.4  # mol/l
_MAX_MOLARITY = 6.0  # about where NaCl saturates
_ION_SPACING = 0.45  # nm: keeps ions out of each other's first shell


def water(n_molecules: int = 1000, *, seed: int = 0) -> System:
    """Rigid SPC water at 0.998 g/cm³ in a cube.

    Args:
        n_molecules: of three atoms each. A 1 nm cut-off needs 267 or more.
        seed: the same one gives the same positions.
    """
    count = whole_number("n_molecules", n_molecules, 1, MAX_ATOMS // 3)
    molecules = fill_cube(SPC, count, _generator(seed))
    return _solution("SPC water", molecules, np.empty((0, 3)), SPC.edge(count))


def argon(n_atoms: int = 1000, *, seed: int = 0) -> System:
    """Liquid argon at 1.393 g/cm³ (87 K) in a cube.

    Args:
        n_atoms: a 1 nm cut-off needs 168 or more.
        seed: the same one gives the same positions.
    """
    count = whole_number("n_atoms", n_atoms, 1, MAX_ATOMS)
    return _assemble(
        fill_cube(ARGON, count, _generator(seed))[:, 0],
        ARGON.atoms,
        np.zeros(count, int),
        name="liquid argon",
        box=ARGON.edge(count),
        residue_names=np.full(count, ARGON.residue),
        groups={"Argon": np.arange(count)},
    )


def salt(cells: int = 4, *, lattice_constant: float = ROCK_SALT_EDGE) -> System:
    """A perfect rock-salt crystal.

    Args:
        cells: the cubic cells along each edge. Each has four Na⁺ and four Cl⁻.
        lattice_constant: the edge of one cell, in nm.
    """
    per_edge = 2 * whole_number("cells", cells, 1, int((MAX_ATOMS / 8) ** (1 / 3)))
    spacing = float(floats("lattice_constant", lattice_constant, ())) / 2
    if spacing <= 0:
        raise InputError(f"lattice_constant must be positive, not {lattice_constant}")
    sites = np.indices((per_edge,) * 3).reshape(3, -1).T
    kinds = sites.sum(axis=1) % 2
    return _assemble(
        (sites + 0.5) * spacing,
        (SODIUM, CHLORIDE),
        kinds,
        name="rock salt",
        box=per_edge * spacing,
        residue_names=np.array([SODIUM.name, CHLORIDE.name])[kinds],
        groups={SODIUM.name: kinds == 0, CHLORIDE.name: kinds == 1},
    )


def salt_water(n_molecules: int = 1000, *, molarity: float = 0.5, seed: int = 0) -> System:
    """Water with some of its molecules swapped for Na⁺ and Cl⁻: at least one pair of them.

    Args:
        n_molecules: waters and ions together.
        molarity: of the salt in mol/l, up to 6.
        seed: the same one gives the same positions.
    """
    count = whole_number("n_molecules", n_molecules, 3, MAX_ATOMS // 3)
    molarity = float(floats("molarity", molarity, ()))
    if not 0 < molarity <= _MAX_MOLARITY:
        raise InputError(f"molarity must be above 0 and at most {_MAX_MOLARITY:g}, not {molarity}")
    rng, edge = _generator(seed), SPC.edge(count)
    molecules = fill_cube(SPC, count, rng)
    n_ions = 2 * max(1, round(count * molarity / _WATER_MOLARITY))
    swapped = _scattered(molecules[:, 0], n_ions, edge, rng)
    return _solution("salt water", np.delete(molecules, swapped, 0), molecules[swapped, 0], edge)


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(whole_number("seed", seed, 0, 2**63))


def _solution(name: str, molecules: Floats, ions: Floats, edge: float) -> System:
    """Water, then the first half of `ions` as sodium and the second as chloride."""
    n_waters, oxygens = len(molecules), 3 * np.arange(len(molecules))
    kinds = np.concatenate([np.tile([0, 1, 2], n_waters), np.repeat([3, 4], len(ions) // 2)])
    groups = {"Water": kinds < 3, "Ions": kinds >= 3, "NA": kinds == 3, "CL": kinds == 4}
    return _assemble(
        np.concatenate([molecules.reshape(-1, 3), ions]),
        (*SPC.atoms, SODIUM, CHLORIDE),
        kinds,
        name=name,
        box=edge,
        exclusions=np.add.outer(oxygens, [[0, 1], [0, 2], [1, 2]]).reshape(-1, 2),
        residue_names=np.array([SPC.residue] * 3 + [SODIUM.name, CHLORIDE.name])[kinds],
        residue_ids=np.cumsum((kinds == 0) | (kinds >= 3)),
        groups={key: members for key, members in groups.items() if members.any()},
        rigid_waters=RigidWaters(oxygens, np.full(n_waters, SPC_OH), np.full(n_waters, SPC_HH)),
    )


def _assemble(positions: Floats, atoms: Sequence[Atom], kinds: Ints, **fields: Any) -> System:
    """A system whose atom k is a copy of `atoms[kinds[k]]`."""
    lj, types = np.unique([(a.sigma, a.epsilon) for a in atoms], axis=0, return_inverse=True)
    return System(
        positions,
        np.array([atom.charge for atom in atoms])[kinds],
        types.ravel()[kinds],
        *combination.lorentz_berthelot(*lj.T),
        masses=np.array([atom.mass for atom in atoms])[kinds],
        atom_names=np.array([atom.name for atom in atoms])[kinds],
        elements=np.array([atom.element for atom in atoms])[kinds],
        **fields,
    )


def _scattered(points: Floats, count: int, edge: float, rng: np.random.Generator) -> Ints:
    """A random choice of points, apart from each other as far as their number allows."""
    crowded: dict[int, list[int]] = {}
    for pairs in pairs_within(points, np.eye(3) * edge, _ION_SPACING):
        for i, j in zip(pairs.i.tolist(), pairs.j.tolist(), strict=True):
            crowded.setdefault(i, []).append(j)
            crowded.setdefault(j, []).append(i)
    apart, others, blocked = [], [], set[int]()
    for point in rng.permutation(len(points)).tolist():
        if point in blocked:
            others.append(point)
        else:
            apart.append(point)
            blocked.update(crowded.get(point, ()))
    return rng.permutation((apart + others)[:count])
