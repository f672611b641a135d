"""The time step and the thermostat."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oclnb.errors import InputError
from oclnb.forces import layout
from oclnb.physics.arrays import floats, whole_number

BOLTZMANN = 0.00831446261815324  # kJ/mol/K


@dataclass(frozen=True)
class Conditions:
    """What `Dynamics.adjust` can change.

    Attributes:
        dt: the time step, in ps.
        temperature: of the thermostat, in K.
        thermostat: whether Langevin's is on. Without it the energy is constant.
        friction: of the thermostat, in 1/ps.
        seed: of the thermostat's noise, and of the first velocities.
    """

    dt: float
    temperature: float
    thermostat: bool
    friction: float
    seed: int

    def __post_init__(self) -> None:
        for name in ("dt", "temperature", "friction"):
            value = float(floats(name, getattr(self, name), ()))
            if value < 0 or (value == 0 and name == "dt"):
                raise InputError(f"{name} must be positive, not {value:g}")
            object.__setattr__(self, name, value)
        if self.thermostat not in (True, False):
            raise InputError(f"thermostat must be True or False, not {self.thermostat!r}")
        whole_number("seed", self.seed, 0, 2**32 - 1)

    @property
    def target(self) -> float | None:
        """The thermostat's temperature in K; None while it is off."""
        return self.temperature if self.thermostat else None

    def record(self) -> np.void:
        """The struct `Step` of dynamics/motion.cl."""
        # Rounded first, so that the noise balances exactly the friction that the kernel applies.
        kept = float(np.float32(math.exp(-self.friction * self.dt))) if self.thermostat else 1.0
        noise = math.sqrt(BOLTZMANN * self.temperature * (1 - kept**2))
        return layout.record(layout.STEP, dt=self.dt, kept=kept, noise=noise, seed=self.seed)
