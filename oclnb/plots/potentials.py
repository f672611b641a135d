"""V(r) and F(r) of one pair of a system's atoms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb.display import shorten
from oclnb.errors import InputError, require_type
from oclnb.physics import PairPotential, Potential, Settings, System, pair_potential
from oclnb.physics.arrays import Floats, whole_number
from oclnb.physics.checking.evidence import TERM_NAMES
from oclnb.physics.checking.small_case import SmallCase
from oclnb.physics.potential.pairs import BoundPotential
from oclnb.physics.system import with_potential
from oclnb.physics.terms.short_range import lj_grid_c6
from oclnb.plots import style
from oclnb.plots.style import Plot, caption

_POINTS = 400
_TAIL = 0.75
_BEYOND = 1.12  # The curves go on past the cut-off, so that a jump there shows.


def plot_potential(
    system: System,
    settings: Settings | None = None,
    pair: tuple[int, int] | None = None,
    *,
    potential: Potential | None = None,
) -> Plot:
    """Lennard-Jones and Coulomb as computed, beside the plain r⁻¹², r⁻⁶ and r⁻¹ forms.

    Args:
        system: has the charges and the LJ parameters.
        settings: the interactions. None stands for `Settings()`.
        pair: two atoms' indices. By default both are like the commonest atom with LJ.
        potential: stands in for Lennard-Jones. By default it is the system's own, if it has one.
    """
    settings = settings or Settings()
    if not (isinstance(system, System) and isinstance(settings, Settings)):
        raise InputError("plot_potential takes a system and settings, in that order")
    system = with_potential(system, potential)
    own = BoundPotential(system, settings) if system.potential else None
    i, j = _pair(system, pair, own)
    kinds = system.types[i], system.types[j]
    c6, c12, qq = system.c6[kinds], system.c12[kinds], system.charges[i] * system.charges[j]
    sigma = (c12 / c6) ** (1 / 6) if c6 > 0 and c12 > 0 else 0.3
    end = _BEYOND * settings.max_cutoff
    r = np.linspace(_start(own, i, j) if own else min(0.9 * sigma, end / 3), end, _POINTS)
    edges = np.outer([settings.rvdw, settings.rcoulomb], [1 - 1e-9, 1 + 1e-9])
    r = np.union1d(r, edges[edges > r[0]])
    grid = lj_grid_c6(system, settings)[kinds]
    used = pair_potential(r, settings, qq=qq, c6=c6, c12=c12, grid_c6=grid)
    endless = Settings(
        cutoff=2 * end, coulombtype="cut-off", coulomb_modifier="none", vdw_modifier="none",
        epsilon_r=settings.epsilon_r,
    )  # fmt: skip
    plain = pair_potential(r, endless, qq=qq, c6=c6, c12=c12)
    if own:
        used, plain = _with_own(used, plain, own, i, j, r)

    names = " and ".join(shorten(str(system.atom_names[atom]), 12) for atom in (i, j))
    title = f"Potential and force between {names}"
    present = {"LJ": own.acts[[i, j]].all() if own else c6 or c12, "Coulomb": qq}
    terms = [term for term, strength in present.items() if strength]
    figure, panes = style.new_figure(
        2, max(len(terms), 1), size=(7.2, 4.4), title=title, sharex=True, squeeze=False
    )
    if not terms:
        panes[1, 0].remove()
        style.say(panes[0, 0], "These atoms have neither charges nor LJ parameters.")
        return figure
    for term, (top, bottom) in zip(terms, panes.T, strict=True):
        cutoff = settings.rvdw if term == "LJ" else settings.rcoulomb
        for axes, letter, unit in ((top, "V", "kJ/mol"), (bottom, "F", "kJ/mol/nm")):
            curves = [getattr(each, f"{letter}_{term}".lower()) for each in (used, plain)]
            _draw(axes, r, *curves, cutoff=cutoff)
            if term == "LJ":
                _magnify(axes, r, *curves, cutoff=cutoff)
            axes.set_ylabel(f"{letter} ({unit})")
        label = "Potential" if own and term == "LJ" else term
        caption(top, f"{label}: {settings.describe()[term]}", 76 // len(terms))
        bottom.set_xlabel("Distance r (nm)")
    figure.align_ylabels()
    style.legend(figure, *panes[0, 0].get_legend_handles_labels())
    return figure


def _pair(
    system: System, pair: tuple[int, int] | None, own: BoundPotential | None
) -> tuple[int, int]:
    if pair is None:
        acts = own.acts if own else np.diag(system.c6)[system.types] > 0
        commonest = system.types == np.bincount(system.types, acts).argmax()
        atom = int(np.argmax(2 * commonest + acts))
        return atom, atom
    if np.shape(pair) != (2,):
        raise InputError(f"pair is the indices of two atoms, such as (0, 1), not {pair!r}")
    i, j = (whole_number("an atom of pair", atom, 0, system.n_atoms - 1) for atom in pair)
    return i, j


def _start(own: BoundPotential, i: int, j: int) -> float:
    """Just inside the wall if there is a well, and else near r = 0."""
    r = np.linspace(0.02, 1, _POINTS) * own.settings.rvdw
    v = own.unmodified(r, own.of_pairs(np.array(i), np.array(j)))[0]
    wells = np.flatnonzero((v[1:-1] < v[:-2]) & (v[1:-1] <= v[2:]) & (v[1:-1] < 0))
    if not wells.size:
        return float(r[0] if v[0] < 30 * abs(v[_POINTS // 4]) else r[_POINTS // 8])
    wall = np.flatnonzero(v[: wells[0]] > -2 * v[wells[0] + 1])
    return float(r[wall[-1] if wall.size else 0])


def _with_own(
    used: PairPotential, plain: PairPotential, own: BoundPotential, i: int, j: int, r: Floats
) -> tuple[PairPotential, PairPotential]:
    """The two sets of curves, with the potential's in place of Lennard-Jones."""
    values = own.of_pairs(np.array(i), np.array(j))
    with np.errstate(all="ignore"):
        v, f = np.where(r < own.settings.rvdw, own.curves(r, values), 0)
    known = r <= own.spline.end if own.spline else True
    plain_v, plain_f = np.where(known, own.unmodified(r, values), np.nan)
    return used._replace(v_lj=v, f_lj=f), plain._replace(v_lj=plain_v, f_lj=plain_f)


def _draw(axes: Axes, r: Floats, used: Floats, plain: Floats, *, cutoff: float) -> None:
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.plot(r, used, color=style.BLUE, linewidth=2, label="as computed", zorder=3)
    axes.plot(r, plain, "--", color=style.ORANGE, label="with no cut-off", zorder=4)
    axes.axvline(cutoff, color=style.GREY, linestyle=":", label="cut-off")
    depth = -np.nanmin([used, plain])
    if plain[0] > 0 > np.nanmin(plain):  # The well matters, not the wall.
        axes.set_ylim(-1.15 * depth, 0.35 * depth)
    axes.set_xlim(r[0], r[-1])


def _magnify(axes: Axes, r: Floats, used: Floats, plain: Floats, *, cutoff: float) -> None:
    """Shifts and switches are too small to see beside the well, so its tail is drawn again."""
    tail = r > _TAIL * cutoff
    depth, size = -np.nanmin(plain), np.nanmax(np.abs(plain[tail]))
    if size > 0 and depth > 10 * size:
        factor = 10 ** math.floor(math.log10(depth / size))
        factor *= max(step for step in (1, 2, 5) if step * factor * size <= depth)
        axes.plot(r[tail], factor * used[tail], color=style.BLUE, linewidth=1.2)
        axes.plot(r[tail], factor * plain[tail], "--", color=style.ORANGE, linewidth=1.2)
        start = r[tail][0], factor * used[tail][0]
        look: dict[str, Any] = {"ha": "right", "va": "center", "size": style.FONT_SIZE - 2}
        axes.annotate(f"× {factor:,}", start, (-3, 0), textcoords="offset points", **look)


def plot_small_case(case: SmallCase) -> Plot:
    """A kernel's F(r) for two atoms over the right one, and its V(r) if that is wrong.

    Args:
        case: the `smallest` of a `Comparison` or of an exercise's `Mistake`.
    """
    curve = require_type(case, SmallCase, "the `smallest` of a wrong result").curve
    energies = [term for term in curve.wrong if term in ("lj", "coulomb")][:1] if curve else []
    size, title = (7.2 if energies else 5.2, 3.0), "Two atoms: yours and the right answer"
    figure, grid = style.new_figure(1, 1 + len(energies), size=size, title=title, squeeze=False)
    if curve is None:
        style.say(grid[0, 0], "This kernel was not tried on two atoms.")
        return figure
    for axes, term in zip(grid[0], ["forces", *energies], strict=True):
        found, right = curve.found[term], curve.expected[term]
        axes.plot(curve.r, right, color=style.GREY, linewidth=2.5, label="right")
        colour = style.BAD if curve.wrong else style.GOOD
        axes.plot(curve.r, found, "o-", color=colour, markersize=3.5, linewidth=1, label="yours")
        width, values = np.median(abs(right)) or 1.0, np.r_[right, found[np.isfinite(found)]]
        # Repulsion is thousands of times the pull at the cut-off. Coulomb's force varies far less.
        if term == "forces" and abs(values).max() > 20 * width:
            axes.set_yscale("asinh", linear_width=width)
            ticks = [tick for tick in axes.get_yticks() if tick == 0 or abs(tick) > width]
            limits = axes.get_ylim()
            axes.set_yticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])
            axes.set_ylim(limits)
        name = "Force F(r) (kJ/mol/nm)" if term == "forces" else f"{TERM_NAMES[term]} (kJ/mol)"
        style.label(axes, x="Distance r (nm)", y=name)
        if not np.isfinite(found).all():
            style.caption(axes, "Points that are NaN or infinite are left out")
    style.legend(figure, *grid[0, 0].get_legend_handles_labels())
    return figure
