"""What the work-items of a kernel hold and touch, from the debugger."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from oclnb import display
from oclnb.debugging import Debugger, DebugStep, ElementAccess
from oclnb.debugging.pictures import (
    ArrayPicture,
    array_picture,
    arrays_in_use,
    number_text,
    shades,
    variable_rows,
)
from oclnb.emulator.checks import KernelFault
from oclnb.errors import InputError, require_type
from oclnb.plots import style

_IDLE, _STRAY = display.TONES["neutral"][1], display.TONES["bad"][1]
_READ, _WRITTEN = style.BLUE, style.ORANGE
_SMALL = style.FONT_SIZE - 3
_MOST_WITH_TEXT = 20  # Cells in a row.
_MOST_ROWS, _MOST_ARRAYS = 24, 4
MOST_WORK_ITEMS = 32


def plot_step(step: DebugStep, names: Sequence[str] | None = None) -> Figure:
    """Each variable across the work-group, with idle work-items greyed, and the arrays below.

    The elements that the line is about to read and write have a frame.

    Args:
        step: from `oclnb.debug(workload).at(line)`, or any other.
        names: the variables and arrays to show. By default the last 24 numbers that the line can
            see, and four of the arrays that the work-group uses.

    Example:
        oclnb.plots.plot_step(oclnb.debug(workload).at(7, turn=2), ["sum", "tile"])
    """
    require_type(step, DebugStep, "a step of oclnb.debug(workload)")
    if unknown := [each for each in names or () if each not in (*step.variables, *step.arrays)]:
        known = ", ".join(dict.fromkeys([*step.variables, *step.arrays]))
        raise InputError(f"there is no {unknown[0]!r} at {step.place}; there are {known}")
    arrays = [each for each in names or arrays_in_use(step) if each in step.arrays]
    fault = step.fault
    pictures = [
        array_picture(step, n, fault.offset if fault and fault.array == n else None) for n in arrays
    ]
    if names is None:
        rows = variable_rows(step)[-_MOST_ROWS:]
        pictures = sorted(pictures, key=lambda each: not each.is_touched)[:_MOST_ARRAYS]
    else:
        rows = variable_rows(step, [each for each in names if each not in arrays])
    heights = [len(rows) + 1, *(len(each.rows) for each in pictures)]
    size = 8.4, 0.23 * sum(heights) + 0.42 * len(heights) + (1.4 if fault else 1.1)
    figure, axes = style.new_figure(
        len(heights), size=size, title=step.heading, squeeze=False, height_ratios=heights
    )
    top, active = axes[0, 0], step.active
    numbers = [list(range(len(active))), *(row.values.tolist() for row in rows)]
    for y, values in enumerate(numbers):
        tints = [_tint(each) for each in (shades(values) if y else [0.6] * len(values))]
        _draw_row(
            top,
            y,
            values,
            [t if on else _IDLE for t, on in zip(tints, active, strict=True)],
            active,
        )
    _frame(top, len(active), ["work-item", *(row.name for row in rows)])
    if len(active) > _MOST_WITH_TEXT:
        ticks = range(0, len(active), 2 ** math.ceil(math.log2(len(active) / 8)))
        top.set_xticks([x + 0.5 for x in ticks], map(str, ticks), size=_SMALL)
    code = display.shorten(step.trace.text_of(step.place), 100)
    style.caption(top, f"{code}  ·  {fault.text}" if fault else code, width=115)
    for each, picture in zip(axes[1:, 0], pictures, strict=True):
        _draw_array(each, picture, fault.offset if fault and fault.array == picture.name else None)
    keys = [
        Patch(facecolor=_IDLE, label="idle"),
        Patch(facecolor="none", edgecolor=_READ, linewidth=1.6, label="about to be read"),
        Patch(facecolor="none", edgecolor=_WRITTEN, linewidth=1.6, label="about to be written"),
    ]
    style.legend(
        figure, handles=[*keys, Patch(facecolor=_STRAY, label="the fault")] if fault else keys
    )
    return figure


def _draw_array(axes: Axes, picture: ArrayPicture, at_fault: int | None) -> None:
    tints = iter(shades([cell.value for cell in picture.cells]))
    for y, (_, cells) in enumerate(picture.rows.values()):
        colours: list[Any] = [_tint(next(tints)) for _ in cells]
        for x, cell in enumerate(cells):
            if at_fault is not None and 0 <= at_fault - cell.offset < cell.nbytes:
                colours[x] = _STRAY
            if cell.readers or cell.writers:
                colour = _WRITTEN if cell.writers else _READ
                axes.add_patch(
                    Rectangle((x + 0.04, y + 0.08), 0.92, 0.84, fill=False, color=colour, lw=1.4)
                )
        _draw_row(axes, y, [cell.value for cell in cells], colours, [True] * len(cells))
    columns = max(len(cells) for _, cells in picture.rows.values())
    _frame(axes, max(columns, 8), [picture.name + index for index, _ in picture.rows.values()])
    style.caption(axes, f"{picture.name}: {picture.description}")


def _draw_row(axes: Axes, y: int, values: list[Any], colours: list[Any], active: Any) -> None:
    boxes = [Rectangle((x, y), 1, 1) for x in range(len(values))]
    edge = 0.6 if len(values) <= 64 else 0
    axes.add_collection(
        PatchCollection(
            boxes, facecolors=colours, edgecolors=display.RULE, linewidths=edge, zorder=0
        )
    )
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": _SMALL}
    if len(values) <= _MOST_WITH_TEXT:
        for x, value in enumerate(values):
            text = style.plain_text(display.shorten(number_text(value, 3), 130 // len(values)))
            axes.text(x + 0.5, y + 0.54, text, color=style.INK if active[x] else style.GREY, **look)
    elif len(set(map(number_text, values))) == 1:
        axes.text(len(values) / 2, y + 0.54, style.plain_text(number_text(values[0])), **look)


def _frame(axes: Axes, columns: int, labels: list[str]) -> None:
    axes.set(xlim=(0, columns), ylim=(max(len(labels), 1), 0), xticks=[])
    axes.set_yticks(np.arange(len(labels)) + 0.5, map(style.plain_text, labels), size=_SMALL + 1)
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)


def _tint(shade: float) -> Any:
    strength = 0 if math.isnan(shade) else 0.12 + 0.6 * shade
    return 1 - strength * (1 - np.array(to_rgb(style.SKY)))


def plot_work_items(debugger: Debugger) -> Figure:
    """Every work-item of a small launch, with a line to each element that it reads or writes.

    Global arrays that are only read stand above the work-items, and those that are written below,
    as they end up. An element outside its array is drawn in the colour of a fault. The title says
    whether the launch has a fault, and what the workload expects stands under each output.

    Args:
        debugger: from `oclnb.debug`, for at most 32 work-items on arrays of plain numbers.

    Example:
        oclnb.plots.plot_work_items(oclnb.debug(workload))
    """
    require_type(debugger, Debugger, "what oclnb.debug gives")
    grid = debugger.step().trace.grid
    if math.prod(grid.global_size) > MOST_WORK_ITEMS:
        raise InputError(f"the picture has room for {MOST_WORK_ITEMS} work-items; use plot_step")
    columns: dict[tuple[int, int], int] = {}
    accesses: list[ElementAccess] = []
    start, expected, faulty = debugger.step(), debugger.expected, debugger.run_to()
    # An array that the kernel forgets is drawn too.
    contents = {
        name: dict(enumerate(_plain_numbers(start, name)))
        for name in start.arrays
        if start.trace.arrays[name].region.space == "global" and _fits(start, name)
    }
    for group in range(debugger.groups):
        first, last = debugger.step(0, group), debugger.step(-1, group)
        columns |= {(group, item): len(columns) + item for item in range(len(first.active))}
        own = [
            a
            for a in first.accesses_until(last)
            if first.trace.arrays[a.array].region.space != "local"
        ]
        for access in own:
            if access.array not in contents:
                contents[access.array] = dict(enumerate(_plain_numbers(first, access.array)))
        for name in {each.array for each in own if each.verb != "reads"}:
            final = _plain_numbers(last, name)
            written = {a.index for a in own if a.array == name and a.verb != "reads"}
            contents[name] |= {index: final[index] for index in written if index in contents[name]}
        accesses += own
    changed = {*expected, *(each.array for each in accesses if each.verb != "reads")}
    outputs = [name for name in contents if name in changed]
    order: list[str | None] = [*(name for name in contents if name not in outputs), None, *outputs]
    verdict = "something is wrong" if faulty else "the output is right" if expected else "no fault"
    figure, axes = style.new_figure(
        size=(8.4, 0.85 * len(order) + 1.1), title=f"{_title(debugger, len(columns))}: {verdict}"
    )
    if faulty and faulty.fault:
        style.caption(axes, _in_brief(faulty.fault), width=105)
    wanted = {name: np.ravel(each).tolist() for name, each in expected.items() if name in outputs}
    _draw_launch(axes, order, contents, columns, accesses, wanted)
    keys = [
        Line2D([], [], color=c, label=text) for c, text in ((_READ, "reads"), (_WRITTEN, "writes"))
    ]
    if any(each.index not in contents[each.array] for each in accesses):
        keys.append(Line2D([], [], color=style.BAD, linestyle="--", label="outside the array"))
    style.legend(figure, handles=keys)
    return figure


def _in_brief(fault: KernelFault) -> str:
    """The first sentence. Of a race, without the warps and memory spaces that are not drawn."""
    words = fault.text.split(". ")[0].strip(".").replace("`", "")
    return f"A race: {words.partition(': ')[2]}" if fault.kind == "race" else words


def _title(debugger: Debugger, items: int) -> str:
    groups = f" in {debugger.groups} groups" if debugger.groups > 1 else ""
    return f"What {display.format_count(items, 'work-item')}{groups} read and write"


def _fits(step: DebugStep, name: str) -> bool:
    kind = step.trace.info.type_of(step.trace.arrays[name].region)
    element = kind.innermost
    return element.dtype is not None and kind.size <= 2 * MOST_WORK_ITEMS * element.size


def _plain_numbers(step: DebugStep, name: str) -> list[Any]:
    if not _fits(step, name):
        kind = step.trace.info.type_of(step.trace.arrays[name].region)
        raise InputError(
            f"the picture has room for arrays of {2 * MOST_WORK_ITEMS} plain numbers, and `{name}` "
            f"is a {kind.name}; use plot_step"
        )
    return step.array(name).ravel().tolist()


def _draw_launch(
    axes: Axes,
    order: list[str | None],
    contents: dict[str, dict[int, Any]],
    columns: dict[tuple[int, int], int],
    accesses: list[ElementAccess],
    wanted: dict[str, list[Any]],
) -> None:
    """`order` has the rows from the top, with None for that of the work-items."""
    rows, middle = {name: 3 * n for n, name in enumerate(order)}, 3 * order.index(None)
    widest = max(len(columns), *map(len, contents.values()), 1)
    # An element far outside is drawn just past the edge, with its true index.
    strays = sorted({a.index for a in accesses if not -2 <= a.index < widest + 4})
    places = {index: -3 if index < 0 else widest + 4 for index in strays}
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": _SMALL + (widest <= 16)}
    drawn: set[tuple[str | None, int]] = set()

    def box(row: str | None, x: int, text: str, colour: Any) -> None:
        if (row, x) not in drawn:
            drawn.add((row, x))
            axes.add_patch(
                Rectangle(
                    (x + 0.04, rows[row]), 0.92, 1, fc=colour, ec=style.GREY, lw=0.6, zorder=3
                )
            )
            axes.text(x + 0.5, rows[row] + 0.54, style.plain_text(text), zorder=4, **look)

    for name, values in contents.items():
        for index, value in values.items():
            box(name, index, number_text(value, 3), style.PAPER)
    labels = {y + 0.5: name or "work-item" for name, y in rows.items()}
    for name, numbers in wanted.items():
        labels[rows[name] + 1.5] = "expected"
        for index, value in enumerate(numbers):
            axes.text(index + 0.5, rows[name] + 1.54, number_text(value, 3), **look)
    for (group, _), x in columns.items():
        box(None, x, str(x), _tint(0.7 if group % 2 else 0.2))
    for item, verb, name, index in dict.fromkeys(
        (columns[a.step.group, a.item], a.verb, a.array, a.index) for a in accesses
    ):
        x, is_inside, is_above = (
            places.get(index, index),
            index in contents[name],
            rows[name] < middle,
        )
        box(name, x, f"[{index}]", _STRAY)
        colour = (_READ if verb == "reads" else _WRITTEN) if is_inside else style.BAD
        ends = (item + 0.5, middle + (not is_above)), (x + 0.5, rows[name] + is_above)
        arrow = {
            "arrowstyle": "<|-" if verb == "reads" else "-|>",
            "color": colour,
            "shrinkA": 0,
            "shrinkB": 0,
        }
        axes.annotate("", ends[1], ends[0], arrowprops=arrow | {"ls": "-" if is_inside else "--"})
    _frame(axes, 1, [])
    left, right = min(x for _, x in drawn), max(x for _, x in drawn) + 1
    axes.set(xlim=(left, max(right, 8)), ylim=(max(labels) + 0.7, -0.2))
    axes.set_yticks(list(labels), map(style.plain_text, labels.values()), size=style.FONT_SIZE)
