"""Listed pairs on the device: 1-4 pairs, and two rarer kinds (kernels/nonbonded/pairs14.cl)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pyopencl import cltypes

from oclnb.forces import BoundTerm, Contribution, ForceTerm, Workspace
from oclnb.forces.layout import virial_matrix
from oclnb.forces.term import Table
from oclnb.nonbonded.constants import CUTOFF_SHRINK
from oclnb.opencl import BuildRequest, Device, Launch, Program
from oclnb.physics import OneFourPairs, Settings, System
from oclnb.physics.arrays import Floats
from oclnb.physics.terms import far_exclusions
from oclnb.physics.terms.one_four import reference_listed

_LINK = np.dtype([("partner", "u4"), ("pair", "u4"), ("c6", "f4"), ("c12", "f4"), ("qq", "f4")])


class _ListedPairs(ForceTerm):
    """A term that is a sum over a list of pairs, with one row for each of the two interactions."""

    _ROWS: ClassVar[tuple[str, str]]
    _FAR_EXCLUSIONS: ClassVar[int] = 0

    def requests(self, system: System, settings: Settings, device: Device) -> list[BuildRequest]:
        """One program, the same for every system. Pairs that cannot be computed are refused."""
        self._pairs(system, settings).check()
        defines = {"FAR_EXCLUSIONS": self._FAR_EXCLUSIONS}
        return [BuildRequest("nonbonded/pairs14.cl", defines=defines)]

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """Upload each atom's partners and their parameters."""
        pairs = self._pairs(system, settings)
        return BoundPairs(space, programs[0], system, settings, pairs, self._ROWS)

    def reference(self, system: System, settings: Settings) -> Contribution:
        """The same sums by NumPy, in float64."""
        lj, coulomb, forces, virial = reference_listed(
            system, settings, self._pairs(system, settings)
        )
        sums = float(lj.sum()), float(coulomb.sum())
        return Contribution(dict(zip(self._ROWS, sums, strict=True)), forces, virial)

    @abstractmethod
    def _pairs(self, system: System, settings: Settings) -> OneFourPairs: ...


@dataclass(frozen=True)
class Pairs14(_ListedPairs):
    """GROMACS's "LJ-14" and "Coulomb-14", from `system.pairs`.

    Example:
        oclnb.Nonbonded(rt, system, settings).compute().terms["LJ-14"]
    """

    name = "1-4 pairs"
    covers = ("1-4 pairs",)
    _ROWS = ("LJ-14", "Coulomb-14")

    def _pairs(self, system: System, settings: Settings) -> OneFourPairs:
        return system.pairs


@dataclass(frozen=True)
class NbPairs(_ListedPairs):
    """The pairs of [ pairs_nb ]. They belong to the short-range part, and not among `terms`."""

    name = "[ pairs_nb ]"
    _ROWS = ("LJ (SR)", "Coulomb (SR)")

    def _pairs(self, system: System, settings: Settings) -> OneFourPairs:
        return system.nb_pairs


NB_PAIRS = NbPairs()


@dataclass(frozen=True)
class FarExclusions(_ListedPairs):
    """Takes excluded pairs that are further apart than the cut-off out of Ewald's sums."""

    name = "far exclusions"
    _ROWS = far_exclusions.ROWS
    _FAR_EXCLUSIONS = 1

    def reference(self, system: System, settings: Settings) -> Contribution:
        """The same sums by NumPy, in float64."""
        return far_exclusions.reference_far_exclusions(system, settings)

    def _pairs(self, system: System, settings: Settings) -> OneFourPairs:
        return far_exclusions.excluded_pairs(system, settings)


@dataclass(frozen=True)
class ExclusionAlarm(FarExclusions):
    """Adds nothing to the forces, unless a pair needs `FarExclusions`. Then it adds NaN.

    Every evaluation looks for NaN anyway, so this costs one small launch and no transfer. On the
    host, measuring the pairs would take longer than a GPU's whole evaluation.
    """

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """Upload each atom's partners, with NaN for each parameter that is not 0."""
        pairs = self._pairs(system, settings)
        return BoundPairs(space, programs[0], system, settings, pairs, self._ROWS, as_nan=True)


EXCLUSION_ALARM = ExclusionAlarm()


def may_need_far_exclusions(system: System, settings: Settings, terms: Sequence[ForceTerm]) -> bool:
    """Whether other positions could call for a `FarExclusions` that those of `system` do not."""
    return (
        len(system.exclusions) > 0
        and any(name.startswith("reciprocal") for term in terms for name in term.covers)
        and not any(isinstance(term, FarExclusions) for term in terms)
        and not far_exclusions.has_far_exclusions(system, settings)
    )


class BoundPairs:
    """`pairs` on the device. Their Lennard-Jones and Coulomb energies go into the two `rows`."""

    def __init__(
        self,
        space: Workspace,
        program: Program,
        system: System,
        settings: Settings,
        pairs: OneFourPairs,
        rows: tuple[str, str],
        *,
        as_nan: bool = False,
    ) -> None:
        self._space, self.pairs, self.rows = space, pairs, rows
        ends = pairs.atoms.ravel()  # Those of pair k are at 2k and 2k + 1.
        order = np.argsort(ends, kind="stable")
        owners, first_links = np.unique(ends[order], return_index=True)
        products = settings.coulomb_factor * pairs.charge_products(system.charges)
        links = np.zeros(len(ends) + 1, _LINK)  # A buffer cannot be empty.
        links["partner"][:-1], links["pair"][:-1] = ends[order ^ 1], order // 2
        for name, values in (("c6", pairs.c6), ("c12", pairs.c12), ("qq", products)):
            links[name][:-1] = values[order // 2]
            if as_nan:
                links[name][links[name] != 0] = np.nan

        cutoffs2 = CUTOFF_SHRINK * np.square([settings.rvdw, settings.rcoulomb])
        space["cutoffs2"] = cltypes.make_float2(*cutoffs2)  # type: ignore[attr-defined]
        space["betas"] = cltypes.make_float2(settings.lj_beta, settings.beta)  # type: ignore[attr-defined]
        space["owner_count"] = len(owners)
        space.put("owners", np.append(owners, [0]).astype(np.uint32))
        space.put("link_start", np.append(first_links, [len(ends)]).astype(np.uint32))
        space.put("links", links.view(np.uint32))
        self.energy_buffer = space.allocate("pair_energies", len(pairs) + 1, 8)
        space.allocate("pair_virials", len(owners) + 1, 24)
        self.tables = [
            Table(self.energy_buffer, len(pairs), 2),
            Table(space["pair_virials"], len(owners), 6),
        ]
        kernel = program.kernel("pairs14")
        self._launches = {
            True: [space.over_items(kernel, len(owners))],
            False: [space.over_items(kernel, len(owners), pair_energies=None, pair_virials=None)],
        }

    def set_box(self, system: System) -> None:
        """Nothing here depends on the box."""

    def launches(self, energies: bool) -> list[Launch]:
        return self._launches[energies]

    def pair_energies(self) -> Floats:
        """(2, M) in kJ/mol: the LJ and the Coulomb energy of each pair."""
        rows = self._space["pair_energies"].read(np.float32).reshape(-1, 2)
        return rows[: len(self.pairs)].T.astype(np.float64, order="C")

    def energies(self) -> dict[str, float]:
        return dict(zip(self.rows, self.pair_energies().sum(axis=1).tolist(), strict=True))

    def virial(self) -> Floats:
        rows = self._space["pair_virials"].read(np.float32).reshape(-1, 6)
        return virial_matrix(*rows.sum(axis=0, dtype=np.float64))

    def from_sums(self, sums: Floats) -> tuple[dict[str, float], Floats]:
        """The energies and the virial, from the sums of the columns of `tables`."""
        return dict(zip(self.rows, sums[:2].tolist(), strict=True)), virial_matrix(*sums[2:8])
