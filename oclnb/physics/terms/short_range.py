"""The float64 reference: short-range energies, forces and virial from the pair potentials."""

from __future__ import annotations

import contextvars
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.physics import combination
from oclnb.physics.arrays import Flags, Floats, Ints, dot
from oclnb.physics.box import minimum_image
from oclnb.physics.neighbours import Pairs, pairs_within
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.potential.definition import Potential
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.settings import Settings
from oclnb.physics.system import System, with_potential
from oclnb.physics.terms import potentials
from oclnb.quantities import Quantified, Quantities, energies, summary

# A tenth of the resolution of .gro and .pdb files: closer atoms were given the same position.
OVERLAP_DISTANCE = 1e-5
_THREADS = 3  # Finding and adding up the pairs takes a third of the time, on the caller's thread.


class OverlapError(InputError):
    """Two atoms that interact are in the same place, so the energy is infinite.

    Attributes:
        atoms: their two indices, counted from 0.
    """

    atoms: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Quantified):
    """GROMACS's "LJ (SR)" and "Coulomb (SR)" in kJ/mol, with their forces and virial.

    Attributes:
        lj, coulomb: the energies, in kJ/mol.
        forces: (N, 3) in kJ/mol/nm, with those on virtual sites moved to their parents.
        virial: (3, 3), −½ Σ r ⊗ F in kJ/mol.
        atom_lj, atom_coulomb: (N,), half of each of an atom's pairs, plus its self term.
        pair_force_norm: the norm that the forces would have if none of them cancelled.
    """

    lj: float
    coulomb: float
    forces: Floats
    virial: Floats
    atom_lj: Floats
    atom_coulomb: Floats
    pair_force_norm: float

    def _quantities(self) -> Quantities:
        return {
            **energies({"LJ (SR)": self.lj, "Coulomb (SR)": self.coulomb}),
            **summary("forces", self.forces, "kJ/mol/nm"),
            **summary("virial", self.virial, "kJ/mol"),
        }

    def __repr__(self) -> str:
        return f"Evaluation(lj={self.lj:.7g}, coulomb={self.coulomb:.7g}, {len(self.forces)} atoms)"

    def _repr_html_(self) -> str:
        rows = [("LJ (SR)", f"{self.lj:,.4f}"), ("Coulomb (SR)", f"{self.coulomb:,.4f}")]
        return display.html_table(("Term", "kJ/mol"), rows, caption="Reference", numeric=[1])


class Interactions(NamedTuple):
    """A batch of pairs with their energies."""

    pairs: Pairs
    lj: Floats
    coulomb: Floats
    lj_force: Floats  # F/r
    coulomb_force: Floats


def reference(
    system: System, settings: Settings | None = None, *, potential: Potential | None = None
) -> Evaluation:
    """The short-range energies, forces and virial in float64, sharing no code with the kernels.

    Args:
        system: the atoms.
        settings: the interactions. None stands for `Settings()`.
        potential: stands in for Lennard-Jones. By default it is the system's own, if it has one.

    Raises:
        OverlapError: two atoms that interact are in the same place.

    Example:
        oclnb.reference(oclnb.water(500)).coulomb
    """
    settings = settings or Settings()
    system = with_potential(require_type(system, System), potential)
    require_type(settings, Settings)
    atom_lj, atom_coulomb = self_energies(system, settings)
    forces, virial = np.zeros((3, system.n_atoms)), np.zeros((3, 3))
    squares = 0.0
    for pairs, lj, coulomb, lj_force, coulomb_force in interactions(system, settings):
        vectors = pairs.vectors.T.copy()  # NumPy is quick along rows that lie together.
        on_i = (lj_force + coulomb_force) * vectors
        virial -= 0.5 * np.einsum("ak,bk->ab", on_i, vectors)
        squares += 2 * np.square(on_i).sum()
        for atoms, sign in ((pairs.i, 1), (pairs.j, -1)):
            np.add.at(atom_lj, atoms, lj / 2)
            np.add.at(atom_coulomb, atoms, coulomb / 2)
            for axis in range(3):
                np.add.at(forces[axis], atoms, sign * on_i[axis])
    spread, from_sites = system.virtual_sites.spread_with_virial(system.positions, forces.T.copy())
    totals = float(atom_lj.sum()), float(atom_coulomb.sum())
    return Evaluation(*totals, spread, virial + from_sites, atom_lj, atom_coulomb, squares**0.5)


def left_out(system: System, settings: Settings, *, reciprocal: bool = False) -> tuple[str, ...]:
    """The terms of GROMACS's potential energy that the short-range part lacks.

    Args:
        system: the atoms, whose topology may have had bonded terms.
        settings: the interactions.
        reciprocal: whether the reciprocal Coulomb sum was computed.
    """
    terms = [term for term in system.bonded_terms if term != "constraints"]  # they have no energy
    if settings.coulombtype == "ewald" and not reciprocal:
        terms.append("reciprocal Coulomb sum")
    if settings.vdwtype == "ewald":
        terms.append("reciprocal LJ sum")
    if settings.dispcorr != "no":
        terms.append("tail correction")
    return tuple(terms)


def lj_grid_c6(system: System, settings: Settings) -> Floats:
    """(T, T): the c6 that LJ-Ewald's grid uses, whatever the force field's own rule.

    Args:
        system: has the T atom types. Their c6 are in kJ/mol nm⁶, and so is the result.
        settings: has the grid's rule, as `lj_pme_comb_rule`.
    """
    if settings.lj_pme_comb_rule == "geometric":
        return combination.geometric_mean(np.diag(system.c6))
    sigma, epsilon = combination.to_sigma_epsilon(np.diag(system.c6), np.diag(system.c12))
    return combination.lorentz_berthelot(sigma, epsilon)[0]


def self_energies(system: System, settings: Settings) -> tuple[Floats, Floats]:
    """Each atom's LJ and Coulomb energy with itself: half that of an excluded pair at r = 0."""
    lj = settings.lj_beta**6 / 12 * np.diag(system.c6)[system.types]
    return lj, -settings.coulomb_factor * settings.coulomb_self * system.charges**2


def interactions(system: System, settings: Settings) -> Iterator[Interactions]:
    """Every pair within the cut-off, excluded or not, once. Then those of [ pairs_nb ]."""
    batches = pairs_within(system.positions, settings.box_for(system), settings.max_cutoff)
    yield from evaluate_pairs(system, settings, batches)
    if system.nb_pairs:
        yield listed_interactions(system, settings, system.nb_pairs)


def listed_interactions(system: System, settings: Settings, listed: OneFourPairs) -> Interactions:
    """Plain Coulomb and Lennard-Jones of pairs with their own parameters, at any distance."""
    listed.check()
    i, j = listed.atoms.T
    box = system.box if settings.pbc == "xyz" else None
    vectors = minimum_image(system.positions[i] - system.positions[j], box)
    r = np.sqrt(dot(vectors, vectors))
    for k in np.flatnonzero(r < OVERLAP_DISTANCE):
        kind = "a 1-4 pair" if listed is system.pairs else "a pair of [ pairs_nb ]"
        error = OverlapError(
            f"{system.atom_label(i[k])} and {system.atom_label(j[k])} overlap: they are {kind} "
            f"{r[k]:.2g} nm apart. Move one of them. Atoms are counted from 0."
        )
        error.atoms = tuple(sorted((int(i[k]), int(j[k]))))
        raise error
    dispersion, repulsion = listed.c6 / r**6, listed.c12 / r**12
    coulomb = settings.coulomb_factor * listed.charge_products(system.charges) / r
    lj, lj_force = repulsion - dispersion, (12 * repulsion - 6 * dispersion) / r**2
    return Interactions(Pairs(i, j, vectors, r), lj, coulomb, lj_force, coulomb / r**2)


def evaluate_pairs(
    system: System, settings: Settings, batches: Iterable[Pairs]
) -> Iterator[Interactions]:
    exclusions = Exclusions(system)
    tables = np.stack([system.c6, system.c12, lj_grid_c6(system, settings)]).reshape(3, -1)
    has_lj = tables.any(axis=0)
    own = BoundPotential(system, settings) if system.potential else None

    def evaluate(pairs: Pairs) -> Interactions:
        i, j, _, r = pairs
        qq = settings.coulomb_factor * system.charges[i] * system.charges[j]
        kind = system.types[i] * len(system.c6) + system.types[j]
        with_lj, included = has_lj[kind], ~exclusions.holds(i, j)
        if own:
            with_lj = r < OVERLAP_DISTANCE
            with_lj[with_lj] = own.is_singular(i[with_lj], j[with_lj])
        _refuse_overlap(system, pairs, included & (with_lj | (qq != 0)))

        v, f = potentials.coulomb(r, included & (qq != 0), settings)
        lj, lj_force = np.zeros((2, len(r)))
        some = np.flatnonzero(included if own else with_lj)
        if own:
            lj[some], lj_force[some] = own.term(i[some], j[some], r[some])
        else:
            c6, c12, grid_c6 = tables.take(kind[some], axis=1)
            lj[some], lj_force[some] = potentials.lennard_jones(
                r[some], included[some], c6, c12, grid_c6, settings
            )
        return Interactions(pairs, lj, qq * v, lj_force, qq * f)

    # A user's own function may not be safe to call from two threads.
    return map(evaluate, batches) if own else _on_threads(evaluate, batches)


def _on_threads(
    evaluate: Callable[[Pairs], Interactions], batches: Iterable[Pairs]
) -> Iterator[Interactions]:
    """`map`, with a few batches under way at a time. The order, and so every sum, stays."""
    under_way = deque[Future[Interactions]]()
    with ThreadPoolExecutor(_THREADS) as pool:
        for pairs in batches:
            under_way.append(pool.submit(contextvars.copy_context().run, evaluate, pairs))
            if len(under_way) > _THREADS:
                yield under_way.popleft().result()
        for each in under_way:
            yield each.result()


def _refuse_overlap(system: System, pairs: Pairs, interacting: Flags) -> None:
    for k in np.flatnonzero(interacting & (pairs.distances < OVERLAP_DISTANCE)):
        atoms = tuple(sorted((int(pairs.i[k]), int(pairs.j[k]))))
        first, second = map(system.atom_label, atoms)
        error = OverlapError(
            f"{first} and {second} overlap: they are {pairs.distances[k]:.2g} nm apart and not "
            "excluded from each other. Remove or move one of them. Atoms are counted from 0."
        )
        error.atoms = atoms
        raise error


class Exclusions:
    """Tells quickly which of many pairs a system excludes."""

    def __init__(self, system: System) -> None:
        low, high = system.exclusions.T.astype(np.int64)
        self.n_atoms = system.n_atoms
        self.keys = low * self.n_atoms + high
        self.last_partner = np.full(self.n_atoms, -1)
        np.maximum.at(self.last_partner, low, high)

    def holds(self, i: Ints, j: Ints) -> Flags:
        low, high = np.minimum(i, j), np.maximum(i, j)
        found = high <= self.last_partner[low]
        keys = low[found] * self.n_atoms + high[found]
        found[found] = self.keys[self.keys.searchsorted(keys)] == keys
        return found
