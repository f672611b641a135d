"""Smooth particle-mesh Ewald as force terms: "Coul. recip." and "LJ recip." (kernels/pme)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from oclnb.errors import InputError
from oclnb.forces import BoundTerm, Contribution, ForceTerm, Workspace
from oclnb.forces.term import BoundSum
from oclnb.nonbonded.longrange.mesh import BoundMesh, fits_local_memory, suits_one_launch
from oclnb.nonbonded.longrange.slab import BoundSlab, slab_requests
from oclnb.nonbonded.programs import device_defines
from oclnb.opencl import BuildRequest, Device, Program
from oclnb.physics import Settings, System
from oclnb.physics.terms.pme import (
    Grid,
    MeshSum,
    check_method,
    checked_mesh,
    pme_grid,
    reference_pme,
)


@dataclass(frozen=True, repr=False)
class PME(ForceTerm):
    """GROMACS's "Coul. recip.", by smooth particle-mesh Ewald, with any slab correction.

    Args:
        grid: the points along the three box vectors, or one number for all. By default the grid
            is the one that grompp would choose for the settings and the box.
        order: the points that an atom touches along each axis; by default `settings.pme_order`.
        kernels: "cpu" or "gpu", the form of the kernels; by default the one for the device.
            Either runs on any device.

    Example:
        settings = oclnb.Settings(coulombtype="pme", fourierspacing=0.12, pme_order=4)
        nonbonded = oclnb.Nonbonded(rt, oclnb.water(500), settings)
        nonbonded.compute_term(oclnb.PME(grid=32, order=6)).energies["Coul. recip."]
    """

    grid: Grid | int | None = None
    order: int | None = None
    kernels: Literal["cpu", "gpu"] | None = None
    name = "PME"
    covers = ("reciprocal Coulomb sum",)
    _ROW: ClassVar = "Coul. recip."
    _DISPERSION: ClassVar = False

    def __post_init__(self) -> None:
        if self.kernels not in (None, "cpu", "gpu"):
            raise InputError(f"PME's kernels are 'cpu' or 'gpu', not {self.kernels!r}")
        if self.grid is not None:
            points = np.asarray(self.grid, object)
            object.__setattr__(self, "grid", tuple(points.flat) * (1 if points.ndim else 3))

    def fixed_for(self, system: System, settings: Settings) -> Self:
        """This term with its grid and order filled in, so that it keeps them in any other box.

        Args:
            system, settings: the box and the options that they follow from.
        """
        grid, order = self._mesh(system, settings)
        return replace(self, grid=grid, order=order)

    def settings_for(self, system: System, settings: Settings) -> Settings:
        """`settings`, with the grid and the order that this term has for `system`."""
        (a, b, c), order = self._mesh(system, settings)
        return settings.replace(fourier_nx=a, fourier_ny=b, fourier_nz=c, pme_order=order)

    def requests(self, system: System, settings: Settings, device: Device) -> list[BuildRequest]:
        """One program for the atoms, which depends on the order, and one for the transforms."""
        grid, order = self._mesh(system, settings)
        form = self.kernels or ("cpu" if device.kind == "cpu" else "gpu")
        defines = {"LANES": device_defines(device).get("NATIVE_LANES", 4) if form == "cpu" else 1}
        of_atoms = {"PME_ORDER": order, **(defines if form == "cpu" else {})}
        if form == "gpu" and not fits_local_memory(grid, device):
            defines["PME_LOCAL"] = 0
        is_rare = any(points % 11 == 0 or points % 13 == 0 for points in grid)
        defines["PME_RARE_RADICES"] = int(is_rare or form == "gpu")
        transforms = BuildRequest("pme/convolve.cl", defines=defines)
        if form == "gpu" and suits_one_launch(grid, device):  # That file includes the two others.
            defines |= of_atoms | device_defines(device)
            transforms = BuildRequest("pme/at_once.cl", defines=defines)
        return [
            BuildRequest(f"pme/{form}_atoms.cl", defines=of_atoms),
            transforms,
            *([] if self._DISPERSION else slab_requests(settings)),
        ]

    def bind(
        self, space: Workspace, programs: Sequence[Program], system: System, settings: Settings
    ) -> BoundTerm:
        """Allocate the grids. The result holds for any box that the workspace is given later."""
        mesh = self._mesh(system, settings)
        parts: list[Any] = [
            BoundMesh(space.part(), programs[:2], system, what, self._ROW, *mesh)
            for what in MeshSum.all_of(system, settings, dispersion=self._DISPERSION)
        ]
        parts += [BoundSlab(space.part(), slab, system, settings) for slab in programs[2:]]
        return parts[0] if len(parts) == 1 else BoundSum(parts)

    def reference(self, system: System, settings: Settings) -> Contribution:
        """PME on the same grid by NumPy, in float64."""
        settings = self.settings_for(system, settings)
        found = reference_pme(system, settings, dispersion=self._DISPERSION)
        return Contribution({self._ROW: found.energy}, found.forces, found.virial)

    def _mesh(self, system: System, settings: Settings) -> tuple[Grid, int]:
        check_method(settings, dispersion=self._DISPERSION)
        order = settings.pme_order if self.order is None else self.order
        if isinstance(self.grid, tuple):
            return checked_mesh(self.grid, order)
        grid = pme_grid(settings.box_for(system), settings.replace(pme_order=order))
        return checked_mesh(grid, order)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class LJPME(PME):
    """GROMACS's "LJ recip.". Its arguments are those of `PME`.

    The geometric rule takes one grid. Lorentz-Berthelot takes one for each different σ, up to 7.

    Example:
        settings = oclnb.Settings(coulombtype="pme", vdwtype="pme")
        oclnb.Nonbonded(rt, oclnb.water(500), settings).compute().contributions["LJ-PME"]
    """

    name = "LJ-PME"
    covers = ("reciprocal LJ sum",)
    _ROW: ClassVar = "LJ recip."
    _DISPERSION: ClassVar = True
