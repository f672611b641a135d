"""The pictures of lesson 0: what each work-item touched, and where atoms went."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import oclnb
from oclnb import plots
from oclnb.magic.errors import plain_errors

MOST_WORK_ITEMS = 16
_MARGIN = 64  # Spare elements on each side of an array, in which a stray access shows.
_UNWRITTEN = np.float32(1e-30)  # As good as zero for `+=`, and yet nothing that a kernel writes.

# Each work-item calls the student's kernel on a copy of the arrays, so that its writes can be told
# from the others'. Each row of the launch repeats that with one element of x changed.
_WATCHER = """
__kernel void watcher(__global const float *x, __global float *y)
{
    const size_t trial = get_global_id(1), copy = trial * get_global_size(0) + get_global_id(0);
    y[copy * %(width)d] = 0; // A worker refuses a launch that writes nothing at all.
    %(call)sx + trial * %(width)d + %(margin)d, y + copy * %(width)d + %(margin)d);
}
"""


@dataclass(frozen=True)
class Touches:
    """What a launch did.

    Attributes:
        reads: for each work-item, the indices of `x` on which its results depend.
        writes: for each work-item, the values that it stored, by their index in `y`.
    """

    reads: list[list[int]]
    writes: list[dict[int, float]]

    def stored(self, index: int) -> list[float]:
        """The values that were written to `y[index]`."""
        return [writes[index] for writes in self.writes if index in writes]

    def fault(self, want: Sequence[float]) -> str | None:
        """The first thing that is wrong, in words, or None if `y` is what is wanted."""
        for item, (reads, writes) in enumerate(zip(self.reads, self.writes, strict=True)):
            for verb, array, indices in (("writes", "y", writes), ("reads", "x", reads)):
                for index in indices:
                    if not 0 <= index < len(want):
                        return f"work-item {item} {verb} {array}[{index}], outside the array"
        for index, wanted in enumerate(want):
            values = self.stored(index)
            if len(values) != 1:
                return f"{len(values) or 'no'} work-items write y[{index}], and one should"
            if not np.isclose(values[0], wanted, rtol=1e-5):
                return f"y[{index}] is {values[0]:g}, and we want {wanted:g}"
        return None


@functools.cache
def _runtime() -> oclnb.Runtime:
    return oclnb.Runtime()


def touches(source: str, x: Sequence[float], group_size: int | None = None) -> Touches:
    """Run a kernel in a process of its own, and find out what each work-item reads and writes.

    Args:
        source: one kernel, whose arguments are `x` and `y`, or `n`, `x` and `y`.
        x: the input. There is a work-item for each element, rounded up to whole groups.
        group_size: the work-items in a group. By default all are in one.
    """
    group_size = len(x) if group_size is None else group_size
    items = -(-len(x) // max(group_size, 1)) * group_size
    if not 1 <= items <= MOST_WORK_ITEMS:
        raise oclnb.InputError(f"the picture has room for 1 to {MOST_WORK_ITEMS} work-items")
    kernels = _runtime().build(source=source, name="your kernel").cl.all_kernels()
    if len(kernels) != 1 or kernels[0].num_args not in (2, 3):
        raise oclnb.InputError("write one kernel, with the arguments x and y, or n, x and y")
    call = kernels[0].function_name + (f"({len(x)}, " if kernels[0].num_args == 3 else "(")

    width = len(x) + 2 * _MARGIN
    padded = np.pad(np.float32(x), _MARGIN, constant_values=99)
    trials = np.vstack([padded, padded + 1000 * np.eye(width)]).astype(np.float32)
    workload = oclnb.KernelWorkload(
        source=source + _WATCHER % {"call": call, "width": width, "margin": _MARGIN},
        kernel="watcher",
        args=[trials, oclnb.InOut(np.full((len(trials), items, width), _UNWRITTEN))],
        global_size=(items, len(trials)),
        local_size=(group_size, 1),
        check=np.isreal,  # The picture shows wrong answers too, so any numbers will do.
    )
    y = oclnb.run_isolated(_runtime(), workload, samples=1).output
    moved = ~np.isclose(y[1:], y[0], rtol=0, atol=0, equal_nan=True).all(axis=2)
    return Touches(
        [(np.flatnonzero(each) - _MARGIN).tolist() for each in moved.T],
        [
            {int(k) - _MARGIN: float(row[k]) for k in np.flatnonzero(row != _UNWRITTEN)[1:]}
            for row in y[0]
        ],
    )


@plain_errors()
def watch(
    source: str, x: Sequence[float], want: Sequence[float], group_size: int | None = None
) -> Figure:
    """Run a kernel, and draw an arrow for each element that a work-item reads or writes.

    Args:
        source, x, group_size: as for `touches`.
        want: what `y` should hold afterwards.
    """
    if len(want) != len(x):
        raise oclnb.InputError(f"x has {len(x)} numbers, so want needs as many, not {len(want)}")
    found = touches(source, x, group_size)
    fault, items = found.fault(want), len(found.reads)
    title = textwrap.fill(f"Not yet: {fault}" if fault else "Right: y is what we want", 70)
    figure, axes = plots.new_figure(size=(7.2, 3.3), title=title)
    blue, red, green, *_, grey = plots.PALETTE

    touched = [k for each in (*found.reads, *found.writes) for k in each]
    first, last = max(min([0, *touched]), -2), min(max([items - 1, *touched]), items + 1)
    for k in range(first, last + 1):
        inside, values = 0 <= k < len(x), found.stored(k)
        if inside or any(k in reads for reads in found.reads):
            _box(axes, k, 3, f"{x[k]:g}" if inside else "?", grey if inside else red, inside)
        if inside or values:
            right = inside and len(values) == 1 and np.isclose(values[0], want[k], rtol=1e-5)
            text = f"{values[0]:.3g}" if len(values) == 1 else "?" * bool(values)
            _box(axes, k, 0, text, green if right else red, inside)
        if inside:
            axes.text(k, -0.7, f"{want[k]:g}", ha="center", va="center")
        axes.text(k, 3.55, f"[{k}]", ha="center", va="center", color=grey, size=9)
    for item in range(items):
        circle = {"boxstyle": "circle", "facecolor": blue, "edgecolor": blue}
        axes.text(item, 1.5, str(item), ha="center", va="center", color="white", bbox=circle)
        arrows = [((k, 2.7), (item, 1.75)) for k in found.reads[item]]
        arrows += [((item, 1.25), (k, 0.3)) for k in found.writes[item]]
        for start, end in arrows:
            axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": blue})
    for start in range(0, items, group_size) if group_size else ():
        axes.add_patch(Rectangle((start - 0.44, 1.12), group_size - 0.12, 0.76, alpha=0.15))
    for row, name in ((3, "x"), (1.5, "work-items"), (0, "y"), (-0.7, "want")):
        axes.text(first - 0.7, row, name, ha="right", va="center", weight="bold")
    axes.set(xlim=(first - 0.6, last + 0.6), ylim=(-1, 3.8))
    axes.set_axis_off()
    return figure


def _box(axes: Axes, x: float, y: float, text: str, colour: str, solid: bool) -> None:
    look = {"fill": False, "edgecolor": colour, "linestyle": "-" if solid else ":"}
    axes.add_patch(Rectangle((x - 0.42, y - 0.3), 0.84, 0.6, linewidth=1.8, **look))
    axes.text(x, y, text, ha="center", va="center")


def plot_paths(dynamics: oclnb.Dynamics) -> Figure:
    """Each atom's path so far, seen from above, with a ring at its start and a disc at its end."""
    edges = np.diag(dynamics.trajectory.system.box)[:2]
    paths = np.array([snapshot.positions[:, :2] % edges for snapshot in dynamics.trajectory])
    figure, axes = plots.new_figure(size=(4.4, 4.4), title="Atoms in a periodic box")
    for atom, path in enumerate(paths.transpose(1, 0, 2)):
        colour = plots.PALETTE[atom % len(plots.PALETTE)]
        axes.plot(*path.T, ".", color=colour, markersize=3)
        axes.plot(*path[0], "o", color=colour, markersize=11, markerfacecolor="none")
        axes.plot(*path[-1], "o", color=colour, markersize=16)
    axes.set(xlim=(0, edges[0]), ylim=(0, edges[1]), xlabel="x (nm)", ylabel="y (nm)", aspect=1)
    axes.spines[:].set_visible(True)
    axes.grid(visible=False)
    return figure
