"""The energies of a rerun: over time, and residue by residue."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm

from oclnb import display
from oclnb.errors import InputError, require_type
from oclnb.physics.terms.groups import REST, pair_labels
from oclnb.plots import style
from oclnb.plots.style import Plot, plain_text
from oclnb.trajectories import EnergySeries, ResidueEnergies, ResidueMap

MAX_SERIES = 12
MAP_TERMS = {"total": "LJ + Coulomb", "lj": "LJ", "coulomb": "Coulomb"}
_MOST_TICKS, _MOST_BARS = 30, 20


def usual_terms(series: EnergySeries) -> list[str]:
    """The rows of md.log, and as many terms between different groups as fit."""
    within = {label for (i, j), label in pair_labels(series.groups).items() if i == j}
    rows = [name for name in series.names if ":" not in name]
    between = [
        name
        for name in series.names
        if (pair := re.sub(r"^\w+-(SR|recip):", "", name)) != name
        and pair not in within
        and series[name].any()
    ]
    return (rows + between)[:MAX_SERIES]


def plot_series(series: EnergySeries, terms: Iterable[str] | str | None = None) -> Plot:
    """Energies in kJ/mol against time in ps, each on a scale of its own, with its mean.

    Args:
        series: the result of a `Rerun`, finished or not.
        terms: the names of at most 12. By default they are md.log's rows, and then the
            short-range and reciprocal energies between different groups.
    """
    require_type(series, EnergySeries)
    names = (
        usual_terms(series) if terms is None else [terms] if isinstance(terms, str) else [*terms]
    )
    if len(names) > MAX_SERIES:
        raise InputError(f"a plot takes at most {MAX_SERIES} terms, not {len(names)}")
    title = f"Energies over {series.name} (kJ/mol)"
    if not len(series) or not names:
        figure, axes = style.new_figure(title=title)
        style.say(axes, "Choose a term." if len(series) else "No frame has been computed.")
        return figure
    columns = 1 if len(names) < 4 else 2
    rows = -(-len(names) // columns)
    size = (7.2, max(1.0 + 1.25 * rows, 3.0))
    figure, grid = style.new_figure(rows, columns, size=size, title=title, squeeze=False)
    for n, axes in enumerate(grid.flat):
        if n >= len(names):
            axes.set_axis_off()
            continue
        _draw_term(axes, series, names[n])
        is_lowest = n + columns >= len(names)
        axes.set_xlabel("Time (ps)" if is_lowest else "")
        axes.tick_params(labelbottom=is_lowest)
    return figure


def _draw_term(axes: Axes, series: EnergySeries, name: str) -> None:
    values = series[name]
    colour = style.BLUE if name.startswith("Coul") else style.VERMILION
    if name.startswith("Total:"):
        colour = style.INK
    marker = "." if len(values) < 30 else ""
    restarts = np.flatnonzero(np.diff(series.time) < 0) + 1  # In runs that were joined.
    line = (np.insert(each, restarts, np.nan) for each in (series.time, values))
    axes.plot(*line, color=colour, linewidth=1.1, marker=marker)
    axes.axhline(values.mean(), color=style.GREY, linewidth=0.8, linestyle="--")
    axes.set_title(plain_text(display.shorten(name, 36)), loc="left", size=style.FONT_SIZE - 1)
    axes.margins(x=0.01, y=0.1)
    axes.locator_params(axis="y", nbins=3)
    axes.locator_params(axis="x", nbins=5)
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.8g}".replace("-", "−"))


def plot_residue_map(source: EnergySeries | ResidueMap, term: str = "total") -> Plot:
    """The mean short-range energy between every two residues. Blue attracts, and red repels.

    The energy within a residue, which would swamp the others, is left blank.

    Args:
        source: the result of a `Rerun` with `residues`, or its map.
        term: "total", "lj" or "coulomb".
    """
    found = source.residues if isinstance(source, EnergySeries) else source
    if found is None:
        raise InputError("there is no map: run at least one frame of Rerun(..., residues=True)")
    require_type(found, ResidueMap, "an EnergySeries or a ResidueMap")
    if term not in MAP_TERMS:
        raise InputError(f"there is no term {term!r}; choose from {', '.join(MAP_TERMS)}")
    count = len(found.names) - (found.names[-1] == REST)
    table = (found.lj + found.coulomb if term == "total" else getattr(found, term))[:count, :count]
    shown = np.ma.masked_array(table, np.eye(count, dtype=bool))
    limit = max(float(np.abs(shown.filled(0)).max()), 1.0)

    figure, axes = style.new_figure(size=(7.2, 6.0), title=f"{MAP_TERMS[term]} between residues")
    style.caption(
        axes, f"Short-range, as a mean over {display.format_count(found.frames, 'frame')}"
    )
    # Salt bridges are a hundred times as strong as most contacts, and both should show.
    scale = SymLogNorm(linthresh=1, linscale=0.5, vmin=-limit, vmax=limit)
    image = axes.imshow(shown, cmap="RdBu_r", norm=scale)
    ticks = range(0, count, -(-count // _MOST_TICKS))
    labels = [plain_text(display.shorten(found.names[k], 14)) for k in ticks]
    axes.set_xticks(ticks, labels, rotation=90, size=style.FONT_SIZE - 3)
    axes.set_yticks(ticks, labels, size=style.FONT_SIZE - 3)
    axes.set(xlabel="Residue", ylabel="Residue", facecolor=style.RULE)
    axes.grid(visible=False)
    bar = figure.colorbar(image, ax=axes, shrink=0.8, format=lambda value, _: f"{value:,g}")
    bar.set_label("Energy (kJ/mol)", color=style.INK)
    bar.ax.tick_params(labelcolor=style.INK)
    return figure


def plot_residue_energies(source: EnergySeries | ResidueEnergies) -> Plot:
    """The 20 residues with the strongest whole energy with the partner, and its two parts.

    Args:
        source: the result of a `Rerun` with a `partner`, or its `by_residue`.
    """
    found = source.by_residue if isinstance(source, EnergySeries) else source
    if found is None:
        raise InputError('there is no partner: run at least one frame of Rerun(..., partner="LIG")')
    require_type(found, ResidueEnergies, "an EnergySeries or a ResidueEnergies")
    names = list(found.strongest(_MOST_BARS))
    places, rows = [found.names.index(name) for name in names], np.arange(len(names))
    title = f"Each residue's energy with {plain_text(display.shorten(found.partner, 30))}"
    figure, axes = style.new_figure(size=(7.2, max(1.6 + 0.27 * len(names), 3.0)), title=title)
    if not names:
        style.say(axes, "There are no residues beside the solvent.")
        return figure
    style.caption(axes, f"All terms, as a mean over {display.format_count(found.frames, 'frame')}")
    for label, colour, offset in (("Coulomb", style.BLUE, -0.19), ("LJ", style.VERMILION, 0.19)):
        parts = [values for kind, values in found.terms.items() if kind[:2] == label[:2]]
        axes.barh(rows + offset, np.sum(parts, axis=0)[places], 0.38, color=colour, label=label)
    axes.plot(found.total[places], rows, "D", color=style.INK, markersize=4, label="Total")
    axes.set_yticks(rows, [plain_text(display.shorten(name, 14)) for name in names])
    axes.set(xlabel="Energy (kJ/mol)", ylim=(len(names) - 0.4, -0.6))
    axes.grid(visible=False, axis="y")
    axes.legend(loc="best")
    return figure
