"""Runs the same dynamics in OpenMM, in its default single precision, without the reciprocal sum."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import Any, Self

import numpy as np

from oclnb.physics import Settings, System, combination

openmm: Any = None
with suppress(ImportError):
    import openmm  # type: ignore[no-redef]

_RECIPROCAL_GROUP = 1


def version() -> str:
    return "no OpenMM" if openmm is None else f"OpenMM {openmm.__version__}"


def platforms(device_kind: str) -> list[str]:
    """OpenMM's platforms for this kind of device, as far as they are installed."""
    if openmm is None:
        return []
    count = openmm.Platform.getNumPlatforms()
    found = [openmm.Platform.getPlatform(n).getName() for n in range(count)]
    wanted = ("CPU",) if device_kind == "cpu" else ("CUDA", "HIP", "OpenCL")
    return [name for name in wanted if name in found]


class Run:
    def __init__(self, system: System, settings: Settings, platform: str) -> None:
        self.system = system
        self.integrator = openmm.VerletIntegrator(0.002)
        self.integrator.setIntegrationForceGroups({0})
        chosen = openmm.Platform.getPlatformByName(platform)
        self.context = openmm.Context(_convert(system, settings), self.integrator, chosen)

    def restart(self, dt: float) -> Self:
        self.integrator.setStepSize(dt)
        self.context.setPositions(np.array(self.system.positions))
        self.context.setVelocities(np.array(self.system.velocities))
        return self

    def advance(self, steps: int) -> None:
        self.integrator.step(steps)
        self._total_energy()  # Waits for the device. oclnb's run ends with a report as well.

    def drift(self, steps: int, every: int = 100) -> float:
        """In kJ/mol/ps per atom."""
        energies = []
        for _ in range(steps // every):
            self.integrator.step(every)
            energies.append(self._total_energy())
        dt = self.integrator.getStepSize().value_in_unit(openmm.unit.picosecond)
        slope = np.polyfit(every * dt * np.arange(len(energies)), energies, 1)[0]
        return float(slope / self.system.n_atoms)

    def _total_energy(self) -> float:
        state = self.context.getState(energy=True, groups={0})
        total = state.getPotentialEnergy() + state.getKineticEnergy()
        return float(total.value_in_unit(openmm.unit.kilojoule_per_mole))


@functools.lru_cache(maxsize=1)
def _convert(system: System, settings: Settings) -> Any:
    assert system.masses is not None and system.box is not None
    converted, force = openmm.System(), openmm.NonbondedForce()
    converted.setDefaultPeriodicBoxVectors(*system.box.tolist())
    sigma, epsilon = combination.to_sigma_epsilon(np.diag(system.c6), np.diag(system.c12))
    atoms = system.masses, system.charges, sigma[system.types], epsilon[system.types]
    for mass, *parameters in np.column_stack(atoms).tolist():
        converted.addParticle(mass)
        force.addParticle(*parameters)
    for i, j in system.exclusions.tolist():
        force.addException(i, j, 0, 1, 0)
    rigid = system.rigid_waters
    for o, d_oh, d_hh in zip(
        *(a.tolist() for a in (rigid.oxygens, rigid.d_oh, rigid.d_hh)), strict=True
    ):
        for bond in ((o, o + 1, d_oh), (o, o + 2, d_oh), (o + 1, o + 2, d_hh)):
            converted.addConstraint(*bond)

    force.setCutoffDistance(settings.max_cutoff)
    force.setUseDispersionCorrection(False)
    if settings.coulombtype == "ewald":
        force.setNonbondedMethod(force.PME)
        force.setPMEParameters(settings.beta, 32, 32, 32)
        force.setReciprocalSpaceForceGroup(_RECIPROCAL_GROUP)
    else:
        force.setNonbondedMethod(force.CutoffPeriodic)
        force.setReactionFieldDielectric(settings.epsilon_rf or 1e10)
    if settings.vdw_modifier == "potential-switch":
        force.setUseSwitchingFunction(True)
        force.setSwitchingDistance(settings.rvdw_switch)
    converted.addForce(force)
    return converted
