"""What a pair list wastes: one cluster, the atoms that it lists, and the pairs between them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch

from oclnb.errors import InputError, require_type
from oclnb.nonbonded import ListedPairs, Nonbonded
from oclnb.physics.arrays import Flags, Floats
from oclnb.physics.box import minimum_image
from oclnb.plots import style
from oclnb.plots.style import Plot
from oclnb.profiling.work import count_pairs

_USEFUL, _WASTED = style.BLUE, style.ORANGE
_MOST_COLUMNS = 4
_CANDIDATES = 200


class Neighbourhood(NamedTuple):
    """Places are in nm from the cluster's centre. Listed atoms go from near to far."""

    own: Floats  # (atoms in the cluster, 3), without padding
    listed: Floats  # (M, 3)
    useful: Flags  # (CLUSTER, M)


def plot_pairs(nonbonded: Nonbonded | Iterable[Nonbonded]) -> Plot:
    """A typical cluster from the device's own list, and the useful share of all computed pairs.

    Args:
        nonbonded: a calculation, or up to four. One for each CLUSTER shows the trade: a larger
            cluster wastes more pairs, but gets more useful ones out of each atom that it loads.
    """
    given = nonbonded if isinstance(nonbonded, Iterable) else [nonbonded]
    runs = [require_type(run, Nonbonded) for run in given]
    if not 1 <= len(runs) <= _MOST_COLUMNS:
        raise InputError(f"plot_pairs takes from 1 to {_MOST_COLUMNS} lists, not {len(runs)}")
    lists = [run.pair_list() for run in runs]
    figure, axes = style.new_figure(
        2,
        len(runs),
        size=(max(7.2, 2.5 * len(runs)), 6.2 if len(runs) < 3 else 5.6),
        title="A typical cluster and its list: half a ball, as each pair is listed once",
        squeeze=False,
        height_ratios=(3, 1),
    )
    counts = [count_pairs(run) for run in runs]
    shown = [
        _typical(*each) for each in zip(runs, lists, (c.fraction for c in counts), strict=True)
    ]
    reach = max(
        float(np.linalg.norm(near.listed, axis=1).max(initial=run.settings.max_cutoff))
        for run, near in zip(runs, shown, strict=True)
    )
    for run, near, count, (upper, lower) in zip(runs, shown, counts, axes.T, strict=True):
        _draw_atoms(upper, near, run.settings.max_cutoff, 1.06 * reach)
        _draw_pairs(lower, near)
        _draw_title(upper, len(near.useful), count.fraction)
    axes[0, 0].set_ylabel("From the centre (nm)")
    axes[1, 0].set_ylabel("Cluster's\natoms")
    keys = {
        "atom of the cluster": Line2D([], [], color=style.INK, marker="D", linestyle=""),
        "cut-off": Line2D([], [], color=style.MUTED, linestyle="--", linewidth=1),
        "listed atom, all pairs useful": Line2D([], [], color=_USEFUL, marker="o", linestyle=""),
        "listed atom, some wasted": Line2D([], [], color=_WASTED, marker="X", linestyle=""),
        "useful pair": Patch(color=_USEFUL),
        "wasted pair": Patch(color=_WASTED),
    }
    style.legend(figure, keys.values(), keys, ncols=3)
    return figure


def neighbourhood(nonbonded: Nonbonded, pairs: ListedPairs, cluster: int) -> Neighbourhood:
    system, settings = nonbonded.system, nonbonded.settings
    box, own, listed = settings.box_for(system), pairs.clusters[cluster], pairs.partners[cluster]
    real, listed = own >= 0, listed[listed >= 0]
    origin = system.positions[own.max()]
    inside = minimum_image(system.positions[own] - origin, box)
    centre = inside[real].mean(axis=0)
    outside = minimum_image(system.positions[listed] - origin - centre, box)
    gaps = minimum_image(outside - (inside - centre)[:, None], box)
    useful = real[:, None] & (np.linalg.norm(gaps, axis=2) < settings.max_cutoff)
    # The cluster lists its own atoms too. Of those pairs, only the ones above the diagonal count.
    same = own[:, None] == listed
    useful &= ~np.logical_or.accumulate(same)
    # In a small box an atom can be listed in several images, of which one at most is in range.
    useful &= np.isin(np.arange(len(listed)), np.unique(listed, return_index=True)[1])
    order = np.argsort(np.linalg.norm(outside, axis=1))
    return Neighbourhood((inside - centre)[real], outside[order], useful[:, order])


def _typical(nonbonded: Nonbonded, pairs: ListedPairs, fraction: float) -> Neighbourhood:
    """Among lists of about the median length, the one whose useful share is nearest the whole's."""
    lengths = np.array([len(partners) for partners in pairs.partners])
    usual = np.flatnonzero((pairs.clusters >= 0).any(axis=1))
    usual = usual[np.argsort(np.abs(lengths[usual] - np.median(lengths[usual])), kind="stable")]
    chosen = usual[: min(len(usual) // 4 + 1, _CANDIDATES)]
    candidates = (neighbourhood(nonbonded, pairs, cluster) for cluster in chosen)
    return min(candidates, key=lambda n: abs(n.useful.sum() / max(n.useful.size, 1) - fraction))


def _draw_title(axes: Axes, cluster: int, fraction: float) -> None:
    facts = f"{fraction:.0%} of computed pairs\nare useful, {fraction * cluster:.1f} per load"
    axes.set_title(f"CLUSTER = {cluster}\n{facts}", size=style.FONT_SIZE - 1, color=style.INK)


def _flattened(points: Floats) -> Floats:
    """Turned about the centre into the x-z plane, so that distances from it stay true."""
    angles = np.arctan2(points[:, 0], points[:, 2])
    return np.linalg.norm(points, axis=1) * np.array([np.cos(angles), np.sin(angles)])


def _draw_atoms(axes: Axes, near: Neighbourhood, cutoff: float, reach: float) -> None:
    whole = near.useful.all(axis=0)
    size = float(np.clip(4000 / max(len(whole), 1), 6, 24))
    for chosen, colour, marker in ((whole, _USEFUL, "o"), (~whole, _WASTED, "X")):
        x, y = _flattened(near.listed[chosen])
        axes.scatter(x, y, size * (1.5 if marker == "X" else 1), colour, marker=marker, linewidth=0)
    x, y = _flattened(near.own)
    axes.scatter(x, y, 26, style.INK, marker="D", edgecolor=style.PAPER, linewidth=0.5)
    axes.add_patch(Circle((0, 0), cutoff, fill=False, color=style.MUTED, linestyle="--"))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_xlabel("From the centre (nm)")
    axes.grid(visible=False)


def _draw_pairs(axes: Axes, near: Neighbourhood) -> None:
    rows, columns = near.useful.shape
    axes.imshow(
        near.useful if columns else np.zeros((rows, 1)),
        cmap=ListedColormap([_WASTED, _USEFUL]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(0, max(columns, 1), rows + 0.5, 0.5),
    )
    axes.hlines(np.arange(1, rows) + 0.5, 0, columns, color=style.PAPER, linewidth=1)
    axes.set_yticks(sorted({1, rows}))
    axes.set_xlabel("List, near to far")
    axes.grid(visible=False)
