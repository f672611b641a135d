"""The numbers that settings turn into: the kernels' `Constants`, and the table for Ewald."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb.forces import fits, layout
from oclnb.physics import Settings
from oclnb.physics.terms.potentials import force_switch_constants

# Linear interpolation in r² over this many intervals is good to 2e-7 at the default ewald-rtol.
TABLE_POINTS = 4096
# Pairs exactly on the cut-off are common in crystals, and must stay out whichever way float32
# rounds their r². This is the size of that rounding.
CUTOFF_SHRINK = 1 - 2.5e-7
# Nearly all settings need this degree or less, so they share one build.
_USUAL_DEGREE = 5


def fit_degree(settings: Settings) -> int:
    return max([_USUAL_DEGREE, *(ratio.degree for ratio in _ratios(settings).values())])


def constants(settings: Settings, types: int) -> np.void:
    degree = fit_degree(settings)
    values: dict[str, Any] = {
        name: _as_record(ratio.with_degree(degree)) for name, ratio in _ratios(settings).items()
    }
    if settings.vdw_modifier.endswith("switch"):
        values["per_switch_width"] = 1 / (settings.rvdw - settings.rvdw_switch)
    if settings.vdwtype == "ewald" and settings.vdw_modifier != "none":
        edge = np.array([settings.rvdw**2])
        values["grid_shift"] = fits.smooth_part(fits.DISPERSION_ENERGY, settings.lj_beta, edge)[0]
    return layout.record(
        layout.CONSTANTS,
        rcoulomb2=CUTOFF_SHRINK * settings.rcoulomb**2,
        rvdw2=CUTOFF_SHRINK * settings.rvdw**2,
        k_rf=settings.k_rf,
        c_rf=settings.c_rf,
        ewald_shift=settings.ewald_shift,
        switch_from=settings.rvdw_switch,
        table_points_per_r2=TABLE_POINTS / settings.rcoulomb**2,
        types=types,
        repulsion=_power(12, settings),
        dispersion=_power(6, settings),
        **values,
    )


def ewald_table(settings: Settings) -> NDArray[np.float32]:
    """Rows of the smooth part's energy, its step to the next row, the force, and its step."""
    r2 = np.arange(TABLE_POINTS + 2) * settings.rcoulomb**2 / TABLE_POINTS
    columns = []
    for power in (fits.COULOMB_ENERGY, fits.COULOMB_FORCE):
        values = fits.smooth_part(power, settings.beta, r2)
        columns += [values[:-1], np.diff(values)]
    return np.column_stack(columns).astype(np.float32)


def _ratios(settings: Settings) -> dict[str, fits.Ratio]:
    wanted = {}
    if settings.coulombtype == "ewald":
        wanted["coulomb_energy"] = fits.COULOMB_ENERGY, settings.beta, settings.rcoulomb
        wanted["coulomb_force"] = fits.COULOMB_FORCE, settings.beta, settings.rcoulomb
    if settings.vdwtype == "ewald":
        wanted["dispersion_energy"] = fits.DISPERSION_ENERGY, settings.lj_beta, settings.rvdw
        wanted["dispersion_force"] = fits.DISPERSION_FORCE, settings.lj_beta, settings.rvdw
    return {name: fits.fit(*arguments) for name, arguments in wanted.items()}


def _as_record(ratio: fits.Ratio) -> np.void:
    padding = 0, fits.MAX_DEGREE - ratio.degree
    p, q = np.pad(ratio.numerator, padding), np.pad(ratio.denominator[:-1], padding)
    return layout.record(layout.RATIO, p=p, q=q)


def _power(n: int, settings: Settings) -> np.void:
    if settings.vdw_modifier == "force-switch":
        a, b, shift = force_switch_constants(n, settings.rvdw_switch, settings.rvdw)
        return layout.record(layout.POWER, shift=shift, a=a, b=b)
    shifted = settings.vdw_modifier == "potential-shift"
    return layout.record(layout.POWER, shift=settings.rvdw**-n if shifted else 0)
