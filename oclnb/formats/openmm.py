"""A System and Settings from an `openmm.System`. OpenMM is not needed until one is passed in."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.formats.residues import everyday_type, number_and_code
from oclnb.physics.arrays import Floats, floats
from oclnb.physics.combination import from_sigma_epsilon
from oclnb.physics.pairs import OneFourPairs
from oclnb.physics.rigid import RigidWaters
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.units import in_md_units
from oclnb.physics.virtual_sites import Site, order_sites

_BONDED = {
    "HarmonicBondForce": "bonds",
    "CustomBondForce": "bonds",
    "HarmonicAngleForce": "angles",
    "CustomAngleForce": "angles",
    "PeriodicTorsionForce": "dihedrals",
    "RBTorsionForce": "dihedrals",
    "CustomTorsionForce": "dihedrals",
    "CMAPTorsionForce": "CMAP",
    "CustomExternalForce": "restraints",
    "CustomCentroidBondForce": "restraints",
    "CustomCompoundBondForce": "restraints",
}
_NO_CUTOFF = 1000.0  # nm: beyond any system that is computed without one.
_NO_ENERGY = ("CMMotionRemover", "AndersenThermostat", "MonteCarlo")


def convert_openmm(system: Any, positions: Any, *, topology: Any = None, box: Any = None) -> System:
    """Every exception becomes an exclusion. Those that keep some energy are 1-4 pairs too."""
    force, terms = _sort_forces(system)
    n = system.getNumParticles()
    if force.getNumParticles() != n:
        raise InputError(f"the NonbondedForce has {force.getNumParticles()} particles, not {n}")
    charges, sigma, epsilon = _plain([force.getParticleParameters(k) for k in range(n)]).T
    exceptions = [force.getExceptionParameters(k) for k in range(force.getNumExceptions())]
    table = _plain(exceptions).reshape(-1, 5)
    masses = _plain([system.getParticleMass(k) for k in range(n)])
    waters = _rigid_waters(system, masses)
    if system.getNumConstraints() > 3 * len(waters):
        terms.append("constraints")
    if box is None and force.usesPeriodicBoundaryConditions():
        box = system.getDefaultPeriodicBoxVectors()
    sites = [_site(k, system.getVirtualSite(k)) for k in range(n) if system.isVirtualSite(k)]
    return System.from_arrays(
        floats("positions", positions, (n, 3)),
        charges=charges,
        sigma=sigma,
        epsilon=epsilon,
        box=box,
        exclusions=table[:, :2].astype(int),
        pairs=_pairs(table),
        masses=masses,
        name="OpenMM system",
        virtual_sites=order_sites(sites),
        rigid_waters=waters,
        bonded_terms=tuple(dict.fromkeys(terms)),
        **({} if topology is None else _labels(topology, charges)),
    )


def openmm_settings(system: Any) -> Settings:
    """OpenMM shifts only a reaction field, and its PME is of order 5."""
    force, _ = _sort_forces(system)
    method = force.getNonbondedMethod()
    if method == force.LJPME:
        raise UnsupportedError("OpenMM's LJPME is not taken over; give Settings(vdwtype='ewald')")
    given: dict[str, Any] = {"coulomb_modifier": "none", "vdw_modifier": "none", "pbc": "no"}
    if method == force.NoCutoff:
        return Settings(cutoff=_NO_CUTOFF, coulombtype="cut-off", **given)
    given["cutoff"] = cutoff = float(_plain(force.getCutoffDistance()))
    if force.getUseSwitchingFunction():
        given |= {"vdw_modifier": "potential-switch", "rvdw_switch": force.getSwitchingDistance()}
    if force.usesPeriodicBoundaryConditions():
        tail = "allenerpres" if force.getUseDispersionCorrection() else "no"
        given |= {"pbc": "xyz", "dispcorr": tail}
    if method not in (force.Ewald, force.PME):
        return Settings(epsilon_rf=force.getReactionFieldDielectric(), **given)
    tolerance = force.getEwaldErrorTolerance()
    beta, *grid = _plain(force.getPMEParameters()).tolist()
    if not beta or method == force.Ewald:
        beta = math.sqrt(-math.log(2 * tolerance)) / cutoff
        edges = np.diag(_plain(system.getDefaultPeriodicBoxVectors()))
        grid = np.ceil(2 * beta * edges / (3 * tolerance**0.2)).tolist()
    given |= {f"fourier_n{axis}": max(int(n), 8) for axis, n in zip("xyz", grid, strict=True)}
    return Settings(coulombtype="ewald", ewald_beta=beta, pme_order=5, **given)


def _pairs(exceptions: Floats) -> OneFourPairs:
    """From rows of two atoms, the product of their charges, σ and ε."""
    kept = exceptions[exceptions[:, [2, 4]].any(axis=1)]
    c6, c12 = from_sigma_epsilon(np.abs(kept[:, 3]), kept[:, 4])
    return OneFourPairs(kept[:, :2].astype(int), c6, c12, np.zeros(len(kept)), kept[:, 2])


def _plain(value: Any) -> Floats:
    """Numbers in nm, kJ/mol, e and u, from quantities or nested lists of them."""
    return np.array(in_md_units("a parameter", value), dtype=np.float64)


def _sort_forces(system: Any) -> tuple[Any, list[str]]:
    """The one NonbondedForce, and the names of the bonded terms."""
    if not hasattr(system, "getForces"):
        raise InputError(f"expected an openmm.System, not a {type(system).__name__}")
    nonbonded, terms = [], []
    for force in system.getForces():
        kind = type(force).__name__
        if kind == "NonbondedForce":
            nonbonded.append(force)
        elif kind in _BONDED:
            counts = ("getNumBonds", "getNumAngles", "getNumTorsions", "getNumParticles")
            if next(getattr(force, name) for name in counts if hasattr(force, name))():
                terms.append(_BONDED[kind])
        elif not kind.startswith(_NO_ENERGY):
            raise UnsupportedError(f"OpenMM's {kind} is not supported, only NonbondedForce")
    if len(nonbonded) != 1:
        raise UnsupportedError(f"the system must have one NonbondedForce, not {len(nonbonded)}")
    (force,) = nonbonded
    if force.getNumParticleParameterOffsets() or force.getNumExceptionParameterOffsets():
        raise UnsupportedError("parameter offsets (free-energy states) are not supported")
    if not force.getIncludeDirectSpace():
        raise UnsupportedError("a NonbondedForce without its direct space is not supported")
    return force, terms


def _site(index: int, site: Any) -> Site:
    parents = tuple(site.getParticle(k) for k in range(site.getNumParticles()))
    kind = type(site).__name__
    if kind == "OutOfPlaneSite":
        weights = _plain([site.getWeight12(), site.getWeight13(), site.getWeightCross()])
        return Site("3out", index, parents, tuple(weights))
    if kind in ("TwoParticleAverageSite", "ThreeParticleAverageSite"):
        weights = _plain([site.getWeight(k) for k in range(len(parents))])
        if abs(weights.sum() - 1) < 1e-6:
            return Site("linear", index, parents, tuple(weights[1:]))
        kind += " with weights that do not add up to 1"
    raise UnsupportedError(f"OpenMM's {kind} is not supported (particle {index})")


def _rigid_waters(system: Any, masses: Floats) -> RigidWaters:
    """Triangles of constraints on an oxygen and the two equal atoms that follow it."""
    rows = (system.getConstraintParameters(k) for k in range(system.getNumConstraints()))
    lengths = {(min(i, j), max(i, j)): float(_plain(d)) for i, j, d in rows}
    oxygens = [
        i
        for (i, j), d in lengths.items()
        if j == i + 1 and lengths.get((i, i + 2)) == d and (j, j + 1) in lengths
        and masses[i] > masses[j] == masses[j + 1]
    ]  # fmt: skip
    return RigidWaters(
        np.array(oxygens, int),
        np.array([lengths[i, i + 1] for i in oxygens]),
        np.array([lengths[i + 1, i + 2] for i in oxygens]),
    )


def _labels(topology: Any, charges: Floats) -> dict[str, Any]:
    atoms = list(topology.atoms())
    if len(atoms) != len(charges):
        raise InputError(f"the topology has {len(atoms):,} atoms, and the system {len(charges):,}")
    groups: dict[str, list[int]] = defaultdict(list)
    numbers = {}
    for residue in topology.residues():
        members = [atom.index for atom in residue.atoms()]
        is_ion = len(members) == 1 and charges[members[0]] != 0
        kind = everyday_type(residue.name)
        family = kind if kind in ("Protein", "Water") else "Ions" if is_ion else residue.name
        groups[family] += members
        numbers[residue] = (number_and_code(str(residue.id)) or (residue.index + 1,))[0]
    return {
        "atom_names": [atom.name for atom in atoms],
        "residue_names": [atom.residue.name for atom in atoms],
        "residue_ids": [numbers[atom.residue] for atom in atoms],
        "insertion_codes": [atom.residue.insertionCode.strip() for atom in atoms],
        "elements": [atom.element.symbol if atom.element else "" for atom in atoms],
        "groups": dict(groups),
    }
