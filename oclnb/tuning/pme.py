"""PME's error and time over grids, orders and cut-offs, and the cheapest setting for an error."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.forces import Workspace
from oclnb.forces.frame import box_record, to_fixed
from oclnb.nonbonded import LJPME, PME, Nonbonded
from oclnb.opencl import Launch, Runtime
from oclnb.opencl.timing import check_samples, time_launches
from oclnb.physics import Settings, System, pme_grid, wave_vectors
from oclnb.physics.box import longest_cutoff
from oclnb.physics.terms.pme import Grid
from oclnb.physics.units import without_unit

# The usual choices, as multiples of the settings' own cut-off.
_SPACINGS = (0.06, 0.08, 0.1, 0.12, 0.15, 0.19, 0.24)
_CUTOFFS = (1.0, 1.1, 1.2, 1.4)
_ORDERS = (3, 4, 5, 6)
# What the yardstick leaves out of its two sums is below the rounding of float32.
_EXACT = 1e-7


@dataclass(frozen=True, repr=False)
class PMEChoice:
    """One grid, order and cut-off, as measured by `survey_pme`.

    Attributes:
        settings: those that were surveyed, with this grid, order and cut-off.
        grid: the points along the three box vectors.
        spacing: the widest distance between them, in nm.
        force_error: the root-mean-square error of the whole Coulomb force, over that of the force.
        energy_error: the relative error of the whole Coulomb energy, with no shift.
        mesh_ms, short_range_ms: the time of PME's kernels and of the short-range ones.
    """

    settings: Settings
    grid: Grid
    spacing: float
    force_error: float
    energy_error: float
    mesh_ms: float
    short_range_ms: float

    @property
    def order(self) -> int:
        """The points that an atom touches along each axis."""
        return self.settings.pme_order

    @property
    def cutoff(self) -> float:
        """Coulomb's cut-off, in nm."""
        return self.settings.rcoulomb

    @property
    def ms(self) -> float:
        """The time of all kernels."""
        return self.mesh_ms + self.short_range_ms

    @property
    def mdp(self) -> str:
        """The lines that ask for this choice in an .mdp file."""
        options: dict[str, float] = {"rcoulomb": self.cutoff, "rvdw": self.settings.rvdw}
        options |= {f"fourier-n{axis}": n for axis, n in zip("xyz", self.grid, strict=True)}
        options |= {"pme-order": self.order, "ewald-rtol": self.settings.ewald_rtol}
        return "\n".join(f"{name} = {value:g}" for name, value in options.items())

    def __repr__(self) -> str:
        grid = " × ".join(map(str, self.grid))
        return f"<PMEChoice: grid {grid}, order {self.order}, cut-off {self.cutoff:g} nm>"

    def _repr_html_(self) -> str:
        return display.join(_table([self]), display.code_block(self.mdp))


@dataclass(frozen=True, repr=False)
class PMESurvey:
    """What `survey_pme` gives. `oclnb.plots.plot_pme` draws it.

    Attributes:
        choices: every grid with every order and every cut-off.
        given: the one of them that the settings ask for.
        name, device: of the system, and of the device whose times these are.
    """

    choices: tuple[PMEChoice, ...]
    given: PMEChoice
    name: str
    device: str

    def cheapest(self, error: float) -> PMEChoice:
        """The quickest choice whose `force_error` is at most `error`, such as 1e-4."""
        if isinstance(error, bool) or not isinstance(error, numbers.Real) or not error > 0:
            raise InputError(f"the wanted error must be a positive number, not {error!r}")
        if not (enough := [each for each in self.choices if each.force_error <= error]):
            best = min(each.force_error for each in self.choices)
            raise InputError(
                f"No choice reaches an error of {error:g}; the least is {best:.2g}. Survey finer "
                f"grids, or lower ewald_rtol from {self.given.settings.ewald_rtol:g}."
            )
        return min(enough, key=lambda each: each.ms)

    def front(self) -> list[PMEChoice]:
        """The choices that no other beats in both time and error, from the quickest on."""
        found: list[PMEChoice] = []
        for each in sorted(self.choices, key=lambda each: (each.ms, each.force_error)):
            if not found or each.force_error < found[-1].force_error:
                found.append(each)
        return found

    def __repr__(self) -> str:
        return f"<PMESurvey of {self.name}: {len(self.choices)} choices>"

    def _repr_html_(self) -> str:
        return display.join(
            _table([self.given], "The given settings"),
            _table(self.front(), f"The cheapest for each error, on {self.device}"),
        )


def survey_pme(
    rt: Runtime,
    system: System,
    settings: Settings,
    *,
    spacings: Iterable[float] | None = None,
    orders: Iterable[int] = _ORDERS,
    cutoffs: Iterable[float] | None = None,
    samples: int = 10,
    progress: Callable[[int, int], object] | None = None,
) -> PMESurvey:
    """Measure PME's error against the exact Ewald sum, and its time.

    The settings' own grid, order and cut-off are always among the choices.

    Args:
        rt: the runtime whose device computes.
        system: the atoms. The exact sum takes about a minute for 100,000 of them on a CPU.
        settings: must ask for PME. `ewald_rtol` stays as it is.
        spacings: values of `fourierspacing`, in nm; by default 0.06 to 0.24 times the cut-off.
        orders: values of `pme_order`.
        cutoffs: values of `rcoulomb`, in nm; by default up to 1.4 times the settings' own, as far
            as the box allows. `rvdw` belongs to the force field, and follows only with LJ-PME.
        samples: of each time, whose median is kept.
        progress: is called with the number of choices done, and of all.

    Example:
        survey = oclnb.survey_pme(rt, oclnb.water(1000), oclnb.Settings(coulombtype="pme"))
        print(survey.cheapest(1e-4).mdp)
    """
    require_type(rt, Runtime).require_results("errors or times of PME")
    check_samples(samples)
    own = PME().fixed_for(require_type(system, System), require_type(settings, Settings))
    if not (settings.coulomb_factor and system.charges.any()):
        raise InputError(f"{system.name} has no Coulomb forces, so PME has no error to measure")
    box = settings.box_for(system)
    assert box is not None
    if spacings is None:
        spacings = [factor * settings.rcoulomb for factor in _SPACINGS]
    if cutoffs is None:
        usual = (round(factor * settings.rcoulomb, 3) for factor in _CUTOFFS[1:])
        cutoffs = [cutoff for cutoff in usual if cutoff <= longest_cutoff(box)]
    meshes = _meshes(
        system, settings, own, _listed("spacings", spacings), _listed("orders", orders)
    )
    ranges = [_with_cutoff(settings, cutoff) for cutoff in _listed("cutoffs", cutoffs)]
    ranges = sorted({settings, *ranges}, key=lambda each: each.rcoulomb)

    exact_energy, exact_forces = _exact(rt, system, ranges[-1])
    mesh_ms: dict[PME, float] = {}
    choices: list[PMEChoice] = []
    for chosen in ranges:
        timings = Nonbonded(rt, system, chosen, terms=()).time(samples, stages=("kernel",))
        coulomb = _coulomb_only(rt, system, chosen)
        near = coulomb.compute()
        for mesh in meshes:
            if mesh not in mesh_ms:  # It does not depend on the cut-off.
                mesh_ms[mesh] = _time_mesh(rt, system, settings, mesh, samples)
            far = coulomb.compute_term(mesh)
            missed = np.linalg.norm(near.forces + far.forces - exact_forces)
            with_mesh = mesh.settings_for(system, chosen).replace(ewald_method="pme")
            grid = pme_grid(box, with_mesh)
            choices.append(
                PMEChoice(
                    with_mesh,
                    grid,
                    float((np.linalg.norm(box, axis=1) / grid).max()),
                    float(missed / np.linalg.norm(exact_forces)),
                    abs((near.coulomb + sum(far.energies.values())) / exact_energy - 1),
                    mesh_ms[mesh],
                    timings.kernel_ms,
                )
            )
            if progress:
                progress(len(choices), len(ranges) * len(meshes))
    given = choices[ranges.index(settings) * len(meshes) + meshes.index(own)]
    return PMESurvey(tuple(choices), given, system.name, rt.device.name)


def _listed(name: str, values: Iterable[float]) -> list[float]:
    values = without_unit(name, values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of numbers, not {values!r}")
    return list(values)


def _meshes(
    system: System, settings: Settings, own: PME, spacings: list[float], orders: list[float]
) -> list[PME]:
    """Each order on each grid that it may have, the settings' own among them."""
    free = settings.replace(fourier_nx=0, fourier_ny=0, fourier_nz=0)
    found = {own}
    for spacing, order in itertools.product(spacings, {*orders, own.order}):
        found.add(PME().fixed_for(system, free.replace(fourierspacing=spacing, pme_order=order)))
    for order in {*orders, own.order}:
        found.add(PME().fixed_for(system, _at_least(settings, own, order)))
    return sorted(found, key=lambda mesh: (mesh.order, mesh.grid))


def _at_least(settings: Settings, own: PME, order: float | None) -> Settings:
    """The settings' own grid with another order, which may need a few more points."""
    settings = settings.replace(pme_order=order)
    a, b, c = np.maximum(np.array(own.grid), 2 * (settings.pme_order - 1))
    return settings.replace(fourier_nx=a, fourier_ny=b, fourier_nz=c)


def _with_cutoff(settings: Settings, cutoff: float) -> Settings:
    if settings.vdwtype == "ewald":
        return settings.replace(cutoff=cutoff)
    return settings.replace(rcoulomb=cutoff)


def _coulomb_only(rt: Runtime, system: System, settings: Settings) -> Nonbonded:
    """A shift would make the energy depend on the cut-off, so there is none."""
    plain = Settings(
        coulombtype="ewald",
        coulomb_modifier="none",
        cutoff=settings.rcoulomb,
        epsilon_r=settings.epsilon_r,
        ewald_rtol=settings.ewald_rtol,
        ewald_beta=settings.ewald_beta,
    )
    nothing = np.zeros_like(system.c6)
    return Nonbonded(rt, system.replace(c6=nothing, c12=nothing, potential=None), plain, terms=())


def _exact(rt: Runtime, system: System, settings: Settings) -> tuple[float, np.ndarray]:
    """The Coulomb energy and forces of an Ewald sum that has converged in both spaces."""
    nonbonded = _coulomb_only(rt, system, settings.replace(ewald_rtol=_EXACT, ewald_beta=None))
    waves = wave_vectors(system.box, nonbonded.settings, tolerance=_EXACT)
    result = nonbonded.compute(reciprocal=waves)
    return result.total, result.forces


def mesh_launches(rt: Runtime, system: System, settings: Settings, mesh: PME) -> list[Launch]:
    """PME's launches for forces, on buffers of their own, and those of LJ-PME if there are any."""
    assert system.box is not None
    atoms = Workspace(rt, atoms=system.n_atoms, box=box_record(system.box), shift=0)
    atoms.put("positions", to_fixed(system.positions, system.box))
    atoms.allocate("forces", system.n_atoms, 12)
    launches: list[Launch] = []
    for term in [mesh, LJPME(mesh.grid, mesh.order)] if settings.vdwtype == "ewald" else [mesh]:
        programs = [each.build(rt) for each in term.requests(system, settings, rt.device)]
        launches += term.bind(atoms.extended(), programs, system, settings).launches(False)
    return launches


def _time_mesh(rt: Runtime, system: System, settings: Settings, mesh: PME, samples: int) -> float:
    with rt.trace.paused():
        launches = mesh_launches(rt, system, settings, mesh)
        return time_launches(lambda: [launch() for launch in launches], samples).median()


def _table(choices: Sequence[PMEChoice], caption: str | None = None) -> display.Html:
    header = "Grid", "Order", "Cut-off (nm)", "Force error", "Energy error", "PME", "All kernels"
    rows = [
        (
            " × ".join(map(str, each.grid)),
            each.order,
            f"{each.cutoff:g}",
            *(f"{error:.1e}" for error in (each.force_error, each.energy_error)),
            *map(display.format_ms, (each.mesh_ms, each.ms)),
        )
        for each in choices
    ]
    return display.html_table(header, rows, caption=caption, numeric=range(1, 7))
