"""A system as the integrator sees it: single atoms and rigid waters (dynamics/bodies.clh)."""

from __future__ import annotations

import numpy as np

from oclnb.dynamics.conditions import BOLTZMANN
from oclnb.errors import InputError, UnsupportedError
from oclnb.forces import layout
from oclnb.forces.frame import LONGEST_EDGE
from oclnb.physics import Settings, System
from oclnb.physics.arrays import Floats
from oclnb.physics.box import minimum_image

# A water further than this fraction from its shape is not one whose coordinates were rounded.
_MOST_STRAIN = 0.15


class Bodies:
    """Refuses, by name, whatever nonbonded forces alone cannot move correctly."""

    def __init__(self, system: System, settings: Settings) -> None:
        if system.bonded_terms:
            raise UnsupportedError(
                f"{system.name} needs {', '.join(system.bonded_terms)}, and dynamics has only "
                "nonbonded forces. It moves single atoms, ions and rigid water."
            )
        box = settings.box_for(system)
        if box is None:
            raise UnsupportedError(
                f"Dynamics needs a periodic box, and {system.name} has none."
            ).about(for_scripts="Give it one, as in system.replace(box=5.0).")
        if box.max() > LONGEST_EDGE:
            raise UnsupportedError(
                f"Dynamics takes a box of at most {LONGEST_EDGE:,.0f} nm, not {box.max():,.0f} nm: "
                "positions are 32-bit fractions of the box, and would be too coarse."
            )
        if system.masses is None:
            raise InputError(f"Dynamics needs masses, and {system.name} has none")
        self.system, self.box, self.masses = system, box, system.masses
        self.waters = self._waters()
        self.moving = np.ones(system.n_atoms, bool)
        self.moving[system.virtual_sites.indices] = False
        if (massless := self.moving & (self.masses == 0)).any():
            atom = massless.argmax()
            raise InputError(f"{system.atom_label(atom)} has no mass, and is no virtual site")
        alone = self.moving.copy()
        alone[np.add.outer(system.rigid_waters.oxygens, range(3))] = False
        singles = np.zeros(alone.sum(), layout.BODY)
        singles["first"], singles["site"] = np.flatnonzero(alone), layout.NO_SITE
        self.records = np.concatenate([self.waters, singles])

    @property
    def inverse_masses(self) -> Floats:
        return self.moving / np.where(self.moving, self.masses, 1)

    @property
    def has_loose_exclusions(self) -> bool:
        """Whether an excluded pair is in two bodies, and so can drift any distance apart."""
        body, oxygens, sites = (
            np.arange(self.system.n_atoms),
            self.waters["first"],
            self.waters["site"],
        )
        has_site = sites != layout.NO_SITE
        body[oxygens + 1] = body[oxygens + 2] = oxygens
        body[sites[has_site]] = oxygens[has_site]
        first, second = body[self.system.exclusions.T]
        return bool((first != second).any())

    def degrees_of_freedom(self, *, thermostat: bool) -> int:
        """Without a thermostat the centre of mass stays at rest."""
        return max(3 * (int(self.moving.sum()) - len(self.waters) - (not thermostat)), 1)

    def random_velocities(self, temperature: float, seed: int) -> Floats:
        spread = np.sqrt(BOLTZMANN * temperature * self.inverse_masses)[:, None]
        velocities = spread * np.random.default_rng(seed).standard_normal((len(spread), 3))
        drift = np.average(velocities, axis=0, weights=self.masses * self.moving)
        return velocities - self.moving[:, None] * drift

    def whole(self, positions: Floats) -> Floats:
        """Each water in one piece, around its oxygen."""
        joined, oxygens, sites = positions.copy(), self.waters["first"], self.waters["site"]
        has_site = sites != layout.NO_SITE
        links = (oxygens + 1, oxygens), (oxygens + 2, oxygens), (sites[has_site], oxygens[has_site])
        for atoms, anchors in links:
            arms = minimum_image(positions[atoms] - positions[anchors], self.box)
            joined[atoms] = positions[anchors] + arms
        return joined

    def _waters(self) -> np.ndarray:
        system, rigid = self.system, self.system.rigid_waters
        waters = np.zeros(len(rigid), layout.BODY)
        waters["first"], waters["d_oh"], waters["d_hh"] = rigid.oxygens, rigid.d_oh, rigid.d_hh
        waters["site"] = layout.NO_SITE
        for i, j, length in ((0, 1, rigid.d_oh), (0, 2, rigid.d_oh), (1, 2, rigid.d_hh)):
            bonds = system.positions[rigid.oxygens + i] - system.positions[rigid.oxygens + j]
            found = np.linalg.norm(minimum_image(bonds, self.box), axis=1)
            if (strained := np.abs(found / length - 1) > _MOST_STRAIN).any():
                n = strained.argmax()
                raise InputError(
                    f"the rigid water at {system.atom_label(rigid.oxygens[n])} is out of shape: "
                    f"a distance of {length[n]:.4g} nm in it is {found[n]:.4g} nm"
                )
        self._attach_sites(waters)
        return waters

    def _attach_sites(self, waters: np.ndarray) -> None:
        water_at = np.full(self.system.n_atoms, -1)
        water_at[waters["first"]] = np.arange(len(waters))
        for batch in self.system.virtual_sites.batches:
            owners = water_at[batch.parents[:, 0]]
            if not (
                batch.kind == "linear"
                and batch.parents.shape[1] == 3
                and (np.diff(batch.parents) == 1).all()
                and (owners >= 0).all()
                and len(np.unique(owners)) == len(owners)
                and (waters["site"][owners] == layout.NO_SITE).all()
            ):
                raise UnsupportedError(
                    f"Dynamics cannot move the virtual sites of {self.system.name}, such as "
                    f"{self.system.atom_label(batch.sites[0])} ({batch.kind}). It takes one site "
                    "in the plane of each rigid water, as in TIP4P."
                )
            waters["site"][owners] = batch.sites
            waters["site_a"][owners], waters["site_b"][owners] = batch.parameters.T
