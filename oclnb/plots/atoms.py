"""A number for each atom: where the atoms are, and how wrong their forces are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from oclnb.display import shorten
from oclnb.errors import InputError, require_type
from oclnb.physics import Comparison, System
from oclnb.physics.arrays import Floats, Ints
from oclnb.physics.box import wrap
from oclnb.plots import style
from oclnb.plots.style import Plot, caption, plain_log_ticks, plain_text

MAX_DOTS = 20_000
_SLICE_ATOMS = 1_500


def plot_force_error(comparison: Comparison) -> Plot:
    """Each atom's force error against the size of its force, both in kJ/mol/nm.

    Args:
        comparison: what `physics.compare` gave.
    """
    require_type(comparison, Comparison, "what physics.compare gives")
    figure, axes = style.new_figure(size=(7.2, 3.6), title="Force error against the reference")
    errors, worst = comparison.atom_errors, comparison.worst_atom
    if worst is None or not errors.size:
        style.say(axes, comparison.explanation or "No forces were compared.")
        return figure
    sizes = np.linalg.norm(_expected_forces(comparison.expected), axis=1)
    broken = ~np.isfinite(errors)
    remarks = [("The result " if comparison.ok else "The result is ") + verdict(comparison)]
    if broken.any():
        remarks.append(f"{broken.sum():,} of {len(errors):,} forces are not finite")
    drawn = np.flatnonzero(~broken & (errors > 0))
    if len(drawn) > MAX_DOTS:
        remarks.append(f"{MAX_DOTS:,} of the atoms are drawn")
        drawn = drawn[np.linspace(0, len(drawn) - 1, MAX_DOTS).astype(int)]
    caption(axes, "; ".join(remarks))
    if not drawn.size:
        style.say(axes, "No force is finite." if broken.all() else "No finite force has an error.")
        return figure
    # In a crystal the true forces vanish, and a logarithmic axis has no place for zero.
    sizes = np.maximum(sizes, max(sizes.max(), errors[drawn].max()) * 1e-6)
    colour = style.GOOD if comparison.ok else style.BAD
    axes.scatter(sizes[drawn], errors[drawn], s=7, color=colour, alpha=0.45, lw=0, label="atoms")
    if not broken[worst]:
        name = plain_text(f"worst: {shorten(comparison.worst_atom_label, 34)}")
        axes.scatter(sizes[worst], errors[worst], s=70, fc="none", ec=style.INK, label=name)
    ends = np.array([sizes[drawn].min() / 1.5, sizes.max() * 1.5])
    share = f"{comparison.tolerance:.2g} of the force"
    axes.plot(ends, comparison.tolerance * ends, "--", color=style.GREY, label=share)
    axes.set(xscale="log", yscale="log", xlabel="Reference force (kJ/mol/nm)")
    axes.set_ylabel("Error (kJ/mol/nm)")
    plain_log_ticks(axes.xaxis)
    axes.yaxis.set_minor_formatter(NullFormatter())
    style.legend(figure)
    return figure


def plot_atoms(system: System, values: Any = None, *, label: str | None = None) -> Plot:
    """The atoms seen along z, coloured by `values`, beside a histogram of them.

    Args:
        system: the atoms. Of a large system, the middle slice is drawn.
        values: a result, for each atom's energy in kJ/mol, or one number for each atom. Without
            it, atoms are coloured by name.
        label: names the values, with their unit.
    """
    require_type(system, System)
    title = shorten(system.name, 40)
    if values is None:
        figure, axes = style.new_figure(size=(5.2, 4.4), title=title)
        _colour_by_name(axes, system)
        return figure
    is_result = hasattr(values, "atom_lj")
    numbers = _per_atom(values.atom_lj + values.atom_coulomb if is_result else values, system)
    label = label or ("Energy of the atom (kJ/mol)" if is_result else "Value")
    title = f"{title}: atoms by energy" if is_result else title
    figure, (axes, side) = style.new_figure(1, 2, size=(7.2, 4.0), title=title, width_ratios=[3, 2])
    dots, shown = _draw_atoms(axes, system)
    finite = numbers[np.isfinite(numbers)]
    if not finite.size:
        dots.set_facecolor(style.GREY)
        style.say(side, "No value is finite.")
        return figure
    dots.set(array=numbers[shown], cmap=style.SEQUENTIAL)
    dots.set_cmap(dots.get_cmap().with_extremes(bad=style.VERMILION))
    low, high = finite.min(), finite.max()
    pad = max(abs(low), abs(high), 1e-9) * 1e-3 if high - low <= 1e-6 * abs(high) else 0.0
    dots.set_clim(low - pad, high + pad)
    _, edges, bars = side.hist(finite, 40, range=(low - pad, high + pad), orientation="horizontal")
    for bar, middle in zip(bars, (edges[1:] + edges[:-1]) / 2, strict=True):
        bar.set_facecolor(dots.to_rgba(middle))
    side.set(ylim=edges[[0, -1]], xlabel="Atoms")
    side.tick_params(labelleft=False)
    scale = figure.colorbar(dots, ax=side, location="left", pad=0.02, fraction=0.1, aspect=25)
    scale.ax.tick_params(labelcolor=style.INK, labelsize=style.FONT_SIZE - 1)
    scale.set_label(plain_text(label), color=style.INK, size=style.FONT_SIZE)
    if missing := len(numbers) - len(finite):
        caption(side, f"{missing:,} not finite, in orange")
    return figure


def verdict(comparison: Comparison) -> str:
    if comparison.ok:
        return "matches the reference"
    cause = str(comparison.cause)
    if cause == "unknown":
        return "wrong"
    return cause if cause.startswith("wrong") else f"wrong: {cause}"


def _expected_forces(expected: Any) -> Floats:
    expected = getattr(expected, "short_range", expected)
    forces = expected["forces"] if isinstance(expected, Mapping) else expected
    return np.asarray(getattr(forces, "forces", forces), dtype=np.float64)[:, :3]


def _per_atom(values: Any, system: System) -> Floats:
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"values must be numbers or a result, not {values!r:.60}") from None
    if numbers.shape != (system.n_atoms,):
        raise InputError(f"values must have shape ({system.n_atoms},), not {numbers.shape}")
    return numbers


def _draw_atoms(axes: Axes, system: System) -> tuple[PathCollection, Ints]:
    """The dots, with the nearest drawn last, and the atoms that they stand for."""
    points = system.positions if system.box is None else wrap(system.positions, system.box)
    depth = points[:, 2]
    count = min(MAX_DOTS, max(_SLICE_ATOMS, int(4 * system.n_atoms ** (2 / 3))))
    shown = np.abs(depth - np.median(depth)).argsort(kind="stable")[:count]
    shown = shown[depth[shown].argsort(kind="stable")]
    about = f"All {system.n_atoms:,} atoms"
    if len(shown) < system.n_atoms:
        about = f"A {np.ptp(depth[shown]):.2g} nm slice: {count:,} of {system.n_atoms:,} atoms"
    caption(axes, about)
    area = np.clip(40_000 / len(shown), 3, 90)
    edge: dict[str, Any] = {"ec": style.PAPER, "lw": 0.3 if area > 10 else 0.0}
    dots = axes.scatter(points[shown, 0], points[shown, 1], s=area, **edge)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="x (nm)", ylabel="y (nm)")
    axes.grid(visible=False)
    return dots, shown


def _colour_by_name(axes: Axes, system: System) -> None:
    dots, shown = _draw_atoms(axes, system)
    known = np.where(system.elements == "", system.atom_names, system.elements)
    names, index, counts = np.unique(known, return_inverse=True, return_counts=True)
    order, last = (-counts).argsort(kind="stable"), len(style.PALETTE) - 1
    ranks = np.minimum(order.argsort(), last)
    dots.set_facecolor([style.PALETTE[rank] for rank in ranks[index[shown]]])
    words = [*map(plain_text, names[order[:last]]), "others"][: len(names)]
    keys = [Line2D([], [], marker="o", ls="", color=c) for c in style.PALETTE[: len(words)]]
    style.legend(axes.figure, keys, words)  # type: ignore[arg-type]
