"""Regenerate the equilibrated boxes that `oclnb.water` and `oclnb.argon` cut from.

Needs OpenMM, and takes a few minutes. Each file holds float32 positions in nm, shaped
(molecules, sites, 3), in a cubic box of the model's density.
"""

from pathlib import Path

import numpy as np
import openmm

from oclnb.physics.builders.models import ARGON, SPC, Liquid

DATA = Path(__file__).parent.parent / "oclnb" / "physics" / "builders" / "data"
PER_EDGE = 12


def build(liquid: Liquid, count: int) -> openmm.System:
    system, force = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*(np.eye(3) * liquid.edge(count)))
    force.setNonbondedMethod(force.CutoffPeriodic)
    force.setCutoffDistance(0.9)
    for _ in range(count):
        first = system.getNumParticles()
        for b, atom in enumerate(liquid.atoms):
            system.addParticle(atom.mass)
            force.addParticle(atom.charge, atom.sigma, atom.epsilon)
            for a in range(b):
                length = np.linalg.norm(np.subtract(liquid.shape[a], liquid.shape[b]))
                system.addConstraint(first + a, first + b, length)
                force.addException(first + a, first + b, 0, 1, 0)
    system.addForce(force)
    return system


def equilibrate(liquid: Liquid, kelvin: float, step_ps: float, steps: int) -> np.ndarray:
    """Melt a lattice of randomly turned molecules, then hold it at the temperature."""
    count, rng = PER_EDGE**3, np.random.default_rng(0)
    centres = np.indices((PER_EDGE,) * 3).reshape(3, -1).T * liquid.edge(count) / PER_EDGE
    turns = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    positions = centres[:, None] + np.array(liquid.shape) @ turns

    integrator = openmm.LangevinMiddleIntegrator(2 * kelvin, 5.0, step_ps)
    integrator.setRandomNumberSeed(1)
    platform = openmm.Platform.getPlatformByName("CPU")
    context = openmm.Context(build(liquid, count), integrator, platform, {"Threads": "1"})
    context.setPositions(positions.reshape(-1, 3))
    integrator.step(steps // 4)
    integrator.setTemperature(kelvin)
    integrator.step(steps - steps // 4)
    state = context.getState(getPositions=True, enforcePeriodicBox=True)
    return np.array(state.getPositions(asNumpy=True), np.float32).reshape(positions.shape)


if __name__ == "__main__":
    np.save(DATA / "argon.npy", equilibrate(ARGON, 87.0, 0.01, 4000))
    np.save(DATA / "water.npy", equilibrate(SPC, 300.0, 0.003, 4000))
