"""One line of a profile: which lane touches which sector or bank, and which lanes sit idle."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap

from oclnb import display
from oclnb.errors import require_type
from oclnb.plots import style
from oclnb.plots.style import Plot
from oclnb.profiling import Access, GpuModel, Profile
from oclnb.profiling.counters.access import cost_of, example_of
from oclnb.profiling.counters.findings import patterns
from oclnb.profiling.counters.requests import BANK_BYTES, schedule

MAX_ACCESSES = 4
_WIDTH = 6.4
_EMPTY = display.RULE
# Each picture has the lanes along its top edge, at this height, and memory below zero.
_LANES_Y = 0.75
_GAP = 0.6  # The room, in sectors, that stands for any stretch of memory that nobody touches.

Line = int | tuple[str, int] | None
Box = tuple[float, float, float, float]


def plot_accesses(profile: Profile, line: Line = None, file: str | None = None) -> Plot:
    """For each array that a line touches, which lane of a warp goes to which sector or bank.

    Each picture is the most wasteful request that was counted.

    Args:
        profile: what `oclnb.profile` gave.
        line: its number. By default the first finding's line, or else the costliest.
        file: a path, or just a file's name. By default the kernel's own file.

    Example:
        oclnb.plots.plot_accesses(oclnb.profile(rt, workload), line=23)
    """
    place, model = require_type(profile, Profile).place(line, file), profile.model
    here = [access for access in profile.accesses if access.place == place]
    here.sort(key=lambda access: -cost_of(access, model))
    # A helper's access is there once for each call. The costliest of each kind stands for all.
    kinds = {(each.array, each.action): each for each in reversed(here)}
    shown = [access for access in here if access in kinds.values()][:MAX_ACCESSES]
    some = f", the costliest {len(shown)} of {len(kinds)}" if len(shown) < len(kinds) else ""
    title = f"Accesses at {place.words(profile.start.file)}{some}, under the {model.name} model"
    rows = max(len(shown), 1)
    figure, axes = style.new_figure(
        rows, size=(_WIDTH, 0.4 + 1.9 * rows), title=title, squeeze=False
    )
    if not shown:
        style.say(axes[0, 0], "This line touches neither global nor local memory.")
    for each, access in zip(axes[:, 0], shown, strict=False):
        (_draw_banks if access.space == "local" else _draw_sectors)(each, access, model)
    return figure


def plot_lanes(profile: Profile, line: Line = None, file: str | None = None) -> Plot:
    """Which lanes were active, the first few times that a warp ran a line.

    Args:
        profile: what `oclnb.profile` gave.
        line: its number. By default the first finding's line, or else the costliest.
        file: a path, or just a file's name. By default the kernel's own file.
    """
    place, model = require_type(profile, Profile).place(line, file), profile.model
    title = f"Lanes at {place.words(profile.start.file)}, under the {model.name} model"
    figure, axes = style.new_figure(size=(_WIDTH, 2.6), title=title)
    if not (passes := profile.passes.get(place)):
        style.say(axes, "This line has no instruction of its own.")
        return figure
    colours = ListedColormap([_EMPTY, style.GOOD])
    across, down = np.arange(model.lanes + 1) - 0.5, np.arange(len(passes) + 1) + 0.5
    look: dict[str, Any] = {"edgecolors": style.PAPER, "linewidth": 0.5, "vmin": 0, "vmax": 1}
    axes.grid(False)
    axes.pcolormesh(across, down, np.array(passes, int), cmap=colours, **look)
    axes.set(ylim=(len(passes) + 0.5, 0.5), yticks=sorted({1, len(passes)}))
    axes.set_xticks(_ticks(model.lanes))
    style.label(axes, x="Lane", y="Pass")
    share = profile.lines[place].active_share
    style.caption(axes, f"Blue lanes work, and grey ones idle. Over all passes, {share:.0%} work.")
    return figure


def _draw_sectors(axes: Axes, access: Access, model: GpuModel) -> None:
    """Constant memory has no sectors; each of its addresses is drawn as one."""
    unit = model.sector if access.space == "global" else access.width
    offsets = {lane: offset for lane, offset in enumerate(access.example) if offset is not None}
    sectors = np.unique([offset // unit for offset in offsets.values()])
    lefts = np.arange(len(sectors)) + _GAP * np.cumsum(np.diff(sectors, prepend=sectors[0]) > 1)
    scale = 1 / max(lefts[-1] + 1, 4)
    lefts = 0.5 + scale * (lefts - (lefts[-1] + 1) / 2)
    left_of = dict(zip(sectors.tolist(), lefts, strict=True))
    places = {lane: left_of[n // unit] + scale * (n % unit) / unit for lane, n in offsets.items()}
    width, colour = scale * access.width / unit, _colour(access, model)
    frames = [(left, -0.5, scale, 0.5) for left in lefts]
    _boxes(axes, frames, facecolor=_EMPTY, linewidth=0)
    _boxes(axes, [(x, -0.5, width, 0.5) for x in places.values()], facecolor=colour, linewidth=0.4)
    _boxes(axes, frames, facecolor="none", edgecolor=style.INK, linewidth=0.7)
    _draw_lanes(axes, access, model, {lane: x + width / 2 for lane, x in places.items()})
    step = -(-len(sectors) // 6)
    axes.set_xticks(lefts[::step], [f"{sector * unit:,}" for sector in sectors[::step]])
    axes.set(ylim=(-0.55, 1.1), yticks=[_LANES_Y, -0.25])
    axes.set_yticklabels(["Lane", "Sector" if access.space == "global" else "Address"])
    axes.set_xlabel("Offset (bytes). Grey is moved in vain.", size=style.FONT_SIZE - 2)


def _draw_banks(axes: Axes, access: Access, model: GpuModel) -> None:
    """A column for each bank, and a row for each turn."""
    turns = schedule(example_of(access), access.width, model, load=access.action == "load")
    words, depth = max(access.width // BANK_BYTES, 1), max(turns.values()) + 1
    height, width = 1 / max(depth, 3), words / model.banks
    places = {
        lane: offset // BANK_BYTES % model.banks / model.banks
        for lane, offset in enumerate(access.example)
        if offset is not None
    }
    banks = [
        (n / model.banks, -depth * height, 1 / model.banks, depth * height)
        for n in range(model.banks)
    ]
    _boxes(axes, banks, facecolor=_EMPTY, linewidth=0.8)
    cells = [(x, -(turns[lane] + 1) * height, width, height) for lane, x in places.items()]
    _boxes(axes, cells, facecolor=_colour(access, model), linewidth=0.8 if depth < 10 else 0.2)
    _draw_lanes(axes, access, model, {lane: x + width / 2 for lane, x in places.items()})
    ticks = _ticks(model.banks)
    axes.set_xticks([(n + 0.5) / model.banks for n in ticks], list(map(str, ticks)))
    numbers = sorted({1, depth})
    axes.set(ylim=(-depth * height - 0.05, 1.15))
    axes.set_yticks(
        [_LANES_Y, *((0.5 - n) * height for n in numbers)],
        ["Lane", *(f"Turn {n}" for n in numbers)],
    )
    axes.set_xlabel("Bank. Each gives one word in a turn.", size=style.FONT_SIZE - 2)


def _draw_lanes(axes: Axes, access: Access, model: GpuModel, ends: dict[int, float]) -> None:
    """The row of lanes, a line from each active one down to `ends`, and the heading."""
    x, colour = (np.arange(model.lanes) + 0.5) / model.lanes, _colour(access, model)
    lines = [[(x[lane], _LANES_Y), (end, 0.0)] for lane, end in ends.items()]
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=0.7))
    faces = [colour if lane in ends else _EMPTY for lane in range(model.lanes)]
    axes.scatter(x, np.full_like(x, _LANES_Y), s=900 / model.lanes, c=faces, zorder=3)
    for lane in _ticks(model.lanes):
        look: dict[str, Any] = {"size": style.FONT_SIZE - 3, "color": style.MUTED, "ha": "center"}
        axes.annotate(str(lane), (x[lane], _LANES_Y), (0, 5), textcoords="offset points", **look)
    taken, least = patterns.needs(access, model)
    amount = display.format_count(taken, "sector" if access.space == "global" else "turn")
    heading = f"{access.words[0].upper()}{access.words[1:]}: {amount}".replace("`", "")
    style.label(axes, title=heading + (f" where {least} would do" if least < taken else ""))
    axes.grid(False)
    axes.set_xlim(-0.005, 1.005)
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=style.FONT_SIZE - 2)
    axes.tick_params(axis="y", length=0)


def _colour(access: Access, model: GpuModel) -> str:
    taken, least = patterns.needs(access, model)
    return style.BAD if taken >= patterns.WASTEFUL * least else style.GOOD


def _boxes(axes: Axes, boxes: list[Box], **look: Any) -> None:
    """Each is its left, bottom, width and height."""
    corners = [[(x, y), (x + w, y), (x + w, y + h), (x, y + h)] for x, y, w, h in boxes]
    look.setdefault("edgecolor", style.PAPER)
    axes.add_collection(PolyCollection(corners, **look))


def _ticks(count: int) -> list[int]:
    return [*range(0, count, count // 4), count - 1]
