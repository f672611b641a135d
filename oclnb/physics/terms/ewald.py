"""The reciprocal part of an Ewald sum, summed directly: GROMACS's "Coul. recip."."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import Floats, Ints, dot, whole_number
from oclnb.physics.box import as_box
from oclnb.physics.settings import Settings
from oclnb.physics.system import System
from oclnb.physics.terms.slab import reference_slab

MAX_WAVES = 2_000_000
_PHASES_PER_BATCH = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class WaveVectors:
    """One of each ±k. The energy is `Σ weight |S(k)|²`, where S(k) = Σ q exp(i k·r).

    Attributes:
        indices: (K, 3) whole numbers. k·r is 2π times indices · (r in box coordinates).
        vectors: (K, 3), in 1/nm.
        weights: (K,), in kJ/mol/e².
        beta: the splitting parameter, in 1/nm.
    """

    indices: Ints
    vectors: Floats
    weights: Floats
    beta: float

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"WaveVectors({len(self):,} waves)"

    def virial(self, energies: Floats) -> Floats:
        """The (3, 3) virial, from `energies`, one for each wave. Both are in kJ/mol."""
        k = self.vectors
        strain = energies * (1 / dot(k, k) + 1 / (4 * self.beta**2))
        return (strain * k.T) @ k - energies.sum() / 2 * np.eye(3)


@dataclass(frozen=True, eq=False, repr=False)
class Reciprocal:
    """The reciprocal part of an Ewald sum: GROMACS's "Coul. recip.".

    Attributes:
        energy: in kJ/mol, with the neutralising background of a charged system, and with any slab
            correction.
        forces: (N, 3) in kJ/mol/nm, with those on virtual sites moved to their parents.
        virial: (3, 3), in kJ/mol.
    """

    energy: float
    forces: Floats
    virial: Floats

    def __repr__(self) -> str:
        return f"Reciprocal(energy={self.energy:.7g}, {len(self.forces)} atoms)"


def wave_vectors(
    box: Floats | None, settings: Settings, *, tolerance: float = 1e-7, max_n2: int | None = None
) -> WaveVectors:
    """The waves that a direct Ewald sum runs over.

    Args:
        box: in nm, as one edge, three edges or three vectors.
        settings: must ask for Ewald. They give β.
        tolerance: a wave is kept if its Gaussian exp(−k²/4β²) is above this.
        max_n2: keeps instead the waves with indices n·n ≤ max_n2. NIST's tables use 26.
    """
    if settings.coulombtype != "ewald":
        raise InputError(f"only Ewald has a reciprocal sum; coulombtype is {settings.coulombtype}")
    if (cell := as_box(box)) is None:
        raise InputError("Ewald sums need a periodic box")
    if not 0 < tolerance < 1:
        raise InputError(f"tolerance must be between 0 and 1, not {tolerance}")
    k_max = 2 * settings.beta * math.sqrt(-math.log(tolerance))
    spans = np.floor(k_max * np.linalg.norm(cell, axis=1) / (2 * math.pi))
    if max_n2 is not None:
        spans[:] = math.isqrt(whole_number("max_n2", max_n2, 1, MAX_WAVES))
    if (about := np.prod(2 * spans + 1) * math.pi / 12) > MAX_WAVES:
        raise UnsupportedError(
            f"a direct Ewald sum needs about {about:,.0f} waves here, and the limit is "
            f"{MAX_WAVES:,}. Use a smaller box, a longer cut-off or a looser tolerance."
        )
    grid = np.indices(2 * spans.astype(int) + 1, np.int32).reshape(3, -1).T - spans.astype(np.int32)
    indices = grid[len(grid) // 2 + 1 :]  # those after zero; the rest are their opposites
    vectors = 2 * math.pi * indices @ np.linalg.inv(cell).T
    k2 = dot(vectors, vectors)
    kept = k2 <= k_max**2 if max_n2 is None else dot(indices, indices) <= max_n2
    factor = 4 * math.pi * settings.coulomb_factor / np.diag(cell).prod()
    weights = factor * np.exp(-k2[kept] / (4 * settings.beta**2)) / k2[kept]
    return WaveVectors(indices[kept], vectors[kept], weights, settings.beta)


def background_energy(system: System, settings: Settings) -> float:
    """The energy in kJ/mol of the uniform charge that neutralises the box.

    Its virial is −energy/2 on the diagonal.

    Args:
        system: the atoms.
        settings: the interactions. Without Ewald, the energy is 0.
    """
    if settings.coulombtype != "ewald" or system.volume is None:
        return 0.0
    charge = float(system.charges.sum())
    return -math.pi * settings.coulomb_factor * charge**2 / (2 * system.volume * settings.beta**2)


def reference_reciprocal(
    system: System, settings: Settings, waves: WaveVectors | None = None
) -> Reciprocal:
    """The reciprocal sum in float64, with any slab correction. It costs atoms times waves.

    Args:
        system: the atoms, in a box.
        settings: must ask for Ewald.
        waves: from `wave_vectors`, which by default is called with its own tolerance.
    """
    if waves is None:
        waves = wave_vectors(settings.box_for(system), settings)
    energies, field = np.empty(len(waves)), np.zeros((system.n_atoms, 3))
    for batch, cos, sin in _batches(system, waves):
        k, weights = waves.vectors[batch], waves.weights[batch]
        real, imaginary = system.charges @ cos, system.charges @ sin
        energies[batch] = weights * (real**2 + imaginary**2)
        field += (sin * real - cos * imaginary) @ (2 * weights[:, None] * k)
    slab, slab_forces, slab_virial = reference_slab(system, settings)
    forces, from_sites = system.virtual_sites.spread_with_virial(
        system.positions, system.charges[:, None] * field + slab_forces
    )
    background = background_energy(system, settings)
    virial = waves.virial(energies) + slab_virial + from_sites - background / 2 * np.eye(3)
    return Reciprocal(float(energies.sum()) + background + slab, forces, virial)


def wave_force_norm(system: System, waves: WaveVectors) -> float:
    """The norm in kJ/mol/nm that the forces would have if those of the waves did not cancel.

    In a liquid it is close to their true norm. In a crystal a few waves pull hard, and sum to 0.
    """
    pulls = 2 * waves.weights * np.linalg.norm(waves.vectors, axis=1)
    for batch, cos, sin in _batches(system, waves):
        pulls[batch] *= np.hypot(system.charges @ cos, system.charges @ sin)
    return float(np.linalg.norm(pulls) * np.linalg.norm(system.charges) / math.sqrt(2))


def _batches(system: System, waves: WaveVectors) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some waves at a time, with the cosine and the sine of each atom's phase in them."""
    step = max(1, _PHASES_PER_BATCH // system.n_atoms)
    for first in range(0, len(waves), step):
        phases = system.positions @ waves.vectors[first : first + step].T
        yield slice(first, first + step), np.cos(phases), np.sin(phases)
