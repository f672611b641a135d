"""Steepest descent, which keeps waters rigid."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import numpy as np

from oclnb import display, quantities
from oclnb.dynamics.stepper import Stepper
from oclnb.opencl import Buffer
from oclnb.quantities import Quantified, Quantities

# How far the atom under the largest force moves, in nm. Below the least, float32 energies can no
# longer tell a step down from a step up.
_FIRST_MOVE, _LONGEST_MOVE, _LEAST_MOVE = 0.01, 0.02, 1e-6


@dataclass(frozen=True, repr=False)
class Minimisation(Quantified):
    """What `Dynamics.minimise` achieved.

    Attributes:
        energies: in kJ/mol, at the start and after each step that was kept.
        max_force: the largest force that is left, in kJ/mol/nm.
        converged: whether that is within the tolerance.
        tried: how many steps were tried.
    """

    energies: tuple[float, ...]
    max_force: float
    converged: bool
    tried: int

    def _quantities(self) -> Quantities:
        return quantities.energies({"energy at the start": self.energies[0]})

    def __repr__(self) -> str:
        return f"<Minimisation: {'converged' if self.converged else 'not converged'}>"

    def _repr_html_(self) -> str:
        return display.note(
            f"From {self.energies[0]:,.1f} to {self.energies[-1]:,.1f} kJ/mol in "
            f"{len(self.energies) - 1} steps. The largest force is {self.max_force:,.0f} kJ/mol/nm"
            + ("." if self.converged else ", which is above the tolerance.")
        )


def minimise(
    stepper: Stepper, lowest: Buffer, max_steps: int, tolerance: float, stop: threading.Event
) -> Minimisation:
    """Copies the positions to `lowest` whenever they are the lowest found so far."""
    find_downhill = stepper.over_bodies("find_downhill")
    descend = stepper.over_bodies("descend", scale=0.0)

    def potential() -> float:
        return sum(stepper.pipeline.energies().values())

    def accept() -> float:
        stepper.space["positions"].copy_to(lowest)
        find_downhill()
        return float(np.linalg.norm(stepper.vectors("downhill"), axis=1).max())

    energies, largest, move = [potential()], accept(), _FIRST_MOVE
    tried = 0
    while tried < max_steps and largest > tolerance and move >= _LEAST_MOVE and not stop.is_set():
        tried += 1
        descend.set("scale", move / largest)
        descend()
        stepper.evaluate()
        if (energy := potential()) < energies[-1]:
            energies.append(energy)
            largest, move = accept(), min(1.2 * move, _LONGEST_MOVE)
        else:
            lowest.copy_to(stepper.space["positions"])
            move *= 0.3
    return Minimisation(tuple(energies), largest, largest <= tolerance, tried)
