"""V(r) and F(r) of one pair of a system's atoms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb.display import shorten
from oclnb.errors import InputError
from oclnb.physics import Settings, System, lj_grid_c6, pair_potential
from oclnb.physics.arrays import Floats, whole_number
from oclnb.plots import style
from oclnb.plots.style import Plot, caption

_POINTS = 400
_TAIL = 0.75
_BEYOND = 1.12  # The curves go on past the cut-off, so that a jump there shows.


def plot_potential(
    system: System, settings: Settings | None = None, pair: tuple[int, int] | None = None
) -> Plot:
    """Lennard-Jones and Coulomb as computed, beside the plain r⁻¹², r⁻⁶ and r⁻¹ forms.

    Args:
        system: has the charges and the LJ parameters.
        settings: the interactions. None stands for `Settings()`.
        pair: two atoms' indices. By default both are like the commonest atom with LJ.
    """
    settings = settings or Settings()
    if not (isinstance(system, System) and isinstance(settings, Settings)):
        raise InputError("plot_potential takes a system and settings, in that order")
    i, j = _pair(system, pair)
    kinds = system.types[i], system.types[j]
    c6, c12, qq = system.c6[kinds], system.c12[kinds], system.charges[i] * system.charges[j]
    sigma = (c12 / c6) ** (1 / 6) if c6 > 0 and c12 > 0 else 0.3
    end = _BEYOND * settings.max_cutoff
    r = np.linspace(min(0.9 * sigma, end / 3), end, _POINTS)
    edges = np.outer([settings.rvdw, settings.rcoulomb], [1 - 1e-9, 1 + 1e-9])
    r = np.union1d(r, edges[edges > r[0]])
    grid = lj_grid_c6(system, settings)[kinds]
    used = pair_potential(r, settings, qq=qq, c6=c6, c12=c12, grid_c6=grid)
    endless = Settings(
        cutoff=2 * end, coulombtype="cut-off", coulomb_modifier="none", vdw_modifier="none",
        epsilon_r=settings.epsilon_r,
    )  # fmt: skip
    plain = pair_potential(r, endless, qq=qq, c6=c6, c12=c12)

    names = " and ".join(shorten(str(system.atom_names[atom]), 12) for atom in (i, j))
    title = f"Potential and force between {names}"
    present = {"LJ": c6 or c12, "Coulomb": qq}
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
        caption(top, f"{term}: {settings.describe()[term]}", 76 // len(terms))
        bottom.set_xlabel("Distance r (nm)")
    figure.align_ylabels()
    style.legend(figure, *panes[0, 0].get_legend_handles_labels())
    return figure


def _pair(system: System, pair: tuple[int, int] | None) -> tuple[int, int]:
    if pair is None:
        counts = np.bincount(system.types) * (np.diag(system.c6) > 0)
        atom = int(np.argmax(system.types == counts.argmax()))
        return atom, atom
    if np.shape(pair) != (2,):
        raise InputError(f"pair is the indices of two atoms, such as (0, 1), not {pair!r}")
    i, j = (whole_number("an atom of pair", atom, 0, system.n_atoms - 1) for atom in pair)
    return i, j


def _draw(axes: Axes, r: Floats, used: Floats, plain: Floats, *, cutoff: float) -> None:
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.plot(r, used, color=style.BLUE, linewidth=2, label="as computed", zorder=3)
    axes.plot(r, plain, "--", color=style.ORANGE, label="with no cut-off", zorder=4)
    axes.axvline(cutoff, color=style.GREY, linestyle=":", label="cut-off")
    depth = -min(used.min(), plain.min())
    if plain[0] > 0 > plain.min():  # The well matters, not the wall.
        axes.set_ylim(-1.15 * depth, 0.35 * depth)
    axes.set_xlim(r[0], r[-1])


def _magnify(axes: Axes, r: Floats, used: Floats, plain: Floats, *, cutoff: float) -> None:
    """Shifts and switches are too small to see beside the well, so its tail is drawn again."""
    tail = r > _TAIL * cutoff
    depth, size = -plain.min(), np.abs(plain[tail]).max()
    if size > 0 and depth > 10 * size:
        factor = 10 ** math.floor(math.log10(depth / size))
        factor *= max(step for step in (1, 2, 5) if step * factor * size <= depth)
        axes.plot(r[tail], factor * used[tail], color=style.BLUE, linewidth=1.2)
        axes.plot(r[tail], factor * plain[tail], "--", color=style.ORANGE, linewidth=1.2)
        start = r[tail][0], factor * used[tail][0]
        look: dict[str, Any] = {"ha": "right", "va": "center", "size": style.FONT_SIZE - 2}
        axes.annotate(f"× {factor:,}", start, (-3, 0), textcoords="offset points", **look)
